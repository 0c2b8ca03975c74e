import { expect, test } from 'vitest';
import { run } from '../../support/cli.js';
import { useProjectFixtures } from '../../support/project-fixture.js';
import { completed, ReleaseFixture, writing } from '../../support/release-fixture.js';

const newFixture = useProjectFixtures();
const summary = ({ results }: any) =>
  results.map(({ suite, cell, status }: any) => `${suite} ${cell} ${status}`.replace('  ', ' '));

test('a failing cell stops no other, and an optional suite gates nothing', async () => {
  const matrix = {
    host: ['sh', '-c', 'test $X64$OPT != 0a'],
    matrix: { X64: [0, 1], OPT: ['a', 'b'] },
    exclude: [{ X64: 1, OPT: 'b' }],
  };
  const releases = new ReleaseFixture(
    await newFixture(),
    { grid: { ...matrix, required: false }, smoke: { host: 'true' } },
    { untested: 'arm64' },
  );
  await releases.release();
  const result = await releases.verify();
  expect(summary(result)).toEqual([
    'grid OPT=a X64=0 failed',
    'grid OPT=b X64=0 passed',
    'grid OPT=a X64=1 passed',
    'smoke passed',
  ]);
  expect(result.ok).toBe(true);
  expect(summary(await releases.verify({ suites: ['grid'], cell: ['X64=1'] }))).toEqual(['grid OPT=a X64=1 passed']);
  expect((await releases.promote()).evidence.map(({ suite }) => suite)).toEqual(['smoke']);
});

test('a pass on a retry is flaky, and is not judged by the files of the attempt before', async () => {
  const script = `if [ -e "$MARK" ]; then ${completed('a')}; else touch "$MARK" b-status.json; fi`;
  const releases = new ReleaseFixture(await newFixture(), writing(script, { retries: 1, arch: 'amd64' }));
  await releases.release();
  const { stdout } = await releases.fixture.folder.imgbuild('verify jax', {
    MARK: releases.fixture.folder.file('mark'),
  });
  expect(stdout).toMatch(/passed \(flaky\) +1\/1/);
});

test('a host command gets the digest, and its secrets stay out of the verdict', async () => {
  const releases = new ReleaseFixture(
    await newFixture(),
    writing('echo "$IMGBUILD_IMAGE $HF_TOKEN" | tee seen.txt', { arch: 'arm64' }),
  );
  const [, arm] = await releases.fixture.build('jax');
  const { results } = await releases.verify({ env: { HF_TOKEN: 'hf_secret_value' } });
  const { layers } = await releases.fixture.manifest(results[0]!.verdict!.replace(/.*@/, ''), 'staging');
  expect(layers.map(({ annotations }: any) => Object.values(annotations)[0])).toEqual([
    'verdict.json',
    'results/seen.txt',
    'output.log',
  ]);
  for (const layer of layers.slice(1)) {
    const response = await fetch(
      `http://${releases.fixture.proxy.host}/v2/${releases.fixture.path}/staging/blobs/${layer.digest}`,
    );
    expect(await response.text()).toBe(`${arm!.ref} ***\n`);
  }
});

test('--results judges files from elsewhere, for one cell that leaves no doubt', async () => {
  const releases = new ReleaseFixture(await newFixture(), { multinode: { host: 'false', cases: ['1G1N', '8G2N'] } });
  await releases.release();
  const { folder } = releases.fixture;
  folder.write({
    'out/1/1G1N-status.json': '{"state":"COMPLETED","exitcode":"0:0"}',
    'out/2/8G2N-status.json': '{"state":"COMPLETED","exitcode":"0:9"}',
  });
  expect((await folder.json('verify jax --results out/**/*.json', 2)).error.hint).toContain('--arch');
  expect((await folder.json('verify jax --arch amd64 --results out/**/*.json', 1)).results[0].reason).toBe(
    '1 test failed: 8G2N',
  );
  expect((await folder.json('verify jax --arch amd64 --results nothing/*', 1)).results[0].reason).toContain(
    'no tests ran',
  );
  folder.write({ 'out/2/8G2N-status.json': '\ufeff{"state": "COMPLETED", "exitcode": 0}\r\n' });
  expect((await folder.json('verify jax --arch amd64 --results out')).results[0].counts.passed).toBe(2);
});

test('when goes by the event and the changed paths', async () => {
  const tests = {
    nightly: { host: 'true', when: { events: 'schedule' } },
    kernels: { host: 'true', when: { paths: ['src/**', '!**/*.md'] } },
  };
  const releases = new ReleaseFixture(await newFixture(), tests, { untested: 'arm64' });
  await releases.release();
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd: releases.fixture.folder.path });
  releases.fixture.folder.write({ 'src/kernel.py': '', 'src/notes.md': '' });
  await git('init');
  await git('add', '.');
  await git('commit', '-m', 'Start');
  releases.fixture.folder.write({ 'src/notes.md': 'changed' });
  expect(summary(await releases.verify({ changedSince: 'HEAD' }))).toEqual(['nightly skipped', 'kernels skipped']);
  expect(await releases.refusal()).toContain('--suite nightly');
  releases.fixture.folder.write({ 'src/kernel.py': 'changed' });
  expect(summary(await releases.verify({ changedSince: 'HEAD', event: 'schedule' }))).toEqual([
    'nightly passed',
    'kernels passed',
  ]);
});

test.each([
  [{ a: { run: 'pytest -x' } }, 'does not run in a shell'],
  [{ a: {} }, 'neither run nor host'],
  [{ a: { host: 'x', gpus: 'all' } }, 'cannot use gpus'],
  [{ a: { run: 'x', matrix: { X: [1] }, exclude: [{ Y: 1 }] } }, 'Y=1, which is not in its matrix'],
  [{ a: { run: 'x', metrics: { loss: '10%' } } }, 'has metrics but no baseline'],
  [{ a: { run: 'x', mounts: 'absent:/data' } }, 'absent, which does not exist'],
])('%j is a mistake with a line', async (tests, message) => {
  const releases = new ReleaseFixture(await newFixture(), tests);
  await expect(releases.verify()).rejects.toMatchObject({
    kind: 'usage',
    problems: [{ location: { file: 'flavors/jax.yaml', line: expect.any(Number) } }],
  });
  expect((await releases.fixture.folder.imgbuild('verify jax')).stderr).toContain(message);
});

test('an expected case may have the value of a variable that is passed on', async () => {
  const script = `echo "<testsuite><testcase classname='m' name='$MODEL'/></testsuite>" >junit.xml`;
  const keys = { passEnv: ['MODEL'], cases: ['llama2-7b'] };
  const releases = new ReleaseFixture(await newFixture(), writing(script, keys));
  await releases.release();
  expect(summary(await releases.verify({ env: { MODEL: 'llama2-7b' } }))).toEqual(['unit passed', 'unit passed']);
  expect((await releases.promote()).outcome).toBe('done');
});
