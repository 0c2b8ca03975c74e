import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createReadStream, readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, relative } from 'node:path';
import { run, type RunOptions } from '../../test/support/cli.js';
import { pushBase, repositoriesAt } from '../../test/support/family.js';
import type { Files, Folder } from '../../test/support/project.js';
import { startRegistry } from '../../test/support/registry.js';
import { listed, timeRatio, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { compete, imgbuildCommand, measure, secondsOf, type Sample } from './measure.js';
import { read, readManifest } from './registry.js';
import { BAKE, startRunner } from './runner.js';

const LAYER_BYTES = 1e9;
const MIN_BINARY_BYTES = 1e6;
const CHILDREN = ['one', 'two', 'three'];
const ARCH = process.arch === 'arm64' ? 'arm64' : 'amd64';
const COMPRESSION = { compression: 'zstd', compressionLevel: 1 };

interface Binaries {
  /** Of a tar file. */
  url: string;
  bytes: number;
}

interface Scene {
  host: string;
  base: string;
  binaries: Binaries;
  project: Folder;
}

/** Builds, pushes and tests, and gives each child's repository and its tag or digest. */
type Contender = (scene: Scene, options: RunOptions) => Promise<[string, string][]>;

export const realisticJob: Job = async (rounds = 2) => {
  const binaries = await serveBinaries();
  const { tested } = await compete(rounds, {
    imgbuild: async () => ({ tested: await fromEmptyEngine(imgbuild, binaries) }),
    bake: async () => ({ tested: await fromEmptyEngine(bake, binaries) }),
  });
  const disk = tested.imgbuild!.megabytes! / tested.bake!.megabytes!;
  return [
    {
      title: 'Build and test on a 1 GB parent',
      basis: listed(tested),
      value: timeRatio(tested),
      unit: 'times as long',
      atMost: 1,
    },
    {
      title: 'Disk for that build',
      basis: listed(tested, 'megabytes'),
      value: disk,
      unit: 'times as much',
      atMost: 1.05,
    },
  ];
};

/** `megabytes` is the disk that the engine and the project take at the end. */
async function fromEmptyEngine(contender: Contender, binaries: Binaries): Promise<Sample> {
  const registry = hold(await startRegistry());
  const { host } = registry;
  const base = await pushBase(host);
  const project = heldFolder(projectFiles(host, base, binaries));
  const engine = await startRunner();
  const options = { cwd: project.path, env: engine.env };
  // So that nobody waits for the writes of the contender before.
  await run('sync', []);
  let children: [string, string][] = [];
  const seconds = await secondsOf(async () => (children = await contender({ host, base, binaries, project }, options)));
  await checkChildren(children, binaries);
  const engineFolder = await run('docker', ['info', '--format={{.DockerRootDir}}'], options);
  const megabytes = await diskMegabytes([engineFolder, project.path]);
  await engine.stop();
  await registry.stop();
  return { seconds, megabytes };
}

function projectFiles(host: string, base: string, binaries: Binaries): Files {
  const start = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}';
  const files: Files = {
    'imgbuild.yaml': { repositories: repositoriesAt(host), build: { network: 'host', ...COMPRESSION } },
    'flavors/parent.yaml': { image: base, arch: [ARCH] },
    'dockerfiles/parent.Dockerfile': `${start}\nRUN mkdir /programs && wget -qO- ${binaries.url} | tar -xC /programs\n`,
  };
  for (const name of CHILDREN) {
    const tests = { whole: { run: suite(name, binaries), network: 'none' } };
    files[`flavors/${name}.yaml`] = { parent: 'parent', arch: [ARCH], tests };
    files[`dockerfiles/${name}.Dockerfile`] = `${start}\nRUN echo ${name} >/child\n`;
  }
  return files;
}

function suite(name: string, { bytes }: Binaries): string[] {
  return ['sh', '-c', `grep -qx ${name} /child && [ "$(du -sk /programs | cut -f1)" -ge ${Math.floor(bytes / 1024)} ]`];
}

