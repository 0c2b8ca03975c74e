import { ImgbuildError } from '../../base/errors.js';
import type { HistoryEntry } from '../../catalog/history/entry.js';
import { readHistory } from '../../catalog/history/store.js';
import { parseChannelName, VERIFIED } from '../../config/project/channels.js';
import { expectWrites, forFlavor, type Run } from '../../run/run.js';
import { orError, requireDate, selectSeveral, type SeveralFlavors } from '../../run/several.js';
import type { TransitionResult } from '../promote/promotions.js';
import type { RollbackOptions } from '../promote/rollback.js';
import { rollBackTags } from '../promote/take-back.js';
import { forEachFlavor, type SeveralResult, type StoppedFlavor } from './each-flavor.js';
import { RollbackStart } from './rollback-start.js';

export type RollbackSeveralOptions = Omit<RollbackOptions, 'flavor'> & SeveralFlavors;

/** No flag and no second try lifts these. */
const FINAL_REFUSALS = ['no-rollback-target', 'rolled-back', 'no-verified-tag'];

export async function rollBackSeveral(
  run: Run,
  options: RollbackSeveralOptions,
): Promise<SeveralResult<TransitionResult>> {
  const { project, context } = run;
  const selected = selectSeveral(project, options);
  requireDate('--to', options.to);
  const channel = parseChannelName(project, options.channel);
  if (!options.dryRun) expectWrites(run);

  const lastEntries = new Map<string, HistoryEntry | ImgbuildError | undefined>();
  for (const { flavor } of selected) {
    const read = async (): Promise<HistoryEntry | undefined> =>
      (await readHistory(forFlavor(run, flavor).staging.own, flavor.name, { channel, newest: 1 })).at(-1);
    lastEntries.set(flavor.name, await orError(context.signal, read));
  }
  const sequences = [...lastEntries].flatMap(([name, last]) =>
    last instanceof ImgbuildError ? [] : [[name, last?.sequence ?? 0] as const],
  );

  // With a target, a second run goes to the same place.
  const goesOneStep = options.to === undefined && !options.onlyMoving;
  const start = goesOneStep ? await RollbackStart.open(run, selected, channel) : undefined;
  if (start?.earlier) {
    const { by, at } = start.earlier;
    context.emit({ type: 'notice', message: `finishing the rollback of these flavors that ${by} began at ${at}` });
  }
  if (!options.dryRun) await start?.begin(Object.fromEntries(sequences));

  const result = await forEachFlavor(run, selected, {
    whySkip: ({ name }) =>
      lastEntries.get(name) === undefined
        ? {
            code: 'never-promoted',
            reason: `${name} has never been promoted${channel === VERIFIED ? '' : ` to ${channel}`}`,
          }
        : undefined,
    work: async (flavor) => {
      const last = lastEntries.get(flavor.name);
      if (last instanceof ImgbuildError) throw last;
      const to = last && start?.hasTakenStep(last) ? last.to.digest : options.to;
      return rollBackTags(run, { ...options, flavor: flavor.name, to });
    },
  });
  if (!options.dryRun && result.flavors.every(isSettled)) await start?.end();
  return result;
}

function isSettled(result: TransitionResult | StoppedFlavor): boolean {
  if (result.outcome === 'done' || result.outcome === 'skipped') return true;
  const codes = 'code' in result ? [result.code] : result.refusals.map(({ code }) => code);
  return codes.length > 0 && codes.every((code) => FINAL_REFUSALS.includes(code));
}
