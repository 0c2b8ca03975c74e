// Builds, verifies and publishes the JAX family from its own Dockerfiles, with stand-ins for CUDA, PyPI and the
// upstreams. docs/jax-family.md says what that proves. Runs from the repository's root; ARCH and FLAVORS narrow it.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parse } from 'yaml';
import { capture, exitOnSignals, step } from '../family/programs.js';
import { copyFamily, imgbuildIn } from '../family/project.js';
import { serveUpstreams, type Upstream } from './upstreams.js';

const HERE = 'scripts/rehearsal';
const MACHINES: Record<string, string> = { amd64: 'x86_64', arm64: 'aarch64' };
const listIn = (value?: string) => value?.match(/[^\s,]+/g) ?? undefined;

interface Flavor {
  parent?: string;
  arch?: string[];
  sources?: string[];
}
const family: Record<string, Flavor> = Object.fromEntries(
  readdirSync('flavors').map((file) => [path.parse(file).name, parse(readFileSync(`flavors/${file}`, 'utf8'))]),
);
const archs = listIn(process.env.ARCH) ?? ['amd64'];
const names = listIn(process.env.FLAVORS) ?? Object.keys(family);
if (!archs.every((arch) => arch in MACHINES) || !names.every((name) => name in family)) {
  console.error(`usage: make rehearsal [ARCH=amd64,arm64] [FLAVORS=${Object.keys(family).join(',')}]`);
  process.exit(2);
}

const work = mkdtempSync(path.join(tmpdir(), 'imgbuild-rehearsal-'));
const project = path.join(work, 'project');
const cudaImage = `oci:${work}/cuda:latest`;
// Named after this process, so that the user's own images are never replaced.
const probed = `imgbuild-rehearsal-${process.pid}`;

process.on('exit', (code) => {
  spawnSync('docker', ['rmi', probed]);
  if (code === 1) console.error(`rehearsal: the project and its logs are kept in ${project}`);
  else rmSync(work, { recursive: true, force: true, maxRetries: 5 });
});
exitOnSignals();

const imgbuild = imgbuildIn(project, {
  BAZEL_CACHE: 'local',
  BAZEL_RELEASES: 'file:///opt/stand-in/bazel',
  JAX_PIP_INDEX: 'file:///opt/stand-in/index',
  JAX_PIP_LINKS: '/opt/stand-in/wheels',
});

async function makeCudaImage(): Promise<void> {
  const debian = await capture(`${HERE}/debian.sh`, archs);
  const context = path.join(work, 'cuda-context');
  cpSync(`${HERE}/cuda`, context, { recursive: true });
  for (const arch of archs) cpSync(`${debian}/${arch}.tar`, `${context}/${arch}.tar`);
  await capture('docker', [
    ...['buildx', 'build', '--quiet', '--network=none', '--provenance=false', context],
    ...['--platform', archs.map((arch) => `linux/${arch}`).join(',')],
    ...['--output', `type=oci,tar=false,dest=${work}/cuda,compression-level=1`],
  ]);
}

/** The flavor and its ancestors. */
const lineOf = (name?: string): string[] => (name ? [name, ...lineOf(family[name]?.parent)] : []);
const sourcesOf = (name: string) => lineOf(name).flatMap((member) => family[member]?.sources ?? []);
const archsOf = (name: string) => archs.filter((arch) => family[name]?.arch?.includes(arch) ?? true);

/** `moved` is a source that was bumped to its branch's tip. */
async function probe(name: string, arch: string, upstreams: readonly Upstream[], moved?: string): Promise<void> {
  const used = upstreams.filter((upstream) => sourcesOf(name).includes(upstream.name));
  await imgbuild('load', `oci:.imgbuild/store/final:${name}`, '--arch', arch, '--as', probed);
  const found = await capture('docker', [
    ...['run', '--rm', '--pull=never', '--network=none', `--platform=linux/${arch}`, probed],
    ...['python', '-c', readFileSync(`${HERE}/probe.py`, 'utf8'), JSON.stringify(used)],
  ]);
  await capture('docker', ['rmi', probed]);

  // An upstream-* flavor leaves its own sources' patches to its child.
  const unpatched = name.startsWith('upstream-') ? (family[name]?.sources ?? []) : [];
  const expected = used.map(({ name: source, commit, patches }) => [
    source,
    {
      commit,
      revision: source === moved ? 'tip' : 'pin',
      patches: unpatched.includes(source) ? [] : patches.toSorted(),
    },
  ]);
  assert.deepEqual(JSON.parse(found), { machine: MACHINES[arch], sources: Object.fromEntries(expected) });
}

// One date for every command, so that midnight cannot refresh the finals halfway.
const today = ['--date', new Date().toISOString().slice(0, 10)];

/** Gives the flavors that had an image built. */
async function build(): Promise<string[]> {
  const flags = ['--arch', archs.join(','), '--cuda-image', cudaImage, ...today, '--json'];
  const reply = await imgbuild('flavor', ...(process.env.FLAVORS ? names : ['--all']), ...flags);
  const { images } = JSON.parse(reply) as { images: { flavor: string; status: string }[] };
  return [...new Set(images.filter(({ status }) => status === 'built').map(({ flavor }) => flavor))].sort();
}

// --cuda-image is an override, and the family declares both architectures.
const publish = (...args: string[]) => imgbuild('publish', ...args, '--allow-overrides', '--allow-partial', ...today);

/** A user's own flavor asks for a git dependency, and its pin is not among that flavor's sources. */
async function refuseUnpinned(): Promise<void> {
  const { url } = parse(readFileSync(`${project}/manifest.yaml`, 'utf8')).fiddle;
  await imgbuild('load', 'oci:.imgbuild/store/mealkit:jax', '--arch', archs[0]!, '--as', probed);
  const output = await capture('docker', [
    ...['run', '--rm', '--pull=never', '--network=host', `--platform=linux/${archs[0]}`, probed],
    ...['sh', '-c', 'echo "$0" >/opt/requirements.d/own.in; ! finalize 2>&1', `fiddle @ git+${url}`],
  ]);
  assert.match(output, /the git dependency fiddle .* has no pin/);
}

async function bumpT5x(upstreams: readonly Upstream[]): Promise<void> {
  console.log(await imgbuild('bump', 't5x'));
  assert.deepEqual(await build(), ['t5x', 'upstream-t5x']);
  await publish('t5x', '--revision', '2');
  const commit = await capture('git', ['-C', `${work}/upstreams/t5x`, 'rev-parse', 'HEAD']);
  const bumped = upstreams.map((upstream) => (upstream.name === 't5x' ? { ...upstream, commit } : upstream));
  for (const arch of archs) await probe('t5x', arch, bumped, 't5x');
}

copyFamily(project);
const [upstreams] = await step('Make the stand-ins', () =>
  Promise.all([serveUpstreams(`${work}/upstreams`, `${project}/manifest.yaml`), makeCudaImage()]),
);
await step('Build', async () => assert.deepEqual(await build(), [...new Set(names.flatMap(lineOf))].sort()));
await step('Verify', async () => {
  for (const name of names) console.log(await imgbuild('verify', name, '--arch', archsOf(name).join(',')));
});
await step('Publish', async () => console.log(await publish(...names)));
await step('Look into the published images', async () => {
  for (const name of names) for (const arch of archsOf(name)) await probe(name, arch, upstreams);
});
if (names.includes('jax')) await step('Refuse a git dependency with no pin', refuseUnpinned);
if (names.includes('t5x')) await step('Bump one upstream', () => bumpT5x(upstreams));
console.log(`\nRehearsed ${names.join(', ')} for ${archs.join(' and ')}.`);
