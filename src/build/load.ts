import { connectEngine, type Engine } from '../adapters/docker/engine.js';
import { loadImage, LOCAL_HOST } from '../adapters/docker/load.js';
import { describeError, failure, ImgbuildError, usageError } from '../base/errors.js';
import { archSlug, hostArch, parseArchFlag } from '../base/names/platform.js';
import { formatReference, parseReference, tagOrDigest } from '../base/names/reference.js';
import type { Product } from '../catalog/staged-images.js';
import { requireManifest } from '../oci/content.js';
import { findImage, listPlatforms } from '../oci/image.js';
import type { Access } from '../run/access.js';
import { findRecordedImage } from '../run/last-build.js';
import type { BuildOutcome } from './execution.js';

export interface LoadOptions {
  /** A reference, or the name of a flavor that was built here. */
  readonly image: string;
  /** Default: this machine's. */
  readonly arch?: string;
  /** Its name in the engine. Default: `imgbuild.local/<repository>:<tag>-<arch>`. */
  readonly as?: string;
}

export async function loadNamed(access: Access, options: LoadOptions): Promise<{ loaded: string }> {
  const found = await findRecordedImage(access, options.image, options.arch);
  if (!found) return loadReference(access, options);
  const { record, home } = found;
  access.context.emit({ type: 'notice', message: `loading the last build of the flavor ${record.flavor}` });
  return loadReference(
    { ...access, cwd: home },
    { image: record.ref, arch: record.arch, as: options.as ?? nameInEngine(record) },
  );
}

function nameInEngine({ flavor, stage, arch }: Product): string {
  return `${LOCAL_HOST}/${flavor}:${stage}-${archSlug(arch)}`;
}

async function loadReference({ cwd, registries, context }: Access, options: LoadOptions): Promise<{ loaded: string }> {
  const reference = parseReference(options.image, cwd);
  const arch = options.arch === undefined ? hostArch() : parseArchFlag(options.arch);
  const repository = reference.repository.path
    .replace(/.*[/\\]/, '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-');
  const loaded = options.as ?? `${LOCAL_HOST}/${repository}:${reference.tag ?? 'latest'}-${archSlug(arch)}`;
  const name = parseReference(loaded);
  if (name.digest ?? name.repository.kind === 'layout')
    throw usageError('invalid-option', '--as takes a name and a tag');
  const store = registries.open(reference.repository);
  const root = await requireManifest(store, tagOrDigest(reference));
  const image = await findImage(store, root, arch);
  if (!image) {
    const hint = `Choose --arch from: ${(await listPlatforms(store, root)).join(', ')}.`;
    throw failure('platform-missing', `${formatReference(reference, cwd)} has no image for ${arch}`, { hint });
  }
  const as = { ...name, tag: name.tag ?? 'latest' };
  await loadImage(await connectEngine(context), { image, as, label: loaded }, context);
  return { loaded };
}

/** Loads the last stage that was asked of each named flavor. */
export async function loadOutcomes({ context }: Access, outcomes: readonly BuildOutcome[]): Promise<BuildOutcome[]> {
  const builtOn = new Set(outcomes.map(({ job }) => job.stage && job.mealkit));
  const results: BuildOutcome[] = [];
  let engine: Promise<Engine> | undefined;
  for (const outcome of outcomes) {
    const { job, stored } = outcome;
    if (!job.named || builtOn.has(job) || !stored?.image) {
      results.push(outcome);
      continue;
    }
    const loaded = nameInEngine(job.product);
    try {
      const request = { image: stored.image, as: parseReference(loaded), label: job.name };
      await loadImage(await (engine ??= connectEngine(context)), request, context);
      context.emit({ type: 'task-end', task: job.name, outcome: 'done', message: `loaded as ${loaded}` });
      results.push({ ...outcome, loaded });
    } catch (error) {
      if (!(error instanceof ImgbuildError)) throw error;
      context.emit({ type: 'task-end', task: job.name, outcome: 'failed', message: describeError(error) });
      results.push({ ...outcome, status: 'failed', reason: `built, but not loaded: ${describeError(error)}` });
    }
  }
  return results;
}
