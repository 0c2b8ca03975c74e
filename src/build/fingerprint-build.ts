import { unique } from '../base/collections.js';
import { ImgbuildError } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatRepository } from '../base/names/reference.js';
import { askEachStaging } from '../catalog/staging.js';
import { storedBlobs } from '../oci/content.js';
import { findImage, labelsOf, type PlatformImage } from '../oci/image.js';
import type { Manifest } from '../oci/manifest.js';
import type { Store } from '../oci/store.js';
import { fingerprintOf, type Inputs } from './fingerprint/inputs.js';
import { Label } from '../catalog/labels.js';
import { StagingTag } from '../catalog/staged-images.js';
import { LOCAL_BASE } from './build-args.js';
import { otherImages, type Ingredients } from './build-spec.js';
import { inputsOf, type Resolved } from './inputs.js';
import { prerequisiteOf, type Job } from './jobs.js';
import type { Foundation } from './external-images.js';
import type { Run } from './build-context.js';

/** What staging holds for a job. */
export interface Stored {
  readonly store: Store;
  readonly root: Manifest;
  /** Absent for an artifact. */
  readonly image?: PlatformImage;
}

export interface Assessment extends Resolved {
  readonly inputs: Inputs;
  readonly fingerprint: Digest;
  /** These three take in what it is built on. */
  readonly overrides: readonly string[];
  readonly reads: Readonly<Record<string, string>>;
  readonly rootImage?: Foundation;
}

export interface Settled {
  readonly assessment: Assessment;
  readonly stored: Stored;
}

/** Works out the job's fingerprint. What it is built on must be among the `settled`. */
export async function assess(
  job: Job,
  ingredients: Ingredients,
  settled: ReadonlyMap<Job, Settled>,
  run: Run,
): Promise<Assessment> {
  const foundationOf = (other: Job | undefined): Foundation | undefined => {
    const { store, image } = (other && settled.get(other)?.stored) ?? {};
    // The index around it holds provenance, which differs from build to build.
    return (
      store &&
      image && { store, image, digest: image.manifest.descriptor.digest, name: formatRepository(store.repository) }
    );
  };
  const outside = ingredients.base === 'scratch' ? undefined : ingredients.base;
  const base = outside ? await run.images.resolve(outside, job.arch, true) : foundationOf(job.parent);
  const mealkit = foundationOf(job.mealkit);
  let reach = ingredients.reach();
  let others = await otherImages(job, reach, run);
  const startsFrom = [reach.paths.has(LOCAL_BASE) ? base : undefined, mealkit, ...others.values()];
  const triggers = startsFrom.flatMap((foundation) => foundation?.image?.config.config?.OnBuild ?? []);
  if (triggers.length > 0) {
    reach = ingredients.reach(triggers);
    others = await otherImages(job, reach, run);
  }
  const { name } = job.recipe.dockerfile;
  if (base && job.stage && !job.mealkit && !reach.paths.has(LOCAL_BASE)) {
    run.warn(`${name} never starts from BASE_IMAGE: begin it with "ARG BASE_IMAGE" and "FROM \${BASE_IMAGE}"`);
  }

  const resolved = { job, ingredients, reach, base, mealkit, others };
  const { inputs, reads } = await inputsOf(resolved, run, run.contexts);
  const prerequisite = prerequisiteOf(job);
  const below = prerequisite && settled.get(prerequisite)?.assessment;
  return {
    ...{ ...resolved, inputs, fingerprint: fingerprintOf(inputs) },
    overrides: unique([...(below?.overrides ?? []), ...ingredients.overrides]),
    reads: { ...below?.reads, ...reads },
    rootImage: below ? below.rootImage : base,
  };
}

export async function findStored(assessment: Assessment, run: Run): Promise<Stored | undefined> {
  const tag = StagingTag.built(assessment.job.product, assessment.fingerprint);
  return (await askEachStaging(run, (store) => readStored(store, tag, assessment)))[0];
}

/** Undefined unless it is there, whole, and says that it has this fingerprint. */
export async function readStored(
  store: Store,
  tagOrDigest: string,
  { job, fingerprint }: Assessment,
): Promise<Stored | undefined> {
  const root = await store.getManifest(tagOrDigest);
  if (!root) return undefined;
  const image = await (job.stage && findImage(store, root, job.arch))?.catch((error: unknown) => {
    if (error instanceof ImgbuildError && ['manifest-missing', 'blob-missing'].includes(error.code)) return undefined;
    throw error;
  });
  const labels = job.stage ? image && labelsOf(image) : root.body.annotations;
  if (labels?.[Label.fingerprint] !== fingerprint) return undefined;
  // A registry keeps what its manifests name. Files on disk get deleted by hand.
  if (store.repository.kind === 'layout') {
    const present = await Promise.all(storedBlobs(image?.manifest ?? root).map((blob) => store.hasBlob(blob)));
    if (present.includes(false)) return undefined;
  }
  return { store, root, image };
}
