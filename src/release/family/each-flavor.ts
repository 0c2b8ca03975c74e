import { describeError, ImgbuildError } from '../../base/errors.js';
import { findFlavor } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import type { Run } from '../../run/run.js';
import { orError, throwSharedMistake, type Selected } from '../../run/several.js';
import { judgeRun, type RunStatus } from '../../run/status.js';

/** A flavor that the command does not apply to, or that stopped with an error. */
export interface StoppedFlavor {
  readonly flavor: string;
  readonly outcome: 'skipped' | 'refused' | 'failed';
  /** The error's code, or why it was skipped. Stable, for scripts. */
  readonly code: string;
  readonly reason: string;
}

export interface SeveralResult<Result> {
  /** `failed` outranks `refused`. Skipped and experimental flavors do not count. */
  readonly outcome: RunStatus['outcome'];
  readonly flavors: readonly (Result | StoppedFlavor)[];
}

export interface FlavorStep<Result> {
  readonly work: (flavor: Flavor) => Promise<Result>;
  /** Asked only about a flavor that was not named by itself. */
  readonly whySkip?: (flavor: Flavor) => Promise<Skip | undefined> | Skip | undefined;
}

type Skip = Pick<StoppedFlavor, 'code' | 'reason'>;

/** Takes the flavors one after another. No refusal or error of one stops the next. */
export async function forEachFlavor<
  Result extends { readonly flavor: string; readonly outcome?: RunStatus['outcome'] },
>(
  { project, context }: Run,
  selected: readonly Selected[],
  { work, whySkip }: FlavorStep<Result>,
): Promise<SeveralResult<Result>> {
  const flavors: (Result | StoppedFlavor)[] = [];
  const tried: unknown[] = [];
  for (const { flavor, isNamed } of selected) {
    const { name } = flavor;
    const skipped = (skip: Skip): StoppedFlavor => ({ flavor: name, outcome: 'skipped', ...skip });
    const result = await orError(context.signal, async () => {
      const skip = isNamed ? undefined : await whySkip?.(flavor);
      return skip ? skipped(skip) : work(flavor);
    });
    if (!(result instanceof ImgbuildError)) flavors.push(result);
    else if (result.code === 'no-verified-tag' && !isNamed)
      flavors.push(skipped({ code: result.code, reason: result.message }));
    else {
      const outcome = result.kind === 'refused' ? 'refused' : 'failed';
      flavors.push({ flavor: name, outcome, code: result.code, reason: describeError(result) });
    }
    if (flavors.at(-1)?.outcome !== 'skipped') tried.push(result);
  }
  throwSharedMistake(tried);
  const { outcome } = judgeRun(
    flavors.map(({ flavor, outcome: own = 'done' }) => ({
      kind: 'promote',
      flavor,
      status: own === 'done' ? 'passed' : own,
      experimental: findFlavor(project, flavor).experimental,
    })),
  );
  return { outcome, flavors };
}
