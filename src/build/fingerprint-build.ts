import { unique } from '../base/collections.js';
import { failure, ImgbuildError } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatRepository } from '../base/names/reference.js';
import type { Exposure } from '../catalog/exposures.js';
import { Label } from '../catalog/labels.js';
import { StagingTag } from '../catalog/staged-images.js';
import { storedBlobs } from '../oci/content.js';
import { findImage, imageLabels, type PlatformImage } from '../oci/image.js';
import type { Manifest } from '../oci/manifest.js';
import type { Store } from '../oci/store.js';
import { listArgOverrides } from './arg-overrides.js';
import { LOCAL_BASE } from './build-args.js';
import type { BuildContext } from './build-context.js';
import { otherImages, resolveBaseImage, type BuildSpec } from './build-spec.js';
import { editDockerfile } from './dockerfile-edits.js';
import { findContext } from './dockerfile/chains.js';
import type { Dependencies } from './dockerfile/dependencies.js';
import { findOwnLabels } from './dockerfile/own-labels.js';
import { holdsOldSecret, listExposures } from './exposures.js';
import type { ResolvedImage } from './external-images.js';
import { hashInputs, type Inputs } from './fingerprint/inputs.js';
import { collectInputs, type Resolved } from './inputs.js';
import type { Job } from './jobs.js';
import { DEFAULT_LABELS } from './labels.js';

/** What staging holds for a job. */
export interface Stored {
  readonly store: Store;
  readonly root: Manifest;
  /** Absent for an artifact. */
  readonly image?: PlatformImage;
}

export interface FingerprintedBuild extends Resolved {
  readonly inputs: Inputs;
  readonly fingerprint: Digest;
  /** These three take in what it is built on. */
  readonly overrides: readonly string[];
  readonly reads: Readonly<Record<string, string>>;
  readonly rootImage?: ResolvedImage;
  /** Where a build of it would hold a secret, also in what it is built on. */
  readonly exposures: readonly Exposure[];
  /** The image whose layers come first in it. Absent for scratch. */
  readonly startsFrom?: ResolvedImage | 'unknown';
  /** The text that the builder gets in place of the user's Dockerfile. */
  readonly builderDockerfile?: string;
}

export interface Settled {
  readonly fingerprinted: FingerprintedBuild;
  readonly stored: Stored;
}

/** Works out the job's fingerprint. What it is built on must be among the `settled`. */
export async function fingerprintBuild(
  job: Job,
  spec: BuildSpec,
  settled: ReadonlyMap<Job, Settled>,
  run: BuildContext,
): Promise<FingerprintedBuild> {
  const builtImage = (other: Job | undefined): ResolvedImage | undefined => {
    const { store, image } = (other && settled.get(other)?.stored) ?? {};
    // The index around it holds provenance, which differs from build to build.
    return (
      store &&
      image && {
        store,
        image,
        digest: image.manifest.descriptor.digest,
        name: formatRepository(store.repository),
        madeBy: other,
      }
    );
  };
  const base = (await resolveBaseImage(job, spec, run)) ?? builtImage(job.parent);
  const mealkit = builtImage(job.mealkit);
  const resolveOthers = async (read: Dependencies): Promise<Map<string, ResolvedImage>> => {
    const images = await otherImages(job, spec, read, run);
    for (const [name, other] of [...spec.baseNames.map((name) => [name, job.parent] as const), ...job.siblings]) {
      const image = builtImage(other);
      if (image && read.paths.has(name)) images.set(name, image);
    }
    return images;
  };
  let dependencies = spec.dependencies();
  let others = await resolveOthers(dependencies);
  const used = [dependencies.paths.has(LOCAL_BASE) ? base : undefined, mealkit, ...others.values()];
  const triggers = used.flatMap(listTriggers);
  checkSiblingsAreBuilt(job, dependencies, triggers);
  if (triggers.length > 0) {
    dependencies = spec.dependencies(triggers);
    others = await resolveOthers(dependencies);
  }

  const prerequisite = job.mealkit ?? job.parent;
  const below = prerequisite && settled.get(prerequisite)?.fingerprinted;
  const siblings = [...job.siblings.values()].flatMap((sibling) => settled.get(sibling)?.fingerprinted ?? []);
  const chain = dependencies.findChain(job.target);
  const isOnMealkit = job.mealkit !== undefined && chain.stages.includes(job.mealkit.target);
  const outsideImage = chain.base === LOCAL_BASE ? base : chain.base === undefined ? 'unknown' : others.get(chain.base);
  const startsFrom = isOnMealkit ? below?.startsFrom : outsideImage;
  const mealkitBase = job.mealkit && below?.startsFrom;
  const edits = editDockerfile(
    job,
    dependencies,
    mealkitBase === 'unknown' ? undefined : (mealkitBase?.image?.config.config?.Env ?? []),
  );
  const open = job.stage ? DEFAULT_LABELS.filter((key) => !Object.hasOwn(job.flavor.labels, key)) : [];
  const ownLabels = findOwnLabels(
    open,
    chain.stages,
    startsFrom === 'unknown' ? [] : listTriggers(startsFrom),
    dependencies.scope,
  );

  const resolved = { job, spec, dependencies, base, mealkit, others, edits, ownLabels };
  const { inputs, reads } = await collectInputs(resolved, run, run.contexts);
  return {
    ...resolved,
    inputs,
    fingerprint: hashInputs(inputs),
    overrides: unique([
      ...[below, ...siblings].flatMap((each) => each?.overrides ?? []),
      ...spec.overrides,
      ...listArgOverrides(job, inputs, run),
    ]),
    reads: { ...Object.fromEntries(siblings.flatMap(listSiblingReads)), ...below?.reads, ...reads },
    exposures: listExposures(resolved, startsFrom, run),
    rootImage: below ? below.rootImage : base,
    startsFrom,
    builderDockerfile: edits.text,
  };
}

