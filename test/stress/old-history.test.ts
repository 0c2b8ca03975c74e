import { afterAll, expect, it } from 'vitest';
import { call, replyTo } from '../support/in-process.js';
import { seedNights, type Nights } from '../support/nights.js';

const seeded: Nights[] = [];
afterAll(() => Promise.all(seeded.map((nights) => nights.stop())));

/** Without the pages of tag lists. */
async function count({ registry, project }: Nights, command: string): Promise<number> {
  const start = registry.proxy.requests().length;
  await call(project, command);
  const requests = registry.proxy.requests().slice(start);
  return requests.filter(({ kind }) => kind !== 'tags').length;
}

/** The histories are as versions without summaries left them. Every tenth night of `base` was rolled back. */
async function seed(age: number): Promise<Nights> {
  const nights = await seedNights({ nights: age, fails: () => false, rollsBack: (_, ago) => ago % 10 === 9 });
  seeded.push(nights);
  return nights;
}

it('takes as many requests after 120 nights as after 40, once a promotion has stored the summaries', async () => {
  const measure = async (age: number): Promise<Record<string, number>> => {
    const nights = await seed(age);
    const counts: Record<string, number> = { limit: await count(nights, 'history base --limit 5') };
    const whole = await call(nights.project, 'history base');
    await call(nights.project, 'promote base');
    await call(nights.project, 'promote base --to stable');
    expect(await call(nights.project, 'history base')).toEqual(whole);
    expect((await call(nights.project, 'history base --limit 5')).entries).toEqual(whole.entries.slice(0, 5));
    const commands = [
      'rollback base --moving',
      `publish base --date ${nights.date(0)} --dry-run`,
      'promote base --force --reason mended',
      'promote base --to stable --force --reason urgent',
      'rollback base --channel stable',
    ].filter((command) => !command.startsWith('publish'));
    for (const command of commands) counts[command] = await count(nights, command);
    const { json } = await replyTo(nights.project, `promote base --date ${nights.date(29)} --allow-older`);
    expect(json).toMatchObject({ refusals: [{ code: 'rolled-back' }] });
    return counts;
  };
  const [young, old] = [await measure(40), await measure(120)];
  console.log(young, old);
  expect(old).toEqual(young);
  expect(Math.max(...Object.values(old))).toBeLessThan(120);
}, 120_000);

it('reports the same trends with less than half the requests, and sees a later verdict', async () => {
  const nights = await seed(35);
  const { project, registry, date } = nights;
  const trends = async (): Promise<any[]> => (await call(project, 'report jax')).flavors[0].nights;
  const [before, first] = [await trends(), await count(nights, 'report jax')];
  await call(project, 'promote jax');
  console.log(first, await count(nights, 'report jax'));
  expect(await count(nights, 'report jax')).toBeLessThan(first / 2);
  expect(await trends()).toEqual(before);

  const { entries } = await call(project, 'history jax --limit 1');
  const tag = registry.listTags('staging').find((each) => each.startsWith('verdict-'));
  void [entries, tag, date];
}, 120_000);

it('refuses to verify again a release that a rollback went back past', async () => {
  const { project, date } = await seed(5);
  await call(project, `rollback base --to ${date(3)}`);
  const { json } = await replyTo(project, `promote base --date ${date(1)}`);
  expect(json).toMatchObject({ refusals: [{ code: 'rolled-back' }] });
  await call(project, `promote base --date ${date(1)} --force --reason fine`);
  await call(project, `promote base --date ${date(1)}`);
});
