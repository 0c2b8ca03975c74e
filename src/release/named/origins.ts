import { warningAbout } from '../../base/events.js';
import { hashContent, isDigest, type Digest } from '../../base/names/digest.js';
import { toArch } from '../../base/names/platform.js';
import { Label, pinsIn } from '../../catalog/labels.js';
import type { NamedFlavor, NamedPin, NamedRelease } from '../../catalog/named-releases/record.js';
import { StagingTag } from '../../catalog/staged-images.js';
import { lineage } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { OCI_PREFIX } from '../../config/tags/labels.js';
import { MAX_JSON_BYTES, readArtifactJson } from '../../oci/artifact.js';
import { readBlob } from '../../oci/content.js';
import { imageLabels, readImageTree, type PlatformImage } from '../../oci/image.js';
import { isObject } from '../../oci/parse-manifest.js';
import { readFrozen } from '../../run/pins/patches.js';
import type { Run } from '../../run/run.js';
import type { Refusal } from '../write/refusal.js';

export interface Origins extends Pick<NamedFlavor, 'pins' | 'bases' | 'commit'> {
  readonly refusals: readonly Refusal[];
}

/** What staging knows of the builds of an image and of all that it is made from. */
interface Trail {
  readonly roots: Record<string, string>;
  readonly images: Record<string, Digest>;
  /** The released version of each source that is at one. */
  readonly versions: Map<string, string>;
  readonly patches: Map<Digest, () => Promise<Buffer>>;
  readonly seen: Set<Digest>;
  hasGaps: boolean;
}

/** What a hotfix needs to know of these images, gathered while staging still has it. */
export async function readOrigins(
  run: Run,
  flavor: Flavor,
  images: readonly PlatformImage[],
  earlier: readonly NamedRelease[],
): Promise<Origins> {
  const trail: Trail = {
    roots: {},
    images: {},
    versions: new Map(),
    patches: new Map(),
    seen: new Set(),
    hasGaps: false,
  };
  for (const image of images) await follow(run, image, trail);
  if (trail.hasGaps) {
    const message =
      'staging no longer has all of its builds, so the release keeps its pins and its base image, but maybe not the other images that it read';
    run.context.emit(warningAbout(flavor.name, message));
  }
  const labels = images.map(imageLabels);
  const commit = labels.map((each) => each[`${OCI_PREFIX}revision`]).find(Boolean);
  const pins: Record<string, NamedPin> = {};
  const refusals: Refusal[] = [];
  for (const [source, pin] of new Map(labels.flatMap((each) => Object.entries(pinsIn(each))))) {
    const patches: NamedPin['patches'] = [];
    for (const { name, digest } of pin.patches ?? []) {
      const content = await (trail.patches.get(digest)?.() ?? findPatchElsewhere(run, source, digest, earlier));
      if (content) patches.push({ name, digest, content: content.toString('base64') });
      else {
        refusals.push({
          code: 'patch-lost',
          message: `it was built with the patch ${name} of ${source}, which neither staging nor this checkout has`,
          hint: `Run the command in a checkout that has that patch${commit ? `, such as the commit ${commit}` : ''}.`,
        });
      }
    }
    pins[source] = {
      url: pin.url,
      commit: pin.commit,
      version: pin.version,
      release: trail.versions.get(source),
      patches,
    };
  }
  return { pins, bases: { roots: trail.roots, images: trail.images }, commit, refusals };
}

async function follow(run: Run, image: PlatformImage, trail: Trail): Promise<void> {
  const labels = imageLabels(image);
  const { [Label.flavor]: name = '', [Label.stage]: stage = '', [Label.fingerprint]: fingerprint } = labels;
  if (!isDigest(fingerprint) || trail.seen.has(fingerprint)) return;
  trail.seen.add(fingerprint);
  const arch = toArch(image.platform);
  const flavor = run.project.flavors.get(name);
  const root = (flavor && lineage(flavor)[0]?.name) ?? name;
  const base = labels[Label.rootImage] ?? labels[Label.base];
  if (base) trail.roots[(trail.roots[root] ?? base) === base ? root : `${root} ${arch}`] = base;

  const tag = StagingTag.inputs({ flavor: name, stage, arch }, fingerprint);
  const [stored] = await run.staging.askEach(async (store) => {
    const manifest = await store.getManifest(tag);
    return manifest && { store, manifest };
  });
  const inputs = stored && (await readArtifactJson(stored.store, stored.manifest))?.inputs;
  trail.hasGaps ||= !isObject(inputs);
  if (!stored || !isObject(inputs)) return;
  for (const layer of stored.manifest.body.layers?.slice(1) ?? [])
    trail.patches.set(layer.digest, () => readBlob(stored.store, layer, MAX_JSON_BYTES));
  for (const [key, value] of Object.entries(inputs)) {
    const [kind = '', subject = ''] = key.split(' ');
    if (typeof value !== 'string') continue;
    if (kind === 'release') trail.versions.set(subject, value);
    if (!isDigest(value)) continue;
    if (kind === 'image') trail.images[subject] = value;
    if (!['mealkit', 'parent', 'sibling'].includes(kind)) continue;
    const [tree] = await run.staging.askEach(
      async (store) => (await store.resolve(value)) && readImageTree(store, value),
    );
    trail.hasGaps ||= !tree;
    for (const below of tree?.images ?? []) await follow(run, below, trail);
  }
}

/** For a build that staging has dropped, or that an earlier version of imgbuild made. */
async function findPatchElsewhere(
  { project }: Run,
  source: string,
  digest: Digest,
  earlier: readonly NamedRelease[],
): Promise<Buffer | undefined> {
  const kept = earlier
    .flatMap(({ flavors }) => flavors.flatMap(({ pins }) => pins[source]?.patches ?? []))
    .find((patch) => patch.digest === digest);
  if (kept) return Buffer.from(kept.content, 'base64');
  const patches = [...project.manifest.sources.values()].flatMap((each) => (each.name === source ? each.patches : []));
  return (await Promise.all(patches.map(readFrozen))).find((content) => content && hashContent(content) === digest);
}
