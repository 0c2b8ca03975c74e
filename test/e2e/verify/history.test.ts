import { cpSync, rmSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import type { Digest } from '../../../src/base/names/digest.js';
import { recordIntent } from '../../../src/catalog/history/store.js';
import { startImgbuild } from '../../support/cli.js';
import { Folder } from '../../support/project.js';
import { sign, useSites, type Site } from '../../support/project-fixture.js';
import { DAY1, DAY2, DAY3, Desk, PASSING } from '../../support/release-fixture.js';

const newSite = useSites();

function withMirror(site: Site, settings: object = {}): Site {
  return site.configure({
    repositories: { staging: site.name('staging'), final: [site.name('final'), site.name('mirror')] },
    ...settings,
  });
}

test('repeated rollbacks keep going back, and the history says who, what and why', async () => {
  const desk = new Desk(await newSite());
  const [first, second] = [
    await desk.verifiedRelease(DAY1),
    await desk.verifiedRelease(DAY2),
    await desk.verifiedRelease(DAY3),
  ];
  expect(await desk.site.writesOf(() => desk.promote())).toEqual([]);
  await desk.rollback({ reason: 'NaN losses', env: { GITHUB_ACTOR: 'release-bot' } });
  expect(await desk.verified()).toBe(second);
  await desk.rollback();
  expect(await desk.verified()).toBe(first);
  expect((await desk.rollback()).refusals[0]?.code).toBe('no-rollback-target');
  expect((await desk.rollback({ to: DAY3 })).refusals[0]?.code).toBe('rolled-back');

  const { entries } = await desk.history();
  expect(entries.map(({ action, to }) => `${action} ${to.tag}`)).toEqual([
    `rollback jax-${DAY1}`,
    `rollback jax-${DAY2}`,
    `promote jax-${DAY3}`,
    `promote jax-${DAY2}`,
    `promote jax-${DAY1}`,
  ]);
  expect(entries[1]).toMatchObject({
    by: 'release-bot',
    reason: 'NaN losses',
    from: { tag: `jax-${DAY3}` },
    evidence: [{ arch: 'amd64' }, { arch: 'arm64' }],
  });
});

test('rollback --to --moving takes the moving tags along, and publishing the same images does not undo it', async () => {
  const desk = new Desk(await newSite());
  const [first, second] = [await desk.verifiedRelease(DAY1), await desk.verifiedRelease(DAY2)];
  await desk.rollback({ to: `jax-${DAY1}`, moving: true });
  expect(await desk.release(DAY3, DAY2)).toBe(second);
  expect(await desk.site.tags()).toMatchObject({
    jax: first,
    latest: first,
    'jax-latest-verified': first,
    [`jax-${DAY3}`]: second,
  });
  const repaired = await desk.release('2026-01-08');
  expect((await desk.site.tags()).jax).toBe(repaired);
});

test('latest can be gated on tests, and every mirror gets the digest with its signatures', async () => {
  const desk = new Desk(withMirror(await newSite(), { tags: { verified: ['latest-verified', 'latest'] } }));
  const digest = await desk.release();
  expect(await desk.site.tags()).not.toHaveProperty('latest');
  const final = desk.site.open('final');
  const signature = await sign(final, (await final.getManifest(digest))!);
  await desk.verify({ image: 'jax' });
  await desk.promote();
  for (const repository of ['final', 'mirror']) {
    expect(await desk.site.wholeTags(repository)).toMatchObject({
      latest: digest,
      'latest-verified': digest,
      [signature]: expect.any(String),
    });
  }
});

test("a pass on the build counts for its release under Docker's media types", async () => {
  const desk = new Desk(await newSite(), PASSING);
  desk.define(PASSING, { repositories: { final: { name: desk.site.name('final'), mediaTypes: 'docker' } } });
  expect(await desk.verifiedRelease(DAY1)).toBe(await desk.verified());
});

test.each([false, true])(
  'eight processes that store verdicts at once lose none (referrers API: %s)',
  async (referrers) => {
    const site = await newSite({ referrers });
    const desk = new Desk(site, { unit: { host: 'true', shards: 8 } }, { untested: 'arm64' });
    const digest = await desk.release();
    // Every writer is held until all eight are about to write their tag.
    let waiting = 0;
    site.proxy.configure({
      before: async ({ isWrite, tag }) => {
        if (!isWrite || !tag?.startsWith('verdict-')) return;
        const place = waiting++;
        while (waiting < 8) await setTimeout(10);
        await setTimeout((8 - place) * 10);
      },
    });
    const verifyElsewhere = async (shard: number) => {
      using checkout = new Folder();
      cpSync(site.folder.path, checkout.path, { recursive: true, filter: (file) => !file.endsWith('.imgbuild') });
      await checkout.json(`verify jax --image ${digest} --shard ${shard}/8`, 0, site.folder.env);
    };
    await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map(verifyElsewhere));
    expect((await desk.promote()).evidence).toHaveLength(8);
    const attached = await site.folder.json(['inspect', `${site.name('final')}:latest-verified`]);
    expect(attached.attachments).toHaveLength(8);
  },
);

