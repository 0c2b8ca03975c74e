import { unique } from '../base/collections.js';
import { describeError, failure, ImgbuildError, usageError } from '../base/errors.js';
import { warningAbout } from '../base/events.js';
import { formatReference, parseReference, type Reference } from '../base/names/reference.js';
import { findStage } from '../config/dockerfile/dockerfile.js';
import { listUsedValues, readArgValues, renderFlavorLabels } from '../config/project/flavor-values.js';
import { expand } from '../config/project/variables.js';
import { sourceArgs, type Pin } from '../config/sources/pins.js';
import { isMovableUrl, findDependencies, readsName, type Dependencies } from './dockerfile/dependencies.js';
import { checkBaseIsRead, checkPlatforms, findOwnBase, namesImage, type OwnBase } from './base-image.js';
import { expandArgs, LOCAL_BASE } from './build-args.js';
import { findContextImage } from './context-images.js';
import { listContextNames } from './image-graph.js';
import { checkProvenance } from './provenance.js';
import { findReleasedBase, findReleasedImage } from './released-inputs.js';
import type { Job } from './jobs.js';
import type { ResolvedImage } from './external-images.js';
import type { BuildContext } from './build-context.js';

/** What a job takes from the project, the environment and the flags. Working it out asks no registry. */
export interface BuildSpec {
  readonly pins: readonly Pin[];
  /** With a stand-in for the base image. */
  readonly args: Readonly<Record<string, string>>;
  /** The flavor's own, with their args filled in. */
  readonly labels: Readonly<Record<string, string>>;
  /** Of a job with no parent. */
  readonly base?: Reference | 'scratch';
  /** The names in the Dockerfile that stand for the parent or the base, besides the arg. */
  readonly baseNames: readonly string[];
  /** The flags that replaced its own inputs. */
  readonly overrides: readonly string[];
  readonly dependencies: (triggers?: readonly string[]) => Dependencies;
}

export async function resolveBuildSpec(job: Job, run: BuildContext): Promise<BuildSpec> {
  const { flavor, recipe, arch, target } = job;
  const runPins = await Promise.all(flavor.sources.map(run.resolvePin));
  const pins = runPins.map(({ pin }) => pin);
  const args = { ...expandArgs(recipe, run.context.env), ...sourceArgs(pins), BUILD_DATE: run.date };
  const contexts = [
    LOCAL_BASE,
    ...(takesSources(job) ? ['sources'] : []),
    ...(job.mealkit ? ['mealkit'] : []),
    ...listContextNames(flavor),
  ];
  const query = { dockerfile: recipe.dockerfile, target, arch, args, contexts };
  const plain = findDependencies(query);
  const dependencies = (triggers?: readonly string[]): Dependencies =>
    triggers ? findDependencies({ ...query, triggers }) : plain;
  const ownBase = recipe.namesOwnBase ? findOwnBase(job, query, run.context.env) : undefined;
  const { base, override } = job.parent ? {} : resolveBase(job, ownBase, run);
  const baseNames = ownBase ? [ownBase.name] : flavor.parentContexts;
  checkBaseIsRead(job, { reference: base, override, names: baseNames }, query, plain);
  checkProvenance(job, args, run);
  const overrides = unique([
    ...runPins.flatMap((each) => each.overrides),
    ...(override ? [override] : []),
    ...(run.released ? ['--from-release'] : []),
  ]);
  const given = { recipe, args, secrets: run.secrets };
  // A secret that a tag would hold stops the run before the build.
  if (job.stage) readArgValues(flavor, listUsedValues(flavor, job.stage), given);
  return { pins, args, labels: renderFlavorLabels(flavor, given), base, baseNames, overrides, dependencies };
}

/** A stage called `sources` stays, unless it is an empty stand-in for the context of a flavor that has sources. */
export function takesSources({ flavor, recipe }: Job): boolean {
  const stage = findStage(recipe.dockerfile, 'sources');
  return !stage || (flavor.sources.length > 0 && stage.base === 'scratch' && stage.instructions.length === 0);
}

