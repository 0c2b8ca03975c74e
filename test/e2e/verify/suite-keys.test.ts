import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { neededJobs } from '../../../src/ci/needed-jobs.js';
import { report, workflows } from '../../../src/index.js';
import { withRun } from '../../../src/run/run.js';
import { testEnv } from '../../support/cli.js';
import { useProjectFixtures } from '../../support/project-fixture.js';
import { PASSING, ReleaseFixture } from '../../support/release-fixture.js';

const newFixture = useProjectFixtures();
const HOUR = 3_600_000;

function scope({ fixture: { folder } }: ReleaseFixture, env = {}) {
  return { cwd: folder.path, env: testEnv({ ...folder.env, ...env }) };
}

/** The test jobs that CI's plan asks for, when it reuses the amd64 image. */
function plannedJobs(releases: ReleaseFixture, env = {}): Promise<string[]> {
  const record = JSON.parse(releases.fixture.folder.read('.imgbuild/records/jax-final-amd64.json'));
  const plan: any = { images: [{ ...record, status: 'reuse' }], artifacts: [] };
  return withRun(scope(releases, env), (run) => neededJobs(run, plan));
}

test('a pass older than maxAge counts nowhere, and adding the key keeps a recent one', async () => {
  const releases = new ReleaseFixture(await newFixture());
  const reused = async () => (await releases.verify()).results.map((result) => result.reused ?? false);
  await releases.release();
  await releases.verify();
  releases.define({ unit: { ...PASSING.unit, maxAge: '1d', enable: true } });
  expect(await reused()).toEqual([true, true]);
  expect(await plannedJobs(releases)).toEqual([]);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 25 * HOUR, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  expect(await releases.refusal()).toContain('unit on amd64 has no pass within its maxAge. Run: imgbuild verify');
  expect(await plannedJobs(releases)).toEqual([expect.stringContaining('unit')]);
  expect(JSON.stringify(await report(scope(releases)))).toContain('not run within its maxAge');

  releases.define(PASSING);
  expect(await reused()).toEqual([true, true]);
  releases.define({ unit: { ...PASSING.unit, maxAge: '1d' } });
  expect(await reused()).toEqual([false, false]);
  expect((await releases.promote()).outcome).toBe('done');
});

describe('enable', () => {
  const cluster = { host: ['false'], enable: '${CLUSTER:-false}' };
  const env = { CLUSTER: 'true' };

  test('a suite runs and gates only while it is on', async () => {
    const releases = new ReleaseFixture(await newFixture(), { ...PASSING, cluster });
    await releases.release();
    expect((await releases.verify()).results.map(({ suite }) => suite)).toEqual(['unit', 'unit']);
    await expect(releases.verify({ suites: ['cluster'] })).rejects.toThrow('the suite cluster of jax is off');
    expect(await plannedJobs(releases)).toEqual([]);

    expect(await plannedJobs(releases, env)).toEqual([expect.stringContaining('cluster')]);
    expect(await releases.refusal({ env })).toContain('cluster on amd64 has no verdict');
    expect((await releases.verify({ env })).ok).toBe(false);
    expect((await releases.promote()).outcome).toBe('done');
  });

  test('nothing is promoted when every suite is off', async () => {
    const releases = new ReleaseFixture(await newFixture(), { cluster: { ...cluster, enable: '${CLUSTER:+true}' } });
    await releases.release();
    expect(await releases.refusal()).toContain('every suite of jax is off');
    await expect(releases.verify()).rejects.toThrow('every suite of jax is off');
  });

  test('a value that is neither true nor false is refused', async () => {
    const releases = new ReleaseFixture(await newFixture(), { cluster });
    await expect(releases.verify({ env: { CLUSTER: 'ture' } })).rejects.toThrow('gives neither true nor false');
  });

  test('the workflows are the same whether it is on or off', async () => {
    const releases = new ReleaseFixture(await newFixture(), { cluster });
    await workflows(scope(releases));
    expect(releases.fixture.folder.read('.github/workflows/imgbuild.yml')).toContain('--suite cluster');
    expect((await workflows({ ...scope(releases, env), check: true })).ok).toBe(true);
  });
});