describe.each(['promote', 'rollback'] as const)('a %s that is killed after any write and run again', (command) => {
  async function prepare(): Promise<Desk> {
    const desk = new Desk(withMirror(await newSite()), PASSING, { untested: 'arm64' });
    await desk.verifiedRelease(DAY1);
    await desk.verifiedRelease(DAY2);
    await desk.release(DAY3);
    await desk.verify();
    if (command === 'rollback') await desk.promote();
    return desk;
  }

  async function stateOf(desk: Desk) {
    const { entries } = await desk.history();
    const tags = [];
    for (const repository of ['final', 'mirror']) {
      // Verdicts differ from run to run, and so do the lists of them.
      tags.push(
        Object.entries(await desk.site.wholeTags(repository))
          .map(([tag, digest]) => (tag.startsWith('sha256-') ? tag : `${tag} ${digest}`))
          .sort(),
      );
    }
    return { tags, history: entries.map(({ action, from, to, completed }) => ({ action, from, to, completed })) };
  }

  test('ends as one that was not killed', async () => {
    const reference = await prepare();
    const writes = await reference.site.writesOf(() => reference[command]());
    const expected = await stateOf(reference);
    expect(writes.length).toBeGreaterThan(6);

    for (let last = 1; last <= writes.length; last++) {
      const desk = await prepare();
      const { child, finished } = startImgbuild([command, 'jax'], {
        cwd: desk.site.folder.path,
        env: desk.site.folder.env,
      });
      let seen = 0;
      desk.site.proxy.configure({ after: ({ isWrite }) => void (isWrite && ++seen === last && child.kill('SIGKILL')) });
      expect((await finished).code, `after write ${last}`).toBeNull();
      // Between the intent and the completion, any machine can finish it.
      if (last < writes.length) rmSync(desk.site.folder.file('.imgbuild'), { recursive: true });
      expect((await desk[command]()).outcome).toBe('done');
      expect(await stateOf(desk), `after write ${last}: ${writes[last - 1]}`).toEqual(expected);
    }
  });
});

test('a promotion that was cut short is not finished once its release has failed, nor rolled back to', async () => {
  const desk = new Desk(await newSite(), { unit: { host: ['sh', '-c', 'test -z "$BREAK"'] } });
  const [first, second] = [await desk.verifiedRelease(DAY1), await desk.verifiedRelease(DAY2)];
  const digest = (await desk.release(DAY3)) as Digest;
  await desk.verify();
  const [last] = (await desk.history()).entries;
  await recordIntent(desk.site.open('staging'), { ...last!, sequence: 3, from: last!.to, to: { digest } });
  await desk.verify({ force: true, env: { BREAK: '1' } });
  expect(await desk.refusal()).toContain('unit on amd64 failed');
  expect(await desk.verified()).toBe(second);
  await desk.rollback();
  expect(await desk.verified()).toBe(first);
});