/** A record has room for one base image, so a sibling's is compared between architectures as a file would be. */
function listSiblingReads({ reads, rootImage }: FingerprintedBuild): [string, string][] {
  return Object.entries({ ...reads, ...(rootImage && { [`the image ${rootImage.name}`]: rootImage.digest }) });
}

/** The order of the builds is settled before any image is read. The builder would look for a missed sibling on Docker Hub. */
function checkSiblingsAreBuilt({ flavor, siblings }: Job, { paths }: Dependencies, triggers: readonly string[]): void {
  const others = Object.keys(flavor.siblings).filter((name) => !siblings.has(name));
  const fired = triggers.flatMap((trigger) =>
    [...trigger.matchAll(/\bfrom=["']?([^\s,"']+)/gi)].map(([, name]) => name),
  );
  const missed = [...paths.keys(), ...fired].map((name) => findContext(others, name)).find(Boolean);
  if (missed === undefined) return;
  throw failure('image-unresolved', `only an ONBUILD line or a computed name reads the sibling "${missed}"`, {
    hint: `Name it in a stage that this image needs, as in "RUN --mount=from=${missed},target=/mnt true".`,
    location: flavor.locate('contexts', missed),
  });
}

function listTriggers(image: ResolvedImage | undefined): readonly string[] {
  return image?.image?.config.config?.OnBuild ?? [];
}

export async function findStored(fingerprinted: FingerprintedBuild, run: BuildContext): Promise<Stored | undefined> {
  const tag = StagingTag.built(fingerprinted.job.product, fingerprinted.fingerprint);
  const found = await run.staging.askEach((store) => readStored(store, tag, fingerprinted));
  const reusable = found.find((stored) => !holdsOldSecret(stored, fingerprinted, run));
  if (!reusable && found.length > 0) run.holdingSecrets.add(fingerprinted.fingerprint);
  return reusable;
}

/** Undefined unless it is there, whole, and says that it has this fingerprint. */
export async function readStored(
  store: Store,
  tagOrDigest: string,
  { job, fingerprint }: FingerprintedBuild,
): Promise<Stored | undefined> {
  const root = await store.getManifest(tagOrDigest);
  if (!root) return undefined;
  const image = await (job.stage && findImage(store, root, job.arch))?.catch((error: unknown) => {
    if (error instanceof ImgbuildError && ['manifest-missing', 'blob-missing'].includes(error.code)) return undefined;
    throw error;
  });
  const labels = job.stage ? image && imageLabels(image) : root.body.annotations;
  if (labels?.[Label.fingerprint] !== fingerprint) return undefined;
  // A registry keeps what its manifests name. Files on disk get deleted by hand.
  if (store.repository.kind === 'layout') {
    const present = await Promise.all(storedBlobs(image?.manifest ?? root).map((blob) => store.hasBlob(blob)));
    if (present.includes(false)) return undefined;
  }
  return { store, root, image };
}
