import { ImgbuildError, usageError } from '../base/errors.js';
import { isDate } from '../base/time.js';
import { selectFlavors } from '../config/project/graph.js';
import type { Flavor, Project } from '../config/project/project.js';

export interface SeveralFlavors {
  /** Flavors, files of variants, or globs. Give these or `all`. */
  readonly flavors?: readonly string[];
  readonly all?: boolean;
}

export interface Selected {
  readonly flavor: Flavor;
  /** By its own name. One that only a glob or `all` took in is skipped if the command does not apply to it. */
  readonly isNamed: boolean;
}

/** The chosen flavors, each after those that it needs. */
export function selectSeveral(project: Project, { flavors = [], all = false }: SeveralFlavors): Selected[] {
  if (all === flavors.length > 0) {
    throw usageError('invalid-option', all ? 'give flavors or --all, not both' : 'no flavor is named', {
      hint: all ? undefined : 'Name one or more, or give --all.',
    });
  }
  const chosen = new Set(selectFlavors(project, flavors));
  const names = flavors.map((name) => name.trim().toLowerCase());
  return [...project.flavors.values()]
    .filter((flavor) => chosen.has(flavor))
    .map((flavor) => ({ flavor, isNamed: names.includes(flavor.name) }));
}

/** `given` goes from a flag's name to its value. */
export function refuseFlagsForOne(given: Readonly<Record<string, unknown>>): void {
  const [flag] = Object.entries(given).find(([, value]) => value !== undefined) ?? [];
  if (flag !== undefined)
    throw usageError('invalid-option', `${flag} is for one flavor`, { hint: 'Run the command once for each flavor.' });
}

/** A tag or a digest belongs to one flavor, but a date names a release of each. */
export function requireDate(flag: string, value: string | undefined): void {
  if (value === undefined || isDate(value.trim())) return;
  throw usageError('invalid-option', `with several flavors, ${flag} takes only a date, not "${value}"`, {
    hint: 'Give a date as YYYY-MM-DD, or run the command once for each flavor.',
  });
}

/** Makes one flavor's error a value, so that the others go on. An interruption still ends the command. */
export async function orError<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T | ImgbuildError> {
  try {
    return await work();
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ImgbuildError) return error;
    throw error;
  }
}

/** A mistake that stops every flavor is in the command and not in a flavor, and nothing was written. */
export function throwSharedMistake(results: readonly unknown[]): void {
  const mistakes = results.filter(
    (each): each is ImgbuildError => each instanceof ImgbuildError && each.kind === 'usage',
  );
  if (mistakes[0] && mistakes.length === results.length) throw mistakes[0];
}
