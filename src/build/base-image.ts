import { failure, usageError, type Location } from '../base/errors.js';
import type { Environment } from '../base/events.js';
import { linuxPlatform } from '../base/names/platform.js';
import { formatReference, parseReference, sameRepository, type Reference } from '../base/names/reference.js';
import { Problems } from '../base/problems.js';
import { finalStage } from '../config/dockerfile/dockerfile.js';
import { expandWord } from '../config/dockerfile/words.js';
import { firstStage } from '../config/project/graph.js';
import { LOCAL_BASE } from './build-args.js';
import { findContextImage } from './context-images.js';
import { findContext, platformFlag } from './dockerfile/chains.js';
import { findDependencies, readsName, type Dependencies, type DependencyQuery } from './dockerfile/dependencies.js';
import type { ResolvedImage } from './external-images.js';
import type { Job } from './jobs.js';

/** The image that a job is given to start from. A job with a parent has no `reference`. */
export interface GivenBase {
  readonly reference?: Reference | 'scratch';
  /** The flag that replaced the flavor's own. */
  readonly override?: string;
  /** The images and contexts that it stands in for. */
  readonly names: readonly string[];
}

/** The image that a Dockerfile starts from by itself. */
export interface OwnBase {
  /** As BuildKit knows it, which may be as a named context. */
  readonly name: string;
  readonly location: Location;
}

/** What the final image starts from. Undefined unless that is an outside image. */
export function findOwnBase(
  { flavor, recipe }: Pick<Job, 'flavor' | 'recipe'>,
  query: Omit<DependencyQuery, 'target'>,
  env: Environment,
): OwnBase | undefined {
  const target = finalStage(recipe.dockerfile, recipe.target);
  const contexts = query.contexts.filter((name) => name !== 'mealkit');
  const { images, findChain } = findDependencies({ ...query, target, contexts });
  const { base: name, stages } = findChain(target);
  const { base: written, from } = stages[0] ?? target;
  const location = { file: recipe.dockerfile.name, line: from.line };
  if (name === '') {
    throw usageError('invalid-file', `${flavor.name} has neither parent nor image, and ${written} has no default`, {
      hint: `Add "parent" or "image" to ${flavor.locate().file}.`,
      location,
    });
  }
  if (name === undefined || Object.hasOwn(flavor.siblings, name)) return undefined;
  return images.has(name) || findContextImage(flavor, name, env) !== undefined ? { name, location } : undefined;
}

/** Refuses a parent, image or override that none of the flavor's images would be built from. */
export function checkBaseIsRead(
  job: Job,
  { reference, override, names }: GivenBase,
  query: DependencyQuery,
  own: Dependencies,
): void {
  const { flavor, recipe } = job;
  if (reference === 'scratch' && names.some((name) => readsName(own, name))) {
    throw usageError('invalid-option', `scratch cannot stand in for ${names.join(', ')}`, { hint: 'Name an image.' });
  }
  if (job.stage !== firstStage(flavor) || (reference === 'scratch' && override === undefined)) return;
  // A digest in the Dockerfile wins over the tag, so an override with that tag alone would change nothing.
  const isGiven = (name: string): boolean =>
    namesImage(job, name, reference) &&
    (override === undefined || reference.digest !== undefined || !listReferences(job, name).some((own) => own.digest));
  const replaced = findContext(Object.keys(flavor.contexts), override ? undefined : flavor.image?.text);
  const reads = (found: Dependencies): boolean =>
    [...(recipe.namesOwnBase ? [] : [LOCAL_BASE]), ...names, ...(replaced ? [replaced] : [])].some((name) =>
      readsName(found, name),
    ) || [...found.images, ...found.paths.keys()].some(isGiven);
  if (reads(own) || reads(findDependencies({ ...query, target: finalStage(recipe.dockerfile, recipe.target) }))) return;

  if (recipe.namesOwnBase) {
    throw usageError(
      'base-not-read',
      `${flavor.name} does not start from an image that ${override ?? 'a flag'} could replace`,
      {
        hint: 'Leave the flag out, or give the flavor an "image".',
        location: flavor.locate(),
      },
    );
  }
  const [lowest = job.target] = own.findChain(job.target).stages;
  const [, written] = /^\$\{?(\w+)\}?$/.exec(lowest.base) ?? [];
  const what = override
    ? `the image of ${override}`
    : job.parent
      ? `the parent ${job.parent.flavor.name}`
      : 'the image';
  const shown = !override && typeof reference === 'object' ? ` ${formatReference(reference)}` : '';
  const { baseArg } = recipe;
  const hint =
    written !== undefined && written !== baseArg
      ? `Add "baseArg: ${written}" to ${flavor.locate().file}.`
      : `Put "ARG ${baseArg}" before the first FROM line and start from \${${baseArg}}, or name the Dockerfile's own arg with "baseArg".`;
  const { base: named = '' } = own.findChain(job.target);
  const keep =
    !override && !job.parent && (named === 'scratch' || own.images.has(named))
      ? ` To keep the image that it starts from now, write "image: ${named}".`
      : flavor.parent && own.images.has(named)
        ? ` To leave the Dockerfile as it is, write "contexts: { '${named}': parent }".`
        : '';
  throw usageError(
    'base-not-read',
    `${flavor.name} would not be built on ${what}${shown}, because no FROM line reads ${[baseArg, ...names].join(' or ')}`,
    {
      hint: hint + keep,
      location: { file: recipe.dockerfile.name, line: lowest.from.line },
    },
  );
}

/** Whether the Dockerfile's name for an image, or the context of that name, is the given one. A digest may be added. */
export function namesImage(job: Job, name: string, given: GivenBase['reference']): given is Reference {
  if (typeof given !== 'object') return false;
  return listReferences(job, name).some((own) => {
    if (!sameRepository(own.repository, given.repository)) return false;
    return own.digest && given.digest ? own.digest === given.digest : (own.tag ?? 'latest') === (given.tag ?? 'latest');
  });
}

function listReferences({ flavor }: Job, name: string): Reference[] {
  const texts = [name, /^docker-image:\/\/(.*)$/.exec(flavor.contexts[name] ?? '')?.[1]];
  return texts.flatMap((text) => (text ? new Problems().attempt(() => parseReference(text)) : undefined) ?? []);
}

/** BuildKit would run an image of another architecture, and label the result as this one. */
export function checkPlatforms(job: Job, dependencies: Dependencies, others: ReadonlyMap<string, ResolvedImage>): void {
  const { globals, escape } = dependencies.scope;
  for (const stage of dependencies.stages.keys()) {
    // A stage that only holds files to copy runs nothing.
    if (stage !== job.target && !stage.instructions.some(({ keyword }) => keyword === 'RUN')) continue;
    const {
      base = '',
      stages: [lowest],
    } = dependencies.findChain(stage);
    if (!lowest || !others.has(base) || others.get(base)?.image) continue;
    const written = platformFlag(lowest);
    if (written !== undefined && expandWord(written, globals.lookup, escape) !== linuxPlatform(job.arch)) continue;
    throw failure('platform-missing', `${base} has no image for ${job.arch}`, {
      hint: `Use an image that has one, give this FROM line a --platform, or take ${job.arch} out of the flavor's arch.`,
      location: { file: job.recipe.dockerfile.name, line: lowest.from.line },
    });
  }
}