export function resolveBase(
  job: Job,
  ownBase: OwnBase | undefined,
  run: BuildContext,
): { base?: Reference | 'scratch'; override?: string } {
  const { flavor } = job;
  const { baseImages, cudaImage, rootImageFlag, keptRoots, project, context } = run;
  const parse = (text: string): Reference | 'scratch' =>
    text === 'scratch' ? text : parseReference(text, project.home);
  const replacement = Object.hasOwn(baseImages, flavor.name) ? baseImages[flavor.name] : undefined;
  if (replacement !== undefined) return { base: parse(replacement), override: '--base-image' };
  const own = (): Reference | 'scratch' => {
    try {
      const text = flavor.image ? expand(flavor.image, context.env).trim() : (ownBase?.name ?? 'scratch');
      const replacement = findContextImage(flavor, text, context.env);
      return replacement === undefined ? parse(text) : parseReference(replacement, project.root);
    } catch (error) {
      if (!(error instanceof ImgbuildError)) throw error;
      const location = ownBase?.location ?? flavor.locate('image');
      throw usageError(error.code, error.message, { hint: error.hint, location });
    }
  };
  if (cudaImage === undefined || keptRoots?.includes(flavor.name)) return { base: findReleasedBase(job, own, run) };
  const isOwn = (): boolean => {
    try {
      const base = own();
      return cudaImage === (base === 'scratch' ? base : formatReference(base, project.home));
    } catch {
      return false;
    }
  };
  return { base: parse(cudaImage), override: isOwn() ? undefined : rootImageFlag };
}

/** A Dockerfile that names its own base may take it for another platform, so `otherImages` judges that one. */
export async function resolveBaseImage(
  job: Job,
  { base }: BuildSpec,
  run: BuildContext,
): Promise<ResolvedImage | undefined> {
  return typeof base === 'object' ? await run.images.resolve(base, job.arch, !job.recipe.namesOwnBase) : undefined;
}

/** The outside images, besides its base, that the job's Dockerfile and named contexts name, by the name that BuildKit knows. Warns of what can move unseen. */
export async function otherImages(
  job: Job,
  { base, baseNames }: BuildSpec,
  dependencies: Dependencies,
  run: BuildContext,
): Promise<Map<string, ResolvedImage>> {
  for (const { line, message } of dependencies.unpinned)
    run.warn(warningAbout(`${job.recipe.dockerfile.name}:${line}`, message));
  const named = new Map([...dependencies.images].map((name) => [name, name]));
  for (const [name, value] of Object.entries(job.flavor.contexts)) {
    if (!dependencies.paths.has(name)) continue;
    const reference = findContextImage(job.flavor, name, run.context.env);
    if (reference !== undefined) named.set(name, reference);
    else if (isMovableUrl(value))
      run.warn(
        warningAbout(job.flavor.name, `the context "${name}" can change without notice: pin it to a full commit`),
      );
  }
  for (const name of baseNames) named.delete(name);
  const resolved = [...named].map(async ([name, text]) => {
    try {
      const own = parseReference(text, run.project.root);
      // The flavor's image may add a digest to the name that the Dockerfile uses.
      const reference = namesImage(job, name, base) && base.digest && !own.digest ? base : own;
      return [name, await run.images.resolve(findReleasedImage(name, reference, run), job.arch, false)] as const;
    } catch (cause) {
      run.context.signal.throwIfAborted();
      throw failure('image-unresolved', `${job.recipe.dockerfile.name} uses "${name}": ${describeError(cause)}`, {
        cause,
      });
    }
  });
  const others = new Map(await Promise.all(resolved));
  for (const name of baseNames) {
    if (typeof base === 'object' && readsName(dependencies, name))
      others.set(name, await run.images.resolve(base, job.arch, false));
  }
  checkPlatforms(job, dependencies, others);
  return others;
}
