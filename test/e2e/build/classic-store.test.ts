import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { CLI, run, start } from '../../support/cli.js';
import { blocksOf } from '../../support/docs.js';
import { startEngine, type Engine } from '../../support/engine.js';
import { baseImage, familyFiles, pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { buildOnDisk } from '../../support/on-disk-family.js';
import { Folder } from '../../support/project.js';
import { registryError, startProxy } from '../../support/proxy.js';
import { startRegistry } from '../../support/registry.js';
import { copyWhole, platformsAt } from '../../support/skopeo.js';

let engine: Engine;
let registry: Awaited<ReturnType<typeof startRegistry>>;
let base: string;
beforeAll(async () => {
  [engine, registry] = await Promise.all([startEngine({ classic: true }), startRegistry()]);
  base = await pushBase(registry.host);
});
afterAll(() => Promise.all([engine.stop(), registry.stop()]));

const docker = (...args: string[]) => run('docker', args, { env: engine.env });
const ONE_IMAGE = { base: { arch: ['amd64'] } };

test("the README's commands work with the on-disk store, and a base in a registry", async () => {
  const [install, ...commands] = blocksOf('README.md', 'sh')[0]!.split('\n');
  expect(install).toContain('npm install');
  using folder = new Folder({ 'bin/imgbuild': `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  const env = { ...engine.env, PATH: `${folder.file('bin')}:${engine.env.PATH}` };
  const { code, stdout, stderr } = await start('bash', ['-ec', commands.join('\n')], {
    cwd: folder.path,
    env: { ...env, BASE_IMAGE: base, BUILD_NETWORK: 'host' },
  }).finished;
  expect(code, stdout + stderr).toBe(0);
  for (const line of ['classic', '6 built', '4 passed', '3 published', '1 promoted']) expect(stdout).toContain(line);
  expect(stderr.match(/cannot write zstd/g)).toHaveLength(1);
  expect(await docker('buildx', 'ls')).not.toContain('docker-container');
});

test('children and artifacts are built on images on disk, share their layers, and leave no name in the engine', async () => {
  using folder = new Folder();
  await run('skopeo', ['copy', '--src-tls-verify=false', `docker://${base}`, `docker-archive:${folder.file('b.tar')}`]);
  const id = (await docker('load', '--quiet', `--input=${folder.file('b.tar')}`)).replace(/.* /, '');
  const nameOfAge = (days: number) => `imgbuild.local/build:elsewhere-1_${Date.now() - days * 86_400_000}_0123abcd`;
  const [abandoned, inUse] = [nameOfAge(30), nameOfAge(0)];
  for (const name of [abandoned, inUse]) await docker('tag', id, name);

  const { images } = await buildOnDisk(folder, engine.env);
  expect(await docker('images', '--format={{.Repository}}:{{.Tag}}', 'imgbuild.local/build')).toBe(inUse);

  const layers = images
    .filter(({ arch }: any) => arch === 'amd64')
    .map(({ ref }: any) => {
      const [, store, hex] = /^oci:(.*)@sha256:(\w+)$/.exec(ref)!;
      return JSON.parse(readFileSync(`${store}/blobs/sha256/${hex}`, 'utf8')).layers.map(({ digest }: any) => digest);
    });
  const source = baseImage().startsWith('oci:') ? baseImage() : `docker://${baseImage()}`;
  const { Layers } = JSON.parse(await run('skopeo', ['--override-arch=amd64', 'inspect', source]));
  const all = layers.at(-1);
  expect([Layers, ...layers]).toEqual([1, 2, 3, 4].map((length) => all.slice(0, length)));
});

test('it builds into registry staging, with gzip for zstd, and takes --load', async () => {
  const shape = { base: {}, jax: { parent: 'base' } };
  using project = new Folder(
    familyFiles(shape, base, {
      repositories: repositoriesAt(registry.host),
      build: { network: 'host', compression: 'zstd' },
    }),
  );
  project.env = engine.env;

  const { code, stderr, json } = await project.imgbuild('flavor jax --load --json');
  expect([code, stderr.match(/cannot write zstd/g)?.length], stderr).toEqual([0, 1]);
  const { images } = json;
  await call(project, 'publish');
  expect(await platformsAt(`${registry.host}/final:jax`)).toEqual(['amd64', 'arm64']);
  await copyWhole(`${registry.host}/final:jax`);
  expect(await docker('run', '--rm', '--network=none', images.at(-1).loaded)).toBe('aarch64');
});

test.each([
  ['GHCR does not yet know a blob that it has just taken', 'unknown blob'],
  ['the registry fails', 'received unexpected HTTP status: 503'],
  ['the registry limits the rate', 'toomanyrequests'],
])("the engine's push is tried again when %s", async (_, words) => {
  const proxy = await startProxy(registry.host);
  onTestFinished(() => proxy.stop());
  const prefix = `${proxy.host}/${words.slice(0, 7)}`;
  using project = new Folder(familyFiles(ONE_IMAGE, base, { repositories: repositoriesAt(prefix) }));
  const isEngine = ({ headers }: { headers: object }) => /^docker\//.test((headers as any)['user-agent']);
  if (words === 'unknown blob') {
    const hasTaken = (reference?: string) => proxy.requests({ method: 'PUT', kind: 'upload', reference }).length > 0;
    proxy.fail((request) => isEngine(request) && request.method === 'HEAD' && hasTaken(request.reference), 404);
  } else {
    const answer = words === 'toomanyrequests' ? registryError(429, 'TOOMANYREQUESTS', 'slow down') : 503;
    proxy.fail((request) => isEngine(request) && request.method === 'PUT' && request.kind === 'manifest', answer);
  }
  const { code, stderr } = await project.imgbuild('flavor base', engine.env);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain(`trying again in 1s after: ${words}`);
});

/** A docker-container builder would pull its image, so this `docker` answers for it, and hands all else to the real one. */
async function withCacheBuilder({ bootstrap, build }: { bootstrap: string; build: string }): Promise<Folder> {
  const real = await run('sh', ['-c', 'command -v docker'], { env: engine.env });
  const project = new Folder({
    ...familyFiles({ base: {} }, base, { build: { network: 'host', cache: `${registry.host}/cache` } }),
    'bin/docker': `#!/bin/sh
note() { printf '%s\\n' "$@" >"\${0%/*}/$step"; echo "$step" >>"\${0%/*}/order"; }
case "$*" in
  'buildx create'*) step=create; note "$@" ;;
  'buildx inspect --bootstrap'*) step=bootstrap; note "$@"; ${bootstrap} ;;
  'buildx inspect imgbuild'*) exit 1 ;;
  *--builder=imgbuild*) step=build; note "$@"; ${build} ;;
  *) exec "${real}" "$@" ;;
esac
`,
  });
  project.env = { ...engine.env, PATH: `${project.file('bin')}:${engine.env.PATH}` };
  return project;
}

test('build.cache gets a builder with the proxy, started once before the builds, and dropped if it distrusts a registry', async () => {
  const build = 'echo "ERROR: failed to push: x509: certificate signed by unknown authority" >&2; exit 1';
  using project = await withCacheBuilder({ bootstrap: 'true', build });
  const { code, stderr } = await project.imgbuild('flavor base');
  expect([code, stderr.match(/build.cache is not written.*certificates/g)?.length], stderr).toEqual([0, 1]);
  expect(project.read('bin/order')).toMatch(/^create\nbootstrap\n(build\n)+$/);
  expect(project.read('bin/create').split('\n')).toEqual(
    expect.arrayContaining([
      '--driver=docker-container',
      '--driver-opt=env.HTTPS_PROXY=http://127.0.0.1:9',
      '--driver-opt="env.NO_PROXY=127.0.0.1,localhost"',
    ]),
  );
  expect(project.read('bin/build')).toContain(`--cache-to=type=registry,ref=${registry.host}/cache:`);
});

test('the images are built without build.cache when its builder does not start, and doctor warns of that builder', async () => {
  using project = await withCacheBuilder({ bootstrap: 'echo "ERROR: pull denied" >&2; exit 1', build: 'exit 1' });
  const { code, stderr } = await project.imgbuild('flavor base');
  expect([code, stderr.match(/build.cache is not written.*pull denied/g)?.length], stderr).toEqual([0, 1]);
  expect(readdirSync(project.file('bin'))).not.toContain('build');
  const { checks } = await call(project, 'doctor');
  expect(checks.find(({ name }: any) => name === 'image store')).toMatchObject({
    status: 'warning',
    fix: expect.stringContaining('containerd'),
  });
});

test('a second platform of an on-disk image is refused at its line, before the builder looks for it elsewhere', async () => {
  using project = new Folder({
    'imgbuild.yaml': { arch: ['amd64', 'arm64'] },
    'flavors/app.yaml': { image: baseImage() },
    'dockerfiles/app.Dockerfile':
      'ARG BASE_IMAGE\nFROM --platform=$BUILDPLATFORM $BASE_IMAGE AS tool\nFROM $BASE_IMAGE\nCOPY --from=tool /etc/group /\n',
  });
  project.env = engine.env;
  const { images } = await project.json('flavor app', 1);
  expect(images.map(({ status }: any) => status).sort()).toEqual(['built', 'failed']);
  expect(images.find(({ status }: any) => status === 'failed').reason).toMatch(/app.Dockerfile:2: .*only one platform/);
});
