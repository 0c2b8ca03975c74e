import type { Compression, Provenance } from '../adapters/docker/build-request.js';
import { usageError } from '../base/errors.js';
import type { MessageEvent } from '../base/events.js';
import { formatReference, parseReference } from '../base/names/reference.js';
import { parseDate } from '../base/time.js';
import { stopsOnMistake } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { ProjectSecrets } from '../config/project/secrets.js';
import type { Source } from '../config/sources/manifest.js';
import { newRun, unlockBump, type Lock } from '../run/lock.js';
import type { RunPin } from '../run/pins/resolve.js';
import type { Run } from '../run/run.js';
import { checkArgOverrides, parseArgOverrides, type ArgOverrides } from './arg-overrides.js';
import { readCompression } from './compression.js';
import { ExternalImages } from './external-images.js';
import { Contexts } from './fingerprint/contexts.js';
import { FileDigests } from './fingerprint/file-digests.js';
import { listSiblingRoots, namedFlavors, selectJobs, type Job } from './jobs.js';
import type { PlanOptions } from './options.js';
import { readProvenance } from './provenance.js';
import { readReleasedInputs, withReleasedFlavors, type ReleasedInputs } from './released-inputs.js';
import { runPins } from './run-pins.js';

/** What is decided once and holds for every job. */
export interface BuildContext extends Run, Pick<Lock, 'cudaImage' | 'baseImages' | 'keptRoots' | 'buildArgs'> {
  /** The name under which `cudaImage` was given. */
  readonly rootImageFlag: string;
  /** From `--from-release`. */
  readonly released?: ReleasedInputs;
  readonly id: Lock['run'];
  readonly jobs: readonly Job[];
  /** Whether a mistake in this flavor's settings stops the command, rather than failing that flavor alone. */
  readonly stopsOnMistake: (flavor: Flavor) => boolean;
  readonly force: boolean;
  readonly compression: Compression;
  readonly provenance?: Provenance;
  readonly images: ExternalImages;
  readonly contexts: Contexts;
  readonly secrets: ProjectSecrets;
  /** The fingerprints whose image in staging was passed over, because it holds a secret. */
  readonly holdingSecrets: Set<string>;
  readonly resolvePin: (source: Source) => Promise<RunPin>;
  /** Says each thing once. */
  readonly warn: (warning: string | MessageEvent) => void;
}

/** `bump` has the pins that the run has just moved. */
export async function openBuildContext(run: Run, given: PlanOptions & Pick<Lock, 'bump'>): Promise<BuildContext> {
  const { project, context, lock } = run;
  const options = await withReleasedFlavors(run, given);
  const released = await readReleasedInputs(run, options);
  const overrides = imageOverrides(run, options);
  const secrets = await ProjectSecrets.read(project, context.env);
  const givenArgs = parseArgOverrides(options.buildArg ?? [], run, secrets);
  if (lock) checkAgainstLock(lock, overrides, givenArgs, options);
  const { cudaImage, baseImages } = lock ?? overrides;
  const buildArgs = lock ? lock.buildArgs : Object.keys(givenArgs).length > 0 ? givenArgs : undefined;
  const warned = new Set<string>();
  const warn = (warning: string | MessageEvent): void => {
    const event: MessageEvent = typeof warning === 'string' ? { type: 'warning', message: warning } : warning;
    if (!warned.has(event.message)) context.emit(event);
    warned.add(event.message);
  };
  const jobs = selectJobs(run, options, new Set(Object.keys(baseImages)), buildArgs);
  // A runner may build only flavors that do not read one of the lock's args.
  if (!lock) checkArgOverrides(givenArgs, jobs);
  const named = namedFlavors(run, options);
  const keptRoots = lock
    ? lock.keptRoots
    : cudaImage === undefined
      ? undefined
      : listSiblingRoots(jobs, named, options.all);
  for (const name of keptRoots ?? [])
    context.emit({ type: 'notice', message: `${name} keeps its own base image, because only a sibling stands on it` });
  return {
    ...run,
    stopsOnMistake: (flavor) => stopsOnMistake(flavor, named),
    cudaImage,
    rootImageFlag: nameRootImageFlag(options),
    buildArgs,
    baseImages,
    keptRoots,
    released,
    jobs,
    warn,
    id: lock?.run ?? newRun(),
    force: options.force === true,
    compression: readCompression(run),
    provenance: readProvenance(run),
    holdingSecrets: new Set(),
    secrets,
    images: new ExternalImages(run, lock?.images),
    contexts: new Contexts(project.root, new FileDigests(context.signal)),
    resolvePin: await runPins(run, jobs, options, { lock, warn, released, moves: unlockBump(lock ?? options) }),
  };
}

type ImageOverrides = Pick<Lock, 'cudaImage' | 'baseImages'>;

function imageOverrides(run: Run, options: PlanOptions): ImageOverrides {
  // A workflow passes its inputs on even when they are empty.
  const normal = (text = ''): string | undefined => {
    if (['', 'latest'].includes(text.trim())) return undefined;
    return text.trim() === 'scratch' ? 'scratch' : formatReference(parseReference(text, run.cwd), run.project.home);
  };
  const [rootImage, olderName, baseImage] = [options.rootImage, options.cudaImage, options.baseImage].map(normal);
  const cudaImage = rootImage ?? olderName;
  if (olderName !== undefined && olderName !== cudaImage) {
    throw usageError('invalid-option', '--root-image and --cuda-image are one flag, and name different images', {
      hint: 'Give one of them.',
    });
  }
  if (baseImage === undefined) return { cudaImage, baseImages: {} };
  const [flavor, ...others] = namedFlavors(run, options);
  if (!flavor || others.length > 0) {
    throw usageError('invalid-option', "--base-image replaces one flavor's parent", {
      hint: 'Name exactly one flavor.',
    });
  }
  if (cudaImage !== undefined) {
    throw usageError(
      'invalid-option',
      `with --base-image no root flavor is built, so ${nameRootImageFlag(options)} would do nothing`,
      {
        hint: 'Give one of them.',
      },
    );
  }
  return { baseImages: { [flavor.name]: baseImage } };
}

function nameRootImageFlag({ rootImage, cudaImage }: PlanOptions): string {
  return cudaImage && !rootImage ? '--cuda-image' : '--root-image';
}

function checkAgainstLock(
  lock: Lock,
  { cudaImage, baseImages }: ImageOverrides,
  args: ArgOverrides,
  options: PlanOptions,
): void {
  const { date } = options;
  const conflicts = {
    '--date': date !== undefined && parseDate(date) !== lock.date,
    '--build-arg': Object.entries(args).some(([name, text]) => lock.buildArgs?.[name] !== text),
    [nameRootImageFlag(options)]: cudaImage !== undefined && cudaImage !== lock.cudaImage,
    '--from-release': Boolean(options.fromRelease) && options.fromRelease !== lock.fromRelease?.name,
    '--base-image': Object.entries(baseImages).some(([flavor, image]) => lock.baseImages[flavor] !== image),
  };
  const [flag] = Object.entries(conflicts).find(([, differs]) => differs) ?? [];
  if (flag)
    throw usageError('invalid-option', `${flag} contradicts the lock`, {
      hint: `Give it to "imgbuild plan --out" instead.`,
    });
}
