// Builds, verifies and publishes the JAX family from its own Dockerfiles, with stand-ins for CUDA, PyPI and the
// upstreams. docs/jax-family.md says what that proves. Runs from the repository's root; ARCH and FLAVORS narrow it.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { machine, tmpdir } from 'node:os';
import path from 'node:path';
import { parse } from 'yaml';
import { capture, exitOnSignals, step } from '../family/programs.js';
import { copyFamily, imgbuildIn } from '../family/project.js';
import { moduleAddedBy, serveUpstreams, SPARE_PATCH, type Upstream } from './upstreams.js';

const HERE = 'scripts/rehearsal';
const MACHINES: Record<string, string> = { amd64: 'x86_64', arm64: 'aarch64' };
const listIn = (value?: string) => value?.match(/[^\s,]+/g) ?? undefined;

interface Flavor {
  parent?: string;
  arch?: string[];
  sources?: string[];
  args?: Record<string, string>;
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
const context = path.join(work, 'context');
const standInImage = (stage: 'plain' | 'cuda') => `oci:${work}/${stage}:latest`;
// Named after this process, so that the user's own images are never replaced.
const probed = `imgbuild-rehearsal-${process.pid}`;

process.on('exit', (code) => {
  spawnSync('docker', ['rmi', probed]);
  if (code === 1) console.error(`rehearsal: the project and its logs are kept in ${project}`);
  else rmSync(work, { recursive: true, force: true, maxRetries: 5 });
});
exitOnSignals();

const SETTINGS = {
  BAZEL_CACHE: 'local',
  BAZEL_RELEASES: 'file:///opt/stand-in/bazel',
  JAX_PIP_INDEX: 'file:///opt/stand-in/index',
  JAX_PIP_LINKS: '/opt/stand-in/wheels',
};
const ON_CPU = { JAX_CPU_BASE: standInImage('plain') };
const imgbuild = imgbuildIn(project, SETTINGS);

async function makeImages(): Promise<void> {
  const debian = await capture(`${HERE}/debian.sh`, archs);
  cpSync(`${HERE}/cuda`, context, { recursive: true });
  for (const arch of archs) cpSync(`${debian}/${arch}.tar`, `${context}/${arch}.tar`);
  for (const stage of ['plain', 'cuda']) {
    await capture('docker', [
      ...['buildx', 'build', '--quiet', '--network=none', '--provenance=false', '--target', stage, context],
      ...['--platform', archs.map((arch) => `linux/${arch}`).join(',')],
      ...['--output', `type=oci,tar=false,dest=${work}/${stage},compression-level=1`],
    ]);
  }
}

/** The flavor and its ancestors. */
const lineOf = (name?: string): string[] => (name ? [name, ...lineOf(family[name]?.parent)] : []);
const sourcesOf = (name: string) => lineOf(name).flatMap((member) => family[member]?.sources ?? []);
const archsOf = (name: string) => archs.filter((arch) => family[name]?.arch?.includes(arch) ?? true);

/** What probe.py reports of a source: null if it is not installed, and no commit if it has no checkout. */
type Held = { commit: string | null; revision: 'release' | 'pin' | 'tip'; patches: readonly string[] } | null;
const RELEASED: Held = { commit: null, revision: 'release', patches: [] };

/** What a flavor holds of a source with the shipped pins and settings. */
function asShipped(name: string, { name: source, as, commit, release, patches }: Upstream): Held {
  // The settings are unset, so only a flavor's own fixed value asks for it.
  const isAskedFor = lineOf(name).some((member) => /^[^$]/.test(family[member]?.args?.TRANSFORMER_ENGINE ?? ''));
  if (release) return as === 'transformer-engine' && !isAskedFor ? null : RELEASED;
  // An upstream-* flavor leaves its own sources' patches to its child.
  const isUnpatched = name.startsWith('upstream-') && family[name]?.sources?.includes(source);
  return { commit, revision: 'pin', patches: isUnpatched ? [] : patches.toSorted() };
}

function checkedOut(source: string, revision: 'pin' | 'tip', ...patches: string[]): Held {
  const args = ['-C', `${work}/upstreams/${source}`, 'rev-parse', revision === 'tip' ? 'HEAD' : 'HEAD^'];
  return {
    commit: execFileSync('git', args, { encoding: 'utf8' }).trim(),
    revision,
    patches: patches.map(moduleAddedBy),
  };
}

async function runIn(ref: string, arch: string, network: 'none' | 'host', ...command: string[]): Promise<string> {
  await imgbuild('load', ref, '--arch', arch, '--as', probed);
  const flags = ['--rm', '--pull=never', `--network=${network}`, `--platform=linux/${arch}`];
  const output = await capture('docker', ['run', ...flags, probed, ...command]);
  await capture('docker', ['rmi', probed]);
  return output;
}

const published = (name: string) => `oci:.imgbuild/store/final:${name}`;

/** `changes` are the sources that should not be as shipped. */
async function probe(
  name: string,
  arch: string,
  changes: Record<string, Held> = {},
  ref = published(name),
): Promise<void> {
  const used = upstreams.filter((upstream) => sourcesOf(name).includes(upstream.name));
  const found = await runIn(
    ref,
    arch,
    'none',
    'python',
    '-c',
    readFileSync(`${HERE}/probe.py`, 'utf8'),
    JSON.stringify(used),
  );
  const shipped = Object.fromEntries(used.map((upstream) => [upstream.name, asShipped(name, upstream)]));
  assert.deepEqual(JSON.parse(found), { machine: MACHINES[arch], sources: { ...shipped, ...changes } });
}

// One date for every command, so that midnight cannot refresh the finals halfway.
const today = ['--date', new Date().toISOString().slice(0, 10)];

interface Image {
  flavor: string;
  arch: string;
  stage: string;
  status: string;
  ref: string;
}
interface Route {
  archs: readonly string[];
  settings?: NodeJS.ProcessEnv;
  flags?: readonly string[];
  /** Whether jaxlib or Transformer Engine is compiled. */
  isSlow?: boolean;
}

/** Also checks that jax is said to be slow under emulation only when it is. */
async function build(
  flavors: readonly string[],
  { archs, settings, flags = [], isSlow = false }: Route,
): Promise<Image[]> {
  let progress = '';
  const watched = imgbuildIn(project, { ...SETTINGS, ...settings }, (text) => (progress += text));
  const base = settings?.JAX_CPU_BASE ? [] : ['--cuda-image', standInImage('cuda')];
  const reply = await watched('flavor', ...flavors, '--arch', archs.join(','), ...base, ...flags, ...today, '--json');
  const isEmulated = archs.some((arch) => MACHINES[arch] !== machine());
  assert.equal(/\bjax compiles .* under emulation/.test(progress), isSlow && isEmulated, 'the emulation warning');
  return (JSON.parse(reply) as { images: Image[] }).images;
}

/** Gives the flavors that had an image built. */
async function buildFamily(): Promise<string[]> {
  const images = await build(process.env.FLAVORS ? names : ['--all'], { archs });
  return [...new Set(images.filter(({ status }) => status === 'built').map(({ flavor }) => flavor))].sort();
}

// A stand-in cannot train, so the other suites are left to `make jax`.
async function verify(name: string, archs: readonly string[]): Promise<void> {
  console.log(await imgbuild('verify', name, '--suite', 'smoke', '--arch', archs.join(',')));
}

// --cuda-image is an override, and the family declares both architectures.
const publish = (...args: string[]) => imgbuild('publish', ...args, '--allow-overrides', '--allow-partial', ...today);

/** A user's own flavor asks for a git dependency, and its pin is not among that flavor's sources. */
async function refuseUnpinned(): Promise<void> {
  const { url } = parse(readFileSync(`${project}/manifest.yaml`, 'utf8')).fiddle;
  const script = 'echo "$0" >/opt/requirements.d/own.in; ! finalize 2>&1';
  const output = await runIn(
    'oci:.imgbuild/store/mealkit:jax',
    archs[0]!,
    'host',
    'sh',
    '-c',
    script,
    `fiddle @ git+${url}`,
  );
  assert.match(output, /the git dependency fiddle .* has no pin/);
}

async function failSmoke(): Promise<void> {
  const script = 'echo "$0" >>"$(python -c "import jax; print(jax.__file__)")"; ! smoke-test jax 2>&1';
  assert.match(await runIn(published('jax'), archs[0]!, 'none', 'sh', '-c', script, 'grad = jit'), /AssertionError: 8/);
}

async function bumpT5x(): Promise<void> {
  console.log(await imgbuild('bump', 't5x'));
  assert.deepEqual(await buildFamily(), ['t5x', 'upstream-t5x']);
  await publish('t5x', '--revision', '2');
  const { patches } = upstreams.find(({ name }) => name === 't5x')!;
  for (const arch of archs)
    await probe('t5x', arch, { t5x: { ...checkedOut('t5x', 'tip')!, patches: patches.toSorted() } });
}

// t5x must not ask for the Transformer Engine that a CPU image lacks, nor triton for CUDA's tools.
const DIFFERENT_ON_CPU = names.filter((name) => ['t5x', 'triton'].includes(name) && archsOf(name).includes(archs[0]!));

async function tryChildrenOnCpu(): Promise<void> {
  const first = archs.slice(0, 1);
  await build(DIFFERENT_ON_CPU, { archs: first, settings: ON_CPU });
  for (const name of DIFFERENT_ON_CPU) await verify(name, first);
}

/** Builds jax by one route, runs its smoke suite, and looks into it. */
async function tryJax(route: Route, changes: Record<string, Held>): Promise<void> {
  const finals = (await build(['jax'], route)).filter(({ flavor, stage }) => flavor === 'jax' && stage === 'final');
  assert.equal(finals.length, route.archs.length);
  await verify('jax', route.archs);
  for (const { arch, ref } of finals) await probe('jax', arch, changes, ref);
}

async function tryOtherRoutes(): Promise<void> {
  const first = archs.slice(0, 1);
  await step('Add Transformer Engine to the released JAX', () =>
    tryJax(
      { archs: first, settings: { JAX_TRANSFORMER_ENGINE: '1' }, isSlow: true },
      { 'transformer-engine': checkedOut('transformer-engine', 'pin') },
    ),
  );
  await step('Compile after a patch and an override', () =>
    tryJax(
      { archs, isSlow: true, flags: [`--patches=xla=${SPARE_PATCH}`, '--source-overrides=transformer-engine=#main'] },
      {
        jax: checkedOut('jax', 'pin'),
        xla: checkedOut('xla', 'pin', SPARE_PATCH),
        'transformer-engine': checkedOut('transformer-engine', 'tip'),
      },
    ),
  );
  await step('Build for a CPU, and publish that as no override', async () => {
    // Those of the other architecture are from the CUDA builds.
    rmSync(`${project}/.imgbuild/records`, { recursive: true });
    await tryJax({ archs: first, settings: ON_CPU }, {});
    await verify('base', first);
    await imgbuildIn(project, { ...SETTINGS, ...ON_CPU })(
      'publish',
      'jax',
      '--revision',
      '2',
      '--allow-partial',
      ...today,
    );
  });
  await step('Compile for a CPU after a bump', async () => {
    console.log(await imgbuild('bump', 'jax', 'transformer-engine'));
    await tryJax(
      { archs: first, settings: ON_CPU, isSlow: true },
      { jax: checkedOut('jax', 'tip'), xla: checkedOut('xla', 'pin') },
    );
  });
}

copyFamily(project);
const upstreams = await step('Make the stand-ins', async () => {
  const served = await serveUpstreams(`${work}/upstreams`, `${project}/manifest.yaml`, `${context}/releases`);
  await makeImages();
  return served;
});
await step('Build', async () => assert.deepEqual(await buildFamily(), [...new Set(names.flatMap(lineOf))].sort()));
await step('Verify', async () => {
  for (const name of names) await verify(name, archsOf(name));
});
await step('Publish', async () => console.log(await publish(...names)));
await step('Look into the published images', async () => {
  for (const name of names) for (const arch of archsOf(name)) await probe(name, arch);
});
if (names.includes('t5x')) await step('Bump one upstream', bumpT5x);
if (DIFFERENT_ON_CPU.length > 0) await step('Build the flavors that differ on a CPU', tryChildrenOnCpu);
if (names.includes('jax')) {
  await step('Refuse a git dependency with no pin', refuseUnpinned);
  await step('Fail the smoke suite on a wrong result', failSmoke);
  await tryOtherRoutes();
}
console.log(`\nRehearsed ${names.join(', ')} for ${archs.join(' and ')}.`);