const imgbuild: Contender = async (_scene, options) => {
  const { images } = JSON.parse((await measure(imgbuildCommand('flavor', '--all', '--json'), options)).stdout);
  const verified = await measure(
    imgbuildCommand('verify', ...CHILDREN, `--jobs=${CHILDREN.length}`, '--json'),
    options,
  );
  const statuses = JSON.parse(verified.stdout).results.map(({ status }: any) => status);
  assert.deepEqual(
    statuses,
    CHILDREN.map(() => 'passed'),
  );
  return CHILDREN.map((name) => images.find(({ flavor }: any) => flavor === name).ref.split('@'));
};

const bake: Contender = async ({ host, base, binaries, project }, options) => {
  const repository = `${host}/baked`;
  const layers = `compression=${COMPRESSION.compression},compression-level=${COMPRESSION.compressionLevel}`;
  const targetOf = (name: string) => ({
    context: 'dockerfiles',
    dockerfile: `${name}.Dockerfile`,
    network: 'host',
    args: { BASE_IMAGE: name === 'parent' ? base : 'parent' },
    ...(name !== 'parent' && { contexts: { parent: 'target:parent' } }),
    output: [`type=image,name=${repository}:${name},push=true,unpack=false,oci-mediatypes=true,${layers}`],
  });
  const target = Object.fromEntries(['parent', ...CHILDREN].map((name) => [name, targetOf(name)]));
  project.write({
    'docker-bake.json': JSON.stringify({ group: { default: { targets: Object.keys(target) } }, target }),
  });
  await measure(BAKE, options);
  // One at a time, so that each pull finds the parent's layer in place.
  for (const name of CHILDREN) await measure(['docker', 'pull', `${repository}:${name}`], options);
  await Promise.all(
    CHILDREN.map((name) =>
      measure(['docker', 'run', '--rm', '--network=none', `${repository}:${name}`, ...suite(name, binaries)], options),
    ),
  );
  return CHILDREN.map((name) => [repository, name]);
};

/** The registry holds every child, on one shared large layer in the compression that was asked for. */
async function checkChildren(children: [string, string][], { bytes }: Binaries): Promise<void> {
  const shared = new Set<string>();
  for (const [repository, root] of children) {
    const { manifests } = await readManifest(repository, root);
    const entry = manifests.find(({ platform }: any) => platform.architecture === ARCH);
    const { layers } = await readManifest(repository, entry.digest);
    for (const { digest } of layers) await read(repository, `blobs/${digest}`, 'HEAD');
    const { mediaType, size, digest } = layers.at(-2);
    assert.ok(mediaType.endsWith(COMPRESSION.compression) && size > bytes / 10, `${root} lacks the large layer`);
    shared.add(digest);
  }
  assert.equal(shared.size, 1);
}

/** Serves the largest of the rig's own programs and libraries, as a package server would. */
async function serveBinaries(): Promise<Binaries> {
  const cache = process.env.IMGBUILD_RIG_CACHE;
  assert.ok(cache, 'Run the benchmarks under scripts/rig/run.sh.');
  const files = readdirSync(cache, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  // By size, which leaves out the second copy of a program.
  const bySize = new Map(files.map((file) => [statSync(file).size, relative(cache, file)]));
  const chosen: string[] = [];
  let bytes = 0;
  for (const [size, file] of [...bySize].sort(([left], [right]) => right - left)) {
    if (bytes >= LAYER_BYTES || size < MIN_BINARY_BYTES) break;
    chosen.push(file);
    bytes += size;
  }
  assert.ok(bytes >= LAYER_BYTES, `${cache} holds only ${bytes} bytes of binaries`);
  const archive = heldFolder().file('binaries.tar');
  await run('tar', ['-cf', archive, '-C', cache, '--', ...chosen]);
  const server = createServer((_request, response) => {
    createReadStream(archive).pipe(response.writeHead(200, { 'content-length': statSync(archive).size }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  hold({ stop: async () => void server.close().closeAllConnections() });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/binaries.tar`, bytes };
}

async function diskMegabytes(folders: string[]): Promise<number> {
  // The engine's files belong to root.
  const [program = '', ...args] = [...(process.getuid?.() === 0 ? [] : ['sudo']), 'du', '-skxc', ...folders];
  const total = (await run(program, args)).split('\n').at(-1) ?? '';
  return (Number.parseInt(total) * 1024) / 1e6;
}
