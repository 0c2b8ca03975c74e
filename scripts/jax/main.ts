// Builds, verifies, publishes and promotes base, jax and equinox from the bundled recipes, on real JAX from conda-forge.
// docs/jax-family.md says what that proves. Runs from the repository's root, and reads CUDA and OUT.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parse } from 'yaml';
import { capture, exitOnSignals, step } from '../family/programs.js';
import { copyFamily, imgbuildIn } from '../family/project.js';
import { serveSources } from './sources.js';
import { serveWheels } from './wheel-server.js';

const HERE = 'scripts/jax';
const FLAVORS = ['base', 'jax', 'equinox'];
const VERIFIED = 'equinox-latest-verified';

function refuse(reason: string): never {
  console.error(`${reason}\nusage: make jax [CUDA=1] [OUT=dir]`);
  process.exit(2);
}

const { CUDA = '', OUT = '' } = process.env;
if (!['', '0', '1'].includes(CUDA)) refuse(`CUDA is "${CUDA}", and must be 0 or 1.`);
if (existsSync(OUT) && (!statSync(OUT).isDirectory() || readdirSync(OUT).length > 0)) {
  refuse(`${OUT} is in use. OUT must name a new or empty folder.`);
}
const cuda = CUDA === '1';

const work = mkdtempSync(path.join(tmpdir(), 'imgbuild-jax-'));
const project = OUT ? path.resolve(OUT) : path.join(work, 'project');
const store = `oci:${project}/.imgbuild/store/final`;
// Named after this process, so that the user's own images are never replaced.
const loaded = `imgbuild-jax-${process.pid}`;

process.on('exit', (code) => {
  spawnSync('docker', ['rmi', loaded]);
  const failed = code === 1 && existsSync(project);
  if (failed) console.error(`make jax: the project and its logs are kept in ${project}`);
  if (OUT || !failed) rmSync(work, { recursive: true, force: true, maxRetries: 5 });
});
exitOnSignals();

const prepared = await step('Repack JAX', () => capture(`${HERE}/prepare.sh`, [cuda ? 'cuda' : 'cpu']));
const baseImage = `oci:${prepared}/image:latest`;
const jaxVersion = readdirSync(`${prepared}/wheels`)
  .find((wheel) => wheel.startsWith('jaxlib-'))
  ?.split('-')[1];
assert(jaxVersion, `${prepared}/wheels has no jaxlib`);

copyFamily(project);
await serveSources(`${prepared}/sources`, `${work}/sources`, `${project}/manifest.yaml`, jaxVersion);
const imgbuild = imgbuildIn(project, {
  JAX_PIP_INDEX: await serveWheels(`${prepared}/wheels`),
  JAX_CPU_BASE: cuda ? undefined : baseImage,
});
const show = async (...args: string[]): Promise<void> => console.log(await imgbuild(...args));

// One date for every command, so that midnight cannot come between them.
const today = ['--date', new Date().toISOString().slice(0, 10)];
// The family declares both architectures, and --cuda-image is an override.
const partial = ['--allow-partial', ...today];
const overrides = cuda ? { build: ['--cuda-image', baseImage], publish: ['--allow-overrides'] } : undefined;

/** As a user would: from the store, by its tag, and with nothing mounted. */
async function useVerifiedImage(): Promise<void> {
  await show('load', `${store}:${VERIFIED}`, '--arch', 'amd64', '--as', loaded);
  const run = (...command: string[]): Promise<string> =>
    capture('docker', ['run', '--rm', '--pull=never', '--network=none', loaded, ...command]);

  const metrics = JSON.parse(await run('train-equinox')) as { initial_loss: number; final_loss: number };
  const bound: number = parse(readFileSync('flavors/equinox.yaml', 'utf8')).tests.train.metrics.final_loss.max;
  console.log(`The loss went from ${metrics.initial_loss.toPrecision(3)} to ${metrics.final_loss.toPrecision(3)}.`);
  assert(metrics.initial_loss > bound && metrics.final_loss <= bound, `the loss did not fall below ${bound}`);
  if (cuda) console.log(await run('python', '-c', readFileSync(`${HERE}/cuda-probe.py`, 'utf8')));
}

await step('Build', () => show('flavor', ...FLAVORS, '--arch', 'amd64', ...(overrides?.build ?? []), ...today));
await step('Verify', async () => {
  for (const name of FLAVORS) await show('verify', name, '--arch', 'amd64');
});
await step('Publish', () => show('publish', ...FLAVORS, ...(overrides?.publish ?? []), ...partial));
await step('Promote', async () => {
  for (const name of FLAVORS) await show('promote', name, ...partial);
});
await step(`Train a model in ${VERIFIED}, with no network`, useVerifiedImage);

console.log(`\nReleased ${FLAVORS.join(', ')} on JAX ${jaxVersion}, ${cuda ? 'with CUDA' : 'for the CPU'}.`);
if (OUT) console.log(`To use it: imgbuild load ${store}:${VERIFIED} --as equinox`);
