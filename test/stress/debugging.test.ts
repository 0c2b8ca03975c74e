import { expect, onTestFinished, test } from 'vitest';
import { CLI, run, start } from '../support/cli.js';
import { startEngine } from '../support/engine.js';
import { baseImage, repositoriesAt } from '../support/family.js';
import { call } from '../support/in-process.js';
import { Folder } from '../support/project.js';

const SECRET = 'made-up-value-1';
const DOCKERFILE = `ARG BASE_IMAGE
ARG GLOBAL=global
FROM \${BASE_IMAGE} AS mealkit
ARG KIT="from the mealkit"
FROM mealkit
ARG GLOBAL FAIL=0 UNSET EMPTY= MY_TOKEN
ENV SET="is $GLOBAL"
WORKDIR /work
COPY a.txt .
COPY --from=more b.txt .
USER 1234:99
RUN --mount=type=secret,id=token \\
    test $FAIL = 0
ARG LATER=later
`;

test.each([false, true])('a failed build is looked into and mended with no registry (classic: %s)', async (classic) => {
  const engine = classic ? await startEngine({ classic }) : undefined;
  onTestFinished(() => engine?.stop());
  using project = new Folder({
    // Nothing listens there.
    'imgbuild.yaml': { build: { network: 'host' }, repositories: repositoriesAt('127.0.0.1:9') },
    'flavors/app.yaml': {
      image: baseImage(),
      contexts: { more: 'more' },
      secrets: { token: { env: 'MY_TOKEN' } },
      tests: { smoke: { run: ['echo', 'tested'], network: 'none' } },
    },
    'dockerfiles/app.Dockerfile': DOCKERFILE,
    'dockerfiles/a.txt': 'a\n',
    'more/b.txt': 'b\n',
  });
  const env = (project.env = { ...engine?.env, MY_TOKEN: SECRET });
  const bash = (script: string) => start('bash', ['-c', script], { cwd: project.path, env }).finished;
  const build = 'flavor app --arch native --on-disk';

  await project.json(`${build} --build-arg FAIL=1 --build-arg MY_TOKEN`, 1);
  expect((await bash(`grep -r ${SECRET} .imgbuild/failed .imgbuild/logs .imgbuild/repeat`)).code).toBe(1);
  await expect(call(project, 'shell app')).rejects.toMatchObject({ hint: expect.stringContaining('--failed') });
  project.write({ 'dockerfiles/a.txt': 'edited\n' });
  const show = 'echo "$GLOBAL|$KIT|$FAIL|${UNSET-unset}|${EMPTY-unset}|${LATER-unset}|$SET|$MY_TOKEN|$PWD"';
  const failed = await project.imgbuild([
    'shell',
    'app',
    '--failed',
    '--',
    'sh',
    '-c',
    `${show}; id -u; cat *; exit 7`,
  ]);
  expect(failed.stdout, failed.stderr).toBe(
    `global|from the mealkit|1|unset||unset|is global|${SECRET}|/work\n1234\na\nb\n`,
  );
  expect(failed.stderr).toMatch(/test \$FAIL = 0\nIts mounts are not here.*\n +--mount=type=secret,id=token/);
  expect(failed.code).toBe(7);
  expect(await run('docker', ['images', '--quiet', 'imgbuild.local/failed'], { env })).toBe('');

  await project.json(`${build} --build-arg KIT=other`);
  await expect(call(project, 'shell app --failed')).rejects.toMatchObject({ code: 'no-failed-step' });
  const piped = await bash(`echo 'cat a.txt; id -u; exit 3' | "${process.execPath}" "${CLI}" shell app`);
  expect(piped).toMatchObject({ code: 3, stdout: 'edited\n1234\n' });
  if (classic) return;

  const [command = ''] = (await call(project, 'logs app')).text.split('\n');
  expect(command).toMatch(/^docker buildx build /);
  expect((await bash(command)).code).toBe(0);
  const { loaded } = await call(project, 'load app');
  const inspect = (image: string) => run('docker', ['inspect', '--format={{.Config.Env}} {{.RootFS}}', image], { env });
  expect(await inspect(loaded.replace('/', '/repeat/'))).toBe(await inspect(loaded));

  await call(project, 'verify app');
  expect(await call(project, 'logs app')).toMatchObject({ suite: 'smoke', text: 'tested\n' });
  await call(project, 'plan app --arch native --on-disk --build-arg KIT=other --check');
  const refused = await project.imgbuild('publish app --allow-partial');
  expect(refused.stdout + refused.stderr).toContain('it was built with --build-arg');
  expect(refused.code, refused.stdout).toBe(3);
});
