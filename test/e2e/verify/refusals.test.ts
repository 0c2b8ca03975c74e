import { describe, expect, test } from 'vitest';
import { useProjectFixtures } from '../../support/project-fixture.js';
import { completed, DAY1, DAY2, ReleaseFixture, PASSING, writing } from '../../support/release-fixture.js';

const newFixture = useProjectFixtures();

describe('promote refuses', () => {
  test('a tag that moved between verify and promote', async () => {
    const releases = new ReleaseFixture(await newFixture());
    await releases.release(DAY1);
    expect((await releases.verify({ image: 'jax' })).ok).toBe(true);
    const moved = await releases.release(DAY2);
    expect(await releases.refusal({ image: 'jax' })).toContain(
      `unit on amd64 has no verdict. Run: imgbuild verify jax --image ${moved} --arch amd64 --suite unit`,
    );
    expect((await releases.promote({ date: DAY1 })).outcome).toBe('done');
  });

  test.each([
    ['zero tests', writing(`echo '<testsuite tests="0"/>' >junit.xml`), 'no tests ran'],
    [
      'tests that were all skipped',
      writing(`echo '<testsuite><testcase name="a"><skipped/></testcase></testsuite>' >junit.xml`),
      'no tests ran',
    ],
    [
      'an empty status file',
      writing(`${completed('a')}; touch b-status.json`),
      'cannot read b-status.json: it is empty',
    ],
    ['a missing case', writing(completed('1G1N'), { cases: ['1G1N', '8G2N'] }), 'missing case: 8G2N'],
    [
      'a case that no shard ran',
      writing(completed('case$IMGBUILD_SHARD'), { shards: 2, cases: ['case1', 'case3'] }),
      'missing cases: case3',
    ],
    ['a bad exit code beside good reports', writing(`${completed('a')}; exit 3`), 'exit code 3'],
    ['a time-out', writing('sleep 100', { timeout: '0.2s' }), 'timed out'],
  ])('%s', async (_, tests, message) => {
    const releases = new ReleaseFixture(await newFixture(), tests);
    await releases.release();
    expect((await releases.verify()).ok).toBe(false);
    expect(await releases.refusal()).toContain(message);
  });

  test('a missing shard', async () => {
    const releases = new ReleaseFixture(
      await newFixture(),
      writing(completed('case$IMGBUILD_SHARD'), { shards: 2, cases: ['case1', 'case2'] }),
    );
    await releases.release();
    await releases.verify({ shard: '1/2' });
    expect(await releases.refusal()).toContain('[shard 2/2] has no verdict');
    await releases.verify({ shard: '2' });
    expect((await releases.promote()).outcome).toBe('done');
  });

  test('an untested architecture, unless it is listed as such', async () => {
    const tests = { unit: { host: ['true'], arch: ['amd64'] } };
    const releases = new ReleaseFixture(await newFixture(), tests);
    await releases.release();
    await releases.verify();
    expect(await releases.refusal()).toContain('no suite has passed on arm64');
    releases.define(tests, { untested: ['arm64'] });
    expect((await releases.promote()).outcome).toBe('done');
  });

  test.each([
    ['its command', { unit: { host: ['./ci/test.sh', '-x'], files: 'ci/data' } }, {}],
    ['its script', undefined, { 'ci/test.sh': '#!/bin/sh\ntrue\n' }],
    ['one of its files', undefined, { 'ci/data/input': 'other' }],
  ])('a suite whose definition changed in %s', async (_, changed, files) => {
    const releases = new ReleaseFixture(await newFixture(), { unit: { host: ['./ci/test.sh'], files: 'ci/data' } });
    releases.fixture.folder.write({ 'ci/test.sh': '#!/bin/sh\n', 'ci/data/input': 'first' });
    await releases.release();
    await releases.verify();
    releases.fixture.folder.write({ 'ci/data/__pycache__/x.pyc': 'litter' });
    expect((await releases.promote({ dryRun: true })).outcome).toBe('done');
    if (changed) releases.define(changed);
    releases.fixture.folder.write(files);
    expect(await releases.refusal()).toContain('has no verdict since its definition changed');
  });

  test('a later failure after a pass, until a pass has seen it', async () => {
    const releases = new ReleaseFixture(await newFixture(), writing('test -z "$BREAK"'));
    await releases.release();
    await releases.verify();
    expect((await releases.verify({ env: { BREAK: '1' } })).results.map(({ reused }) => reused)).toEqual([true, true]);
    await releases.verify({ env: { BREAK: '1' }, force: true, arch: ['arm64'] });
    expect(await releases.refusal()).toContain('unit on arm64 failed (exit code 1)');
    expect((await releases.verify()).results.map(({ reused }) => reused)).toEqual([true, undefined]);
    expect((await releases.promote()).outcome).toBe('done');
  });

  test.each(['baseline.json', 'verified'])('a metric past its bound, against %s', async (baseline) => {
    const script = `${completed('a')}; echo "{\\"loss\\": [2, $LOSS]}" >a_metrics.json`;
    const releases = new ReleaseFixture(await newFixture(), writing(script, { baseline, metrics: { loss: '10%' } }));
    releases.fixture.folder.write({ 'baseline.json': '{"a": {"loss": [2, 1]}}' });
    await releases.release(DAY1);
    await releases.verify({ env: { LOSS: '1' } });
    await releases.promote();
    await releases.release(DAY2);
    await releases.verify({ env: { LOSS: '1.11' } });
    expect(await releases.refusal()).toContain('a: loss at index 1 is 1.11, more than 10% above the baseline of 1');
    expect((await releases.verify({ env: { LOSS: '1.1' } })).ok).toBe(true);
  });

  test('a pass from a mock run, even one that was copied into the real staging', async () => {
    const releases = new ReleaseFixture(await newFixture());
    await releases.release();
    expect((await releases.verify({ mock: true })).ok).toBe(true);
    expect(await releases.refusal()).toContain('has no verdict');
    for (const tag of await releases.fixture.tagNames('mock-staging')) {
      await releases.fixture.combine([{ ref: `${releases.fixture.name('mock-staging')}:${tag}` }], {
        targets: [releases.fixture.name('staging')],
        tags: [tag],
      });
    }
    expect((await releases.fixture.tagNames('staging')).filter((tag) => tag.startsWith('verdict-'))).toHaveLength(2);
    expect(await releases.refusal()).toContain('has no verdict');
  });

  test('a digest that was rolled back, and an older release', async () => {
    const releases = new ReleaseFixture(await newFixture());
    const first = await releases.verifiedRelease(DAY1);
    const second = await releases.verifiedRelease(DAY2);
    expect(await releases.refusal({ image: first })).toContain(`jax-${DAY1} is older than the verified jax-${DAY2}`);
    await releases.rollback();
    expect(await releases.refusal()).toContain('rolled this release back');
    await expect(releases.promote({ force: true })).rejects.toThrow('--force needs --reason');
    await releases.promote({ force: true, reason: 'a false alarm' });
    expect(await releases.verified()).toBe(second);
    expect((await releases.history()).entries[0]).toMatchObject({
      reason: 'a false alarm',
      forced: [expect.stringContaining('rolled')],
    });
  });

  test('a flavor with no suites, and an image that was never published', async () => {
    const releases = new ReleaseFixture(await newFixture(), {});
    await releases.release();
    expect(await releases.refusal()).toContain('jax has no suites');
    releases.define(PASSING);
    const [unpublished] = await releases.fixture.build('jax', { date: DAY2 });
    await releases.verify();
    expect(await releases.refusal({ image: unpublished!.ref })).toContain('is not in');
    expect((await releases.fixture.folder.imgbuild('promote jax')).code).toBe(3);
  });
});
