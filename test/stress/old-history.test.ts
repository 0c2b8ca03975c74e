import { expect, it, onTestFinished } from 'vitest';
import { subjectKey } from '../../src/catalog/verdicts/store.js';
import { call, replyTo } from '../support/in-process.js';
import { seedNights, type Nights } from '../support/nights.js';
import { countHistoryCommands, countRequests } from '../support/old-history.js';

/** The histories are as a version without summaries left them. Every tenth night was rolled back. */
async function seed(age: number): Promise<Nights> {
  const nights = await seedNights({ nights: age, fails: () => false, rollsBack: (_, ago) => ago % 10 === 9 });
  onTestFinished(() => nights.stop());
  return nights;
}

it('takes as many requests after 50 nights as after 20, once a promotion has stored the summaries', async () => {
  const measure = async (age: number): Promise<Record<string, number>> => {
    const nights = await seed(age);
    const { project, date } = nights;
    await call(project, 'promote base');
    await call(project, 'promote base --to stable');
    const counted = await countHistoryCommands(nights, 'base');
    expect(counted.publish.json.images[0].changes.at(-1)).toMatchObject({ name: 'base', action: 'hold' });
    const { entries } = await call(project, 'history base');
    expect(counted.history.json.entries).toEqual(entries.slice(0, 10));
    const { json } = await replyTo(project, `promote base --date ${date(9)} --allow-older`);
    expect(json).toMatchObject({ refusals: [{ code: 'rolled-back' }] });
    return Object.fromEntries(Object.entries(counted).map(([command, { unlisted }]) => [command, unlisted]));
  };
  const [young, old] = [await measure(20), await measure(50)];
  expect(old).toEqual(young);
}, 300_000);

it('reports the same trends from the summary, until the verdicts change', async () => {
  const nights = await seed(12);
  const { project, registry } = nights;
  const before = await countRequests(nights, 'report jax');
  await call(project, 'promote jax');
  const after = await countRequests(nights, 'report jax');
  expect(after.json.flavors[0].nights).toEqual(before.json.flavors[0].nights);
  expect(after.requests).toBeLessThan(before.requests / 2);

  const [image] = before.json.flavors[0].builds;
  const verdict = registry.addManifest('application/vnd.oci.image.manifest.v1+json', {});
  registry.place('staging', verdict, `verdict-${subjectKey(image.digest)}-${'0'.repeat(16)}`);
  const { json } = await replyTo(project, 'report jax');
  expect(json).toMatchObject({ warnings: expect.arrayContaining([expect.stringContaining(`jax-${nights.date(0)}`)]) });
}, 300_000);

it('refuses to verify again a release that a rollback went back past', async () => {
  const { project, date } = await seed(4);
  await call(project, `rollback base --to ${date(3)}`);
  const { json } = await replyTo(project, `promote base --date ${date(1)}`);
  expect(json).toMatchObject({ refusals: [{ code: 'rolled-back' }] });
  await call(project, `promote base --date ${date(1)} --force --reason fine`);
  await call(project, `promote base --date ${date(1)}`);
}, 300_000);
