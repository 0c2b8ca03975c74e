import { usageError } from '../base/errors.js';
import { formatReference, parseReference } from '../base/names/reference.js';
import { parseDate, runTime, type RunTime } from '../base/time.js';
import type { Workspace } from '../run/workspace.js';
import type { Source } from '../config/sources/manifest.js';
import type { RunPin } from '../run/pins/resolve.js';
import type { Compression } from '../adapters/docker/build-request.js';
import { Contexts } from './fingerprint/contexts.js';
import { FileDigests } from './fingerprint/file-digests.js';
import { newRun, underLock, unlockBump, type Lock } from '../run/lock.js';
import { readCompression } from './compression.js';
import { namedFlavors, selectJobs, type Job } from './jobs.js';
import type { PlanOptions } from './options.js';
import { ExternalImages } from './external-images.js';
import { runPins } from './run-pins.js';

/** What is decided once and holds for every job. */
export interface BuildContext extends Workspace, RunTime, Pick<Lock, 'run' | 'cudaImage' | 'baseImages'> {
  readonly jobs: readonly Job[];
  readonly force: boolean;
  readonly compression: Compression;
  readonly lock?: Lock;
  readonly images: ExternalImages;
  readonly contexts: Contexts;
  readonly resolvePin: (source: Source) => Promise<RunPin>;
  /** Says each thing once. */
  readonly warn: (message: string) => void;
}

/** What a flow hands over in memory. */
export interface RunStart extends Pick<Lock, 'bump'> {
  /** In place of a lock file. */
  readonly earlier?: Lock;
}

export async function openBuildContext(given: Workspace, options: PlanOptions & RunStart): Promise<BuildContext> {
  const { workspace, lock = options.earlier } = await underLock(given, options.lock);
  const { project, context } = workspace;
  const overrides = imageOverrides(workspace, options);
  if (lock) checkAgainstLock(lock, overrides, options);
  const { cudaImage, baseImages } = lock ?? overrides;
  const warned = new Set<string>();
  const warn = (message: string): void => {
    if (!warned.has(message)) context.emit({ type: 'warning', message });
    warned.add(message);
  };
  const jobs = selectJobs(workspace, options, new Set(Object.keys(baseImages)));
  return {
    ...workspace,
    lock,
    cudaImage,
    baseImages,
    jobs,
    warn,
    ...(lock ? { date: lock.date, time: lock.time } : runTime(project.timezone, options.date)),
    run: lock?.run ?? newRun(),
    force: options.force === true,
    compression: readCompression(workspace),
    images: new ExternalImages(workspace, lock?.images),
    contexts: new Contexts(project.root, new FileDigests(context.signal)),
    resolvePin: await runPins(workspace, jobs, options, { lock, warn, moves: unlockBump(lock ?? options) }),
  };
}

type ImageOverrides = Pick<Lock, 'cudaImage' | 'baseImages'>;

function imageOverrides(workspace: Workspace, options: PlanOptions): ImageOverrides {
  // A workflow passes its inputs on even when they are empty.
  const normal = (text = ''): string | undefined => {
    if (['', 'latest'].includes(text.trim())) return undefined;
    return text.trim() === 'scratch'
      ? 'scratch'
      : formatReference(parseReference(text, workspace.cwd), workspace.project.home);
  };
  const [cudaImage, baseImage] = [normal(options.cudaImage), normal(options.baseImage)];
  if (baseImage === undefined) return { cudaImage, baseImages: {} };
  const [flavor, ...others] = namedFlavors(workspace, options);
  if (!flavor || others.length > 0) {
    throw usageError('invalid-option', "--base-image replaces one flavor's parent", {
      hint: 'Name exactly one flavor.',
    });
  }
  if (cudaImage !== undefined) {
    throw usageError('invalid-option', 'with --base-image no root flavor is built, so --cuda-image would do nothing', {
      hint: 'Give one of them.',
    });
  }
  return { baseImages: { [flavor.name]: baseImage } };
}

function checkAgainstLock(lock: Lock, { cudaImage, baseImages }: ImageOverrides, { date }: PlanOptions): void {
  const conflicts = {
    '--date': date !== undefined && parseDate(date) !== lock.date,
    '--cuda-image': cudaImage !== undefined && cudaImage !== lock.cudaImage,
    '--base-image': Object.entries(baseImages).some(([flavor, image]) => lock.baseImages[flavor] !== image),
  };
  const [flag] = Object.entries(conflicts).find(([, differs]) => differs) ?? [];
  if (flag)
    throw usageError('invalid-option', `${flag} contradicts the lock`, {
      hint: `Give it to "imgbuild plan --out" instead.`,
    });
}
