import { readdirSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { CLI, run, startImgbuild } from '../../support/cli.js';
import { baseImage, familyFiles } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, statuses } from '../../support/project.js';

/** Root flavors that each run one command. */
function roots(commands: Record<string, string>): Folder {
  const project = new Folder(
    familyFiles(Object.fromEntries(Object.keys(commands).map((name) => [name, { arch: ['amd64'] }])), baseImage()),
  );
  for (const [name, command] of Object.entries(commands)) {
    project.write({
      [`dockerfiles/${name}.Dockerfile`]: `ARG BASE_IMAGE\nFROM \${BASE_IMAGE}\nRUN ${command} # ${project.path}\n`,
    });
  }
  return project;
}

async function processesMentioning(text: string): Promise<string[]> {
  return (await run('ps', ['-eww', '-o', 'args'])).split('\n').filter((line) => line.includes(text));
}

test('Ctrl-C stops the builds, and leaves their records pending', async () => {
  using project = roots({ slow: 'echo asleep; sleep 200' });
  const { child, finished } = startImgbuild(['flavor', 'slow', '--verbose', '--json'], { cwd: project.path });
  await new Promise<void>((resolve) => child.stderr!.on('data', (text) => /\d asleep/.test(text) && resolve()));
  expect(await processesMentioning(project.path)).not.toEqual([]);
  child.kill('SIGINT');

  const { code, json } = await finished;
  expect([code, json.error.code]).toEqual([130, 'interrupted']);
  await vi.waitFor(async () => expect(await processesMentioning(project.path)).toEqual([]), 30_000);
  expect(readdirSync(project.file('.imgbuild/tmp'))).toEqual([]);
  expect((await project.json('publish', 3)).images[0].reason).toContain('pending');
});

test('kill -9 stops buildx too, and the next command clears the temporary files', async () => {
  using project = roots({ slow: 'echo asleep; sleep 200', quick: 'true' });
  const { child, finished } = startImgbuild(['flavor', 'slow', '--verbose'], { cwd: project.path });
  await new Promise<void>((resolve) => child.stderr!.on('data', (text) => /\d asleep/.test(text) && resolve()));
  const inUse = readdirSync(project.file('.imgbuild/tmp'));
  await call(project, 'flavor quick');
  expect([inUse.length > 0, readdirSync(project.file('.imgbuild/tmp'))]).toEqual([true, inUse]);
  expect(await processesMentioning(project.path)).not.toEqual([]);

  child.kill('SIGKILL');
  await finished;
  await vi.waitFor(async () => expect(await processesMentioning(project.path)).toEqual([]), 30_000);
  await call(project, 'flavor quick');
  expect(readdirSync(project.file('.imgbuild/tmp'))).toEqual([]);
});

test('kill -9 stops a host suite and what it started, even if they ignore SIGTERM', async () => {
  using project = roots({ one: 'true' });
  const script = `trap '' TERM; sh -c 'echo asleep; sleep 200; :' "$0" & wait`;
  const tests = { slow: { host: ['sh', '-c', script, project.path] } };
  project.write({ 'flavors/one.yaml': { image: baseImage(), arch: 'amd64', tests } });
  await call(project, 'flavor one');
  const { child, finished } = startImgbuild(['verify', 'one', '--verbose'], { cwd: project.path });
  await new Promise<void>((resolve) => child.stderr!.on('data', (text) => /asleep$/m.test(text) && resolve()));
  expect(await processesMentioning(project.path)).toHaveLength(2);

  child.kill('SIGKILL');
  await finished;
  await vi.waitFor(async () => expect(await processesMentioning(project.path)).toEqual([]), 30_000);
});

test('--fail-fast stops the other builds', async () => {
  using project = roots({ slow: 'sleep 200', broken: 'false' });
  expect(statuses(await project.json('flavor --all --fail-fast', 1))).toEqual({
    'broken final amd64': 'failed',
    'slow final amd64': 'blocked',
  });
});

test("--jobs bounds the builds at once, and an experimental flavor's failure gates nothing", async () => {
  using project = roots({ one: 'true', two: 'true', three: 'false' });
  project.write({ 'flavors/three.yaml': { image: baseImage(), arch: 'amd64', experimental: true } });
  const { code, stderr } = await project.imgbuild('flavor --all --jobs 1');
  expect(stderr.match(/: (started|built|failed)/g)!.map((line) => line === ': started')).toEqual([
    true,
    false,
    true,
    false,
    true,
    false,
  ]);
  expect(stderr).not.toContain('\x1b');
  expect(code).toBe(0);
});

test('a terminal gets live progress', async () => {
  using project = roots({ nap: 'sleep 1' });
  const env = { TERM: 'xterm', NODE: process.execPath, CLI };
  const screen = await run('script', ['-qec', 'stty cols 120 rows 30; "$NODE" "$CLI" flavor nap', '/dev/null'], {
    cwd: project.path,
    env,
  });
  expect(screen).toMatch(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] nap final amd64 +\d+\.\ds +\[.*RUN sleep 1/);
  expect(screen).toMatch(/nap +final +amd64 +built/);
});

test('doctor passes on a working machine, and names each problem with its fix', async () => {
  using project = roots({ one: 'true' });
  expect((await project.json('doctor')).checks.map(({ name }: any) => name)).toEqual([
    'project',
    'engine',
    'buildx',
    'image store',
    'amd64',
  ]);

  project.write({
    'imgbuild.yaml': {
      build: { builders: { amd64: 'no-such-builder' } },
      repositories: { final: '127.0.0.1:9/final' },
    },
  });
  const { checks } = await project.json('doctor', 1, { DOCKER_HOST: `unix://${project.file('none.sock')}` });
  const problems = checks.filter(({ status }: any) => status === 'problem');
  expect(problems.map(({ name }: any) => name)).toEqual(['engine', 'amd64', 'login 127.0.0.1:9']);
  for (const { fix } of problems) expect(fix).toMatch(/\w+ \w+/);
});

test.each([
  ['flavor', 'no flavor is named'],
  ['flavor on', 'Did you mean "one"?'],
  ['flavor one --arch amd46', 'Did you mean "amd64"?'],
  ['flavor one --stage finl', 'Did you mean "final"?'],
  ['flavor one --jobs 0', 'whole number'],
  ['flavor one --date 2026-02-30', 'is not a date'],
  ['flavor one --forse', 'Did you mean --force?'],
  ['publsh', 'Did you mean publish?'],
  ['publish', 'no recorded builds'],
  ['init', 'already has imgbuild.yaml'],
])('"%s" is a usage error that writes nothing', async (command, message) => {
  using project = roots({ one: 'true' });
  const { code, stderr, json } = await project.imgbuild(`${command} --json`);
  expect([code, json.error.kind, stderr]).toEqual([2, 'usage', expect.stringContaining(message)]);
  expect(readdirSync(project.path)).not.toContain('.imgbuild');
});
