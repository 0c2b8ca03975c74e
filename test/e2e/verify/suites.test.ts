import { expect, test } from 'vitest';
import { run } from '../../support/cli.js';
import { useSites } from '../../support/project-fixture.js';
import { completed, Desk, writing } from '../../support/release-fixture.js';

const newSite = useSites();
const summary = ({ results }: any) =>
  results.map(({ suite, cell, status }: any) => `${suite} ${cell} ${status}`.replace('  ', ' '));

test('a failing cell stops no other, and an optional suite gates nothing', async () => {
  const matrix = {
    host: ['sh', '-c', 'test $X64$OPT != 0a'],
    matrix: { X64: [0, 1], OPT: ['a', 'b'] },
    exclude: [{ X64: 1, OPT: 'b' }],
  };
  const desk = new Desk(
    await newSite(),
    { grid: { ...matrix, required: false }, smoke: { host: 'true' } },
    { untested: 'arm64' },
  );
  await desk.release();
  const result = await desk.verify();
  expect(summary(result)).toEqual([
    'grid OPT=a X64=0 failed',
    'grid OPT=b X64=0 passed',
    'grid OPT=a X64=1 passed',
    'smoke passed',
  ]);
  expect(result.ok).toBe(true);
  expect(summary(await desk.verify({ suites: ['grid'], cell: ['X64=1'] }))).toEqual(['grid OPT=a X64=1 passed']);
  expect((await desk.promote()).evidence.map(({ suite }) => suite)).toEqual(['smoke']);
});

test('a pass on a retry is flaky, and is not judged by the files of the attempt before', async () => {
  const script = `if [ -e "$MARK" ]; then ${completed('a')}; else touch "$MARK" b-status.json; fi`;
  const desk = new Desk(await newSite(), writing(script, { retries: 1, arch: 'amd64' }));
  await desk.release();
  const { stdout } = await desk.site.folder.imgbuild('verify jax', { MARK: desk.site.folder.file('mark') });
  expect(stdout).toMatch(/passed \(flaky\) +1\/1/);
});

test('a host command gets the digest, and its secrets stay out of the verdict', async () => {
  const desk = new Desk(await newSite(), writing('echo "$IMGBUILD_IMAGE $HF_TOKEN" | tee seen.txt', { arch: 'arm64' }));
  const [, arm] = await desk.site.build('jax');
  const { results } = await desk.verify({ env: { HF_TOKEN: 'hf_secret_value' } });
  const { layers } = await desk.site.manifest(results[0]!.verdict!.replace(/.*@/, ''), 'staging');
  expect(layers.map(({ annotations }: any) => Object.values(annotations)[0])).toEqual([
    'verdict.json',
    'results/seen.txt',
    'output.log',
  ]);
  for (const layer of layers.slice(1)) {
    const response = await fetch(`http://${desk.site.proxy.host}/v2/${desk.site.path}/staging/blobs/${layer.digest}`);
    expect(await response.text()).toBe(`${arm!.ref} ***\n`);
  }
});

test('--results judges files from elsewhere, for one cell that leaves no doubt', async () => {
  const desk = new Desk(await newSite(), { multinode: { host: 'false', cases: ['1G1N', '8G2N'] } });
  await desk.release();
  const { folder } = desk.site;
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
  const desk = new Desk(await newSite(), tests, { untested: 'arm64' });
  await desk.release();
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd: desk.site.folder.path });
  desk.site.folder.write({ 'src/kernel.py': '', 'src/notes.md': '' });
  await git('init');
  await git('add', '.');
  await git('commit', '-m', 'Start');
  desk.site.folder.write({ 'src/notes.md': 'changed' });
  expect(summary(await desk.verify({ changedSince: 'HEAD' }))).toEqual(['nightly skipped', 'kernels skipped']);
  expect(await desk.refusal()).toContain('--suite nightly');
  desk.site.folder.write({ 'src/kernel.py': 'changed' });
  expect(summary(await desk.verify({ changedSince: 'HEAD', event: 'schedule' }))).toEqual([
    'nightly passed',
    'kernels passed',
  ]);
});

test.each([
  [{ a: { run: 'pytest -x' } }, 'No shell reads it'],
  [{ a: {} }, 'neither run nor host'],
  [{ a: { host: 'x', gpus: 'all' } }, 'gpus means nothing'],
  [{ a: { run: 'x', matrix: { X: [1] }, exclude: [{ Y: 1 }] } }, 'Y=1, which is not in its matrix'],
  [{ a: { run: 'x', metrics: { loss: '10%' } } }, 'compares metrics with nothing'],
  [{ a: { run: 'x', mounts: 'absent:/data' } }, 'absent, which does not exist'],
])('%j is a mistake with a line', async (tests, message) => {
  const desk = new Desk(await newSite(), tests);
  await expect(desk.verify()).rejects.toMatchObject({
    kind: 'usage',
    problems: [{ location: { file: 'flavors/jax.yaml', line: expect.any(Number) } }],
  });
  expect((await desk.site.folder.imgbuild('verify jax')).stderr).toContain(message);
});
