import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../support/cli.js';
import { baseImage, familyFiles, SMALL_SHAPE } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, statuses, withStatus } from '../../support/project.js';
import { configAt, digestAt } from '../../support/skopeo.js';

const COMMIT = 'a'.repeat(40);
const SECRET = 'hunter2-hunter2';

test('a Dockerfile gets its args, pins, patches, contexts, secrets and ssh agent, and no secret is kept', async () => {
  const name = `inputs-${process.pid}`;
  using project = new Folder({
    'imgbuild.yaml': { build: { network: 'host' } },
    'manifest.yaml': {
      'my-lib': {
        url: 'https://git.invalid/lib.git',
        latest_verified_commit: COMMIT,
        patches: { 'pull/2/head': 'file://patches/z.patch', 'pull/1/head': 'file://patches/a.patch' },
      },
      unused: { url: 'https://git.invalid/unused.git' },
    },
    'patches/z.patch': 'first\n',
    'patches/a.patch': 'second\n',
    'extra, too/note': 'from a named context\n',
    [`flavors/${name}.yaml`]: {
      image: baseImage(),
      sources: ['my-lib'],
      args: { PYTHON: { amd64: '3.10', arm64: '3.12' }, TEXT: '${GREETING} $$HOME; `id`' },
      contexts: { extra: 'extra, too' },
      secrets: { token: { env: 'TOKEN' } },
      ssh: ['deploy=key'],
      labels: { team: 'a,b=c' },
    },
    [`dockerfiles/${name}.Dockerfile`]: [
      'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nARG PYTHON TEXT BUILD_DATE URLREF_MY_LIB',
      'COPY --from=sources / /sources/\nCOPY --from=extra note /',
      'RUN --mount=type=secret,id=token --mount=type=ssh,id=deploy cat /run/secrets/token && echo && test -S "$SSH_AUTH_SOCK" && \\',
      '  { echo "$PYTHON|$TEXT|$BUILD_DATE|$URLREF_MY_LIB"; wc -c </run/secrets/token; cat /note /sources/patches/my-lib/*; } >/seen',
    ].join('\n'),
  });
  await run('openssl', ['genrsa', '-out', project.file('key'), '2048']);
  project.env = { GREETING: 'hi "there"', TOKEN: SECRET };

  const { code, json, stderr } = await project.imgbuild(
    `flavor ${name} --arch aarch64 --date 2026-01-02 --load --force --verbose --json`,
  );
  expect(code, stderr).toBe(0);
  const { loaded, log } = json.images[0];
  const cat = (file: string) =>
    run('docker', ['run', '--rm', '--network=none', '--platform=linux/arm64', loaded, 'cat', file]);
  expect((await cat('/seen')).split('\n')).toEqual([
    `3.12|hi "there" $HOME; \`id\`|2026-01-02|https://git.invalid/lib.git#${COMMIT}`,
    ...[String(SECRET.length), 'from a named context', 'first', 'second'],
  ]);
  expect(Object.keys(JSON.parse(await cat('/sources/pins.json')))).toEqual(['my-lib']);
  const labels = JSON.parse(await run('docker', ['inspect', '--format={{json .Config.Labels}}', loaded]));
  expect(labels.team).toBe('a,b=c');
  expect(JSON.parse(labels['dev.imgbuild.pins'])['my-lib']).toMatchObject({
    commit: COMMIT,
    patches: [{ name: 'z.patch' }, { name: 'a.patch' }],
  });
  await run('docker', ['rmi', loaded]);

  expect(readFileSync(log, 'utf8')).toContain('***');
  expect(stderr).not.toContain(SECRET);
  const kept = readdirSync(project.file('.imgbuild'), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  expect(kept.filter(({ parentPath, name: file }) => readFileSync(join(parentPath, file)).includes(SECRET))).toEqual(
    [],
  );

  const unset = await project.imgbuild(`flavor ${name} --arch amd64`, { TOKEN: undefined });
  expect([unset.code, unset.stderr]).toEqual([
    2,
    expect.stringMatching(/\.yaml:\d+: the secret token is missing: TOKEN is not set/),
  ]);
});

test('the on-disk store takes parallel builds, overrides and mock runs', async () => {
  using project = new Folder(familyFiles({ ...SMALL_SHAPE, triton: { parent: 'jax', arch: ['amd64'] } }, baseImage()));
  const final = (tag: string, store = 'final') => `oci:${project.file(`.imgbuild/store/${store}`)}:${tag}`;

  const skipped = await project.imgbuild('flavor triton --arch arm64');
  expect([skipped.code, skipped.stderr]).toEqual([0, expect.stringContaining('skipping triton on arm64')]);

  // Only the stages of ancestors that are needed.
  expect(Object.keys(statuses(await call(project, 'flavor maxtext --arch amd64 --stage mealkit')))).toEqual([
    'base final amd64',
    'jax mealkit amd64',
    'maxtext mealkit amd64',
  ]);
  const partial = await project.json('publish', 3);
  expect(partial.images.map(({ reason }: any) => reason)).toEqual(
    Array(3).fill(expect.stringContaining('arm64 is missing')),
  );

  await call(project, 'flavor jax --jobs 8');
  expect((await call(project, 'publish jax --dry-run')).images[1]).toMatchObject({
    status: 'planned',
    bytes: expect.any(Number),
  });
  expect(await digestAt(final('jax'))).toBeUndefined();
  await call(project, 'publish jax');
  const released = await digestAt(final('jax'));
  expect((await project.json('publish maxtext', 3)).images[1].reason).toContain('arm64 is pending');

  const rebased = await call(project, ['flavor', 'triton', '--base-image', final('jax')]);
  expect(withStatus(rebased, 'built')).toEqual(['triton final amd64', 'triton mealkit amd64']);
  expect(rebased.images).toHaveLength(2);
  expect((await project.json('publish triton', 3)).images[0].reason).toContain('--base-image');

  const trial = await call(project, ['flavor', 'base', '--mock', '--cuda-image', final('jax')]);
  expect(trial.images[0].ref).toContain('store/mock-staging@');
  await call(project, 'publish base --mock');
  expect((await configAt(final('base', 'mock-final'), 'amd64')).config.Labels['dev.imgbuild.base']).toContain(released);
  expect(await digestAt(final('base'))).toBeUndefined();
  expect(withStatus(await call(project, 'plan base --cuda-image latest'), 'reuse')).toHaveLength(2);
  expect(project.read('.imgbuild/.gitignore')).toBe('*\n');
});
