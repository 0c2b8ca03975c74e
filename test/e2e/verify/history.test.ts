import { cpSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { Digest } from '../../../src/base/names/digest.js';
import { recordIntent } from '../../../src/catalog/history/store.js';
import { Folder } from '../../support/project.js';
import { sign, useProjectFixtures } from '../../support/project-fixture.js';
import { DAY1, DAY2, DAY3, ReleaseFixture, PASSING, withMirror } from '../../support/release-fixture.js';
import { checkKilledCommand } from './killed-promotion.js';

const newFixture = useProjectFixtures();

test('repeated rollbacks keep going back, and the history says who, what and why', async () => {
  const releases = new ReleaseFixture(await newFixture());
  const [first, second] = [
    await releases.verifiedRelease(DAY1),
    await releases.verifiedRelease(DAY2),
    await releases.verifiedRelease(DAY3),
  ];
  expect(await releases.fixture.writesOf(() => releases.promote())).toEqual([]);
  await releases.rollback({ reason: 'NaN losses', env: { GITHUB_ACTOR: 'release-bot' } });
  expect(await releases.verified()).toBe(second);
  await releases.rollback();
  expect(await releases.verified()).toBe(first);
  expect((await releases.rollback()).refusals[0]?.code).toBe('no-rollback-target');
  expect((await releases.rollback({ to: DAY3 })).refusals[0]?.code).toBe('rolled-back');

  const { entries } = await releases.history();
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
  const releases = new ReleaseFixture(await newFixture());
  const [first, second] = [await releases.verifiedRelease(DAY1), await releases.verifiedRelease(DAY2)];
  await releases.rollback({ to: `jax-${DAY1}`, moving: true });
  expect(await releases.release(DAY3, DAY2)).toBe(second);
  expect(await releases.fixture.tags()).toMatchObject({
    jax: first,
    latest: first,
    'jax-latest-verified': first,
    [`jax-${DAY3}`]: second,
  });
  const repaired = await releases.release('2026-01-08');
  expect((await releases.fixture.tags()).jax).toBe(repaired);
});

test('latest can be gated on tests, and every mirror gets the digest with its signatures', async () => {
  const releases = new ReleaseFixture(
    withMirror(await newFixture(), { tags: { verified: ['latest-verified', 'latest'] } }),
  );
  const digest = await releases.release();
  expect(await releases.fixture.tags()).not.toHaveProperty('latest');
  const final = releases.fixture.open('final');
  const signature = await sign(final, (await final.getManifest(digest))!);
  await releases.verify({ image: 'jax' });
  await releases.promote();
  for (const repository of ['final', 'mirror']) {
    expect(await releases.fixture.wholeTags(repository)).toMatchObject({
      latest: digest,
      'latest-verified': digest,
      [signature]: expect.any(String),
    });
  }
});

test("a pass on the build counts for its release under Docker's media types", async () => {
  const releases = new ReleaseFixture(await newFixture(), PASSING);
  releases.define(PASSING, { repositories: { final: { name: releases.fixture.name('final'), mediaTypes: 'docker' } } });
  expect(await releases.verifiedRelease(DAY1)).toBe(await releases.verified());
});

test.each([false, true])(
  'eight processes that store verdicts at once lose none (referrers API: %s)',
  async (referrers) => {
    const fixture = await newFixture({ referrers });
    const releases = new ReleaseFixture(fixture, { unit: { host: 'true', shards: 8 } }, { untested: 'arm64' });
    const digest = await releases.release();
    // Every writer is held until all eight are about to write their tag.
    let waiting = 0;
    fixture.proxy.configure({
      before: async ({ isWrite, tag }) => {
        if (!isWrite || !tag?.startsWith('verdict-')) return;
        const place = waiting++;
        while (waiting < 8) await setTimeout(10);
        await setTimeout((8 - place) * 10);
      },
    });
    const verifyElsewhere = async (shard: number) => {
      using checkout = new Folder();
      cpSync(fixture.folder.path, checkout.path, { recursive: true, filter: (file) => !file.endsWith('.imgbuild') });
      await checkout.json(`verify jax --image ${digest} --shard ${shard}/8`, 0, fixture.folder.env);
    };
    await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map(verifyElsewhere));
    expect((await releases.promote()).evidence).toHaveLength(8);
    const attached = await fixture.folder.json(['inspect', `${fixture.name('final')}:latest-verified`]);
    expect(attached.attachments).toHaveLength(8);
  },
);

// test/stress tries every write.
test.for(['promote', 'rollback'] as const)(
  'a %s that is killed halfway and run again ends as one that was not killed',
  (command) => checkKilledCommand(newFixture, command, (writes) => [Math.ceil(writes / 2)]),
);

test('a promotion that was cut short is not finished once its release has failed, nor rolled back to', async () => {
  const releases = new ReleaseFixture(await newFixture(), { unit: { host: ['sh', '-c', 'test -z "$BREAK"'] } });
  const [first, second] = [await releases.verifiedRelease(DAY1), await releases.verifiedRelease(DAY2)];
  const digest = (await releases.release(DAY3)) as Digest;
  await releases.verify();
  const [last] = (await releases.history()).entries;
  await recordIntent(releases.fixture.open('staging'), { ...last!, sequence: 3, from: last!.to, to: { digest } });
  await releases.verify({ force: true, env: { BREAK: '1' } });
  expect(await releases.refusal()).toContain('unit on amd64 failed');
  expect(await releases.verified()).toBe(second);
  await releases.rollback();
  expect(await releases.verified()).toBe(first);
});
