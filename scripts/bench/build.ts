import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import type { RunOptions } from '../../test/support/cli.js';
import { familyFiles, JAX_SHAPE, pushBase, repositoriesAt } from '../../test/support/family.js';
import { noise } from '../../test/support/images.js';
import type { Folder } from '../../test/support/project.js';
import { startRegistry } from '../../test/support/registry.js';
import { imagesOf, type Image } from './family.js';
import { listed, timeRatio, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { compete, imgbuildCommand, measure, persist, type Measured } from './measure.js';
import { read, readManifest } from './registry.js';
import { BAKE, startRunner } from './runner.js';

const IMAGES = imagesOf(JAX_SHAPE);
const PAYLOAD_BYTES = 2_000_000;
const LEAF = 'equinox';

type Case = 'cold' | 'unchanged' | 'leaf';

interface Scene {
  host: string;
  base: string;
  project: Folder;
}

/** Gives its time, having checked its result. */
type Builder = (scene: Scene, title: Case, options: RunOptions) => Promise<Measured>;

export const buildJob: Job = async (rounds = 1) => {
  const { cold, unchanged, leaf } = await compete(rounds, {
    imgbuild: () => threeNights(imgbuild),
    bake: () => threeNights(bake),
  });
  const unit = 'times as fast';
  return [
    { title: 'Build, nothing changed', basis: listed(unchanged), value: 1 / timeRatio(unchanged), unit, atLeast: 15 },
    { title: 'Build, one leaf changed', basis: listed(leaf), value: 1 / timeRatio(leaf), unit, atLeast: 4 },
    { title: 'Build, cold', basis: listed(cold), value: timeRatio(cold), unit: 'times as long', atMost: 1.25 },
  ];
};

async function threeNights(builder: Builder): Promise<Record<Case, Measured>> {
  const { host } = hold(await startRegistry());
  const base = await pushBase(host);
  const night = async (title: Case) => {
    // A new runner: an empty engine and a fresh checkout.
    const project = heldFolder(familyFiles(JAX_SHAPE, base, { repositories: repositoriesAt(host) }));
    for (const flavor of Object.keys(JAX_SHAPE)) {
      const seed = title === 'leaf' && flavor === LEAF ? 'edited' : flavor;
      project.write({ [`dockerfiles/${flavor}.txt`]: noise(PAYLOAD_BYTES, seed) });
    }
    const engine = await startRunner();
    const sample = await builder({ host, base, project }, title, { cwd: project.path, env: engine.env });
    await engine.stop();
    return sample;
  };
  return { cold: await night('cold'), unchanged: await night('unchanged'), leaf: await night('leaf') };
}

const imgbuild: Builder = async ({ project }, title, options) => {
  const sample = await measure(imgbuildCommand('flavor', '--all', '--json'), options);
  const { images } = JSON.parse(sample.stdout);
  for (const image of IMAGES) {
    const { status, ref } = images.find(
      ({ flavor, stage, arch }: Image) => `${flavor}-${stage}-${arch}` === image.name,
    );
    const isStale = title === 'cold' || (title === 'leaf' && image.flavor === LEAF);
    assert.equal(status, isStale ? 'built' : 'reused', image.name);
    const [repository, digest] = ref.split('@');
    await checkImage(repository, digest, image, project);
  }
  return sample;
};

const bake: Builder = async (scene, title, options) => {
  const bakeWith = (cache: 'cache-from' | 'cache-to' | undefined) => {
    const target = Object.fromEntries(IMAGES.map((image) => [image.name, bakeTarget(image, scene, title, cache)]));
    const group = { default: { targets: Object.keys(target) } };
    scene.project.write({ 'docker-bake.json': JSON.stringify({ group, target }) });
    return measure(BAKE, options);
  };
  const sample = await bakeWith(title === 'cold' ? undefined : 'cache-from');
  // Off the clock, since imgbuild writes no layer cache here either.
  if (title === 'cold') await persist(() => bakeWith('cache-to'));
  for (const image of IMAGES) await checkImage(`${scene.host}/baked`, `${image.name}-${title}`, image, scene.project);
  return sample;
};

function bakeTarget(image: Image, { host, base }: Scene, title: Case, cache: string | undefined): object {
  const { name, flavor, stage, arch, below } = image;
  const parent = below?.flavor === flavor ? below.below : below;
  const location = `type=registry,ref=${host}/cache:${name}`;
  return {
    context: 'dockerfiles',
    dockerfile: JAX_SHAPE[flavor]!.perArch ? `${flavor}.${arch}.Dockerfile` : `${flavor}.Dockerfile`,
    platforms: [`linux/${arch}`],
    network: 'host',
    args: { BASE_IMAGE: parent ? 'parent' : base },
    ...(parent && { target: stage, contexts: { parent: `target:${parent.name}` } }),
    ...(cache && { [cache]: [cache === 'cache-to' ? `${location},mode=max` : location] }),
    output: [`type=image,name=${host}/baked:${name}-${title},push=true,unpack=false`],
  };
}

/** The top layer of every image holds its flavor's payload. */
async function checkImage(repository: string, root: string, image: Image, project: Folder): Promise<void> {
  const { manifests } = await readManifest(repository, root);
  const entry = manifests.find(({ platform }: any) => platform.architecture === image.arch);
  const { layers } = await readManifest(repository, entry.digest);
  const top = gunzipSync(await (await read(repository, `blobs/${layers.at(-1).digest}`)).arrayBuffer());
  const payload = readFileSync(project.file(`dockerfiles/${image.flavor}.txt`));
  assert.ok(top.includes(payload), `${image.name} in ${repository} lacks its payload`);
}
