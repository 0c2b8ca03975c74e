import { describe, expect, test } from 'vitest';
import { useSites } from '../../support/project-fixture.js';
import { completed, DAY1, DAY2, Desk, PASSING, writing } from '../../support/release-fixture.js';

const newSite = useSites();

describe('promote refuses', () => {
  test('a tag that moved between verify and promote', async () => {
    const desk = new Desk(await newSite());
    await desk.release(DAY1);
    expect((await desk.verify({ image: 'jax' })).ok).toBe(true);
    const moved = await desk.release(DAY2);
    expect(await desk.refusal({ image: 'jax' })).toContain(
      `unit on amd64 has no verdict. Run: imgbuild verify jax --image ${moved} --arch amd64 --suite unit`,
    );
    expect((await desk.promote({ date: DAY1 })).outcome).toBe('done');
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
    const desk = new Desk(await newSite(), tests);
    await desk.release();
    expect((await desk.verify()).ok).toBe(false);
    expect(await desk.refusal()).toContain(message);
  });

  test('a missing shard', async () => {
    const desk = new Desk(
      await newSite(),
      writing(completed('case$IMGBUILD_SHARD'), { shards: 2, cases: ['case1', 'case2'] }),
    );
    await desk.release();
    await desk.verify({ shard: '1/2' });
    expect(await desk.refusal()).toContain('[shard 2/2] has no verdict');
    await desk.verify({ shard: '2' });
    expect((await desk.promote()).outcome).toBe('done');
  });

  test('an untested architecture, unless it is listed as such', async () => {
    const tests = { unit: { host: ['true'], arch: ['amd64'] } };
    const desk = new Desk(await newSite(), tests);
    await desk.release();
    await desk.verify();
    expect(await desk.refusal()).toContain('no suite has passed on arm64');
    desk.define(tests, { untested: ['arm64'] });
    expect((await desk.promote()).outcome).toBe('done');
  });

  test.each([
    ['its command', { unit: { host: ['./ci/test.sh', '-x'], files: 'ci/data' } }, {}],
    ['its script', undefined, { 'ci/test.sh': '#!/bin/sh\ntrue\n' }],
    ['one of its files', undefined, { 'ci/data/input': 'other' }],
  ])('a suite whose definition changed in %s', async (_, changed, files) => {
    const desk = new Desk(await newSite(), { unit: { host: ['./ci/test.sh'], files: 'ci/data' } });
    desk.site.folder.write({ 'ci/test.sh': '#!/bin/sh\n', 'ci/data/input': 'first' });
    await desk.release();
    await desk.verify();
    desk.site.folder.write({ 'ci/data/__pycache__/x.pyc': 'litter' });
    expect((await desk.promote({ dryRun: true })).outcome).toBe('done');
    if (changed) desk.define(changed);
    desk.site.folder.write(files);
    expect(await desk.refusal()).toContain('has no verdict since its definition changed');
  });

  test('a later failure after a pass, until a pass has seen it', async () => {
    const desk = new Desk(await newSite(), writing('test -z "$BREAK"'));
    await desk.release();
    await desk.verify();
    expect((await desk.verify({ env: { BREAK: '1' } })).results.map(({ reused }) => reused)).toEqual([true, true]);
    await desk.verify({ env: { BREAK: '1' }, force: true, arch: ['arm64'] });
    expect(await desk.refusal()).toContain('unit on arm64 failed (exit code 1)');
    expect((await desk.verify()).results.map(({ reused }) => reused)).toEqual([true, undefined]);
    expect((await desk.promote()).outcome).toBe('done');
  });

  test.each(['baseline.json', 'verified'])('a metric past its bound, against %s', async (baseline) => {
    const script = `${completed('a')}; echo "{\\"loss\\": [2, $LOSS]}" >a_metrics.json`;
    const desk = new Desk(await newSite(), writing(script, { baseline, metrics: { loss: '10%' } }));
    desk.site.folder.write({ 'baseline.json': '{"a": {"loss": [2, 1]}}' });
    await desk.release(DAY1);
    await desk.verify({ env: { LOSS: '1' } });
    await desk.promote();
    await desk.release(DAY2);
    await desk.verify({ env: { LOSS: '1.11' } });
    expect(await desk.refusal()).toContain('a: loss at index 1 is 1.11, more than 10% above the baseline of 1');
    expect((await desk.verify({ env: { LOSS: '1.1' } })).ok).toBe(true);
  });

  test('a pass from a mock run, even one that was copied into the real staging', async () => {
    const desk = new Desk(await newSite());
    await desk.release();
    expect((await desk.verify({ mock: true })).ok).toBe(true);
    expect(await desk.refusal()).toContain('has no verdict');
    for (const tag of await desk.site.tagNames('mock-staging')) {
      await desk.site.combine([{ ref: `${desk.site.name('mock-staging')}:${tag}` }], {
        targets: [desk.site.name('staging')],
        tags: [tag],
      });
    }
    expect((await desk.site.tagNames('staging')).filter((tag) => tag.startsWith('verdict-'))).toHaveLength(2);
    expect(await desk.refusal()).toContain('has no verdict');
  });

  test('a digest that was rolled back, and an older release', async () => {
    const desk = new Desk(await newSite());
    const first = await desk.verifiedRelease(DAY1);
    const second = await desk.verifiedRelease(DAY2);
    expect(await desk.refusal({ image: first })).toContain(`jax-${DAY1} is older than the verified jax-${DAY2}`);
    await desk.rollback();
    expect(await desk.refusal()).toContain('rolled this release back');
    await expect(desk.promote({ force: true })).rejects.toThrow('--force needs --reason');
    await desk.promote({ force: true, reason: 'a false alarm' });
    expect(await desk.verified()).toBe(second);
    expect((await desk.history()).entries[0]).toMatchObject({
      reason: 'a false alarm',
      forced: [expect.stringContaining('rolled')],
    });
  });

  test('a flavor with no suites, and an image that was never published', async () => {
    const desk = new Desk(await newSite(), {});
    await desk.release();
    expect(await desk.refusal()).toContain('jax has no suites');
    desk.define(PASSING);
    const [unpublished] = await desk.site.build('jax', { date: DAY2 });
    await desk.verify();
    expect(await desk.refusal({ image: unpublished!.ref })).toContain('is not in');
    expect((await desk.site.folder.imgbuild('promote jax')).code).toBe(3);
  });
});
