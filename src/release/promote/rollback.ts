import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { usageError } from '../../base/errors.js';
import { readText } from '../../base/files/read.js';
import { writeAtomically } from '../../base/files/write.js';
import { digestHex, type Digest } from '../../base/names/digest.js';
import { isDate } from '../../base/time.js';
import type { HistoryEntry, HistoryPoint } from '../../catalog/history/entry.js';
import { hasMark, markIntent } from '../../catalog/history/store.js';
import { previousPoint, replay } from '../../catalog/history/timeline.js';
import { stateFolder, statePath } from '../../config/project/state-folder.js';
import type { Run } from '../../run/run.js';
import type { Refusal } from '../write/refusal.js';
import { ChannelGate } from './next-release.js';
import { HistoryChanged, Promotions, type PromotionMove, type TransitionResult } from './promotions.js';

export interface RollbackOptions {
  readonly flavor: string;
  /** Roll back this channel's tags, and not the verified ones. */
  readonly channel?: string;
  /** A release that the tags had before: its tag, date or digest. Default: the one before the current. */
  readonly to?: string;
  /** Move the tags that `publish` moves, too. */
  readonly moving?: boolean;
  /** Leave the verified tags alone, and point the tags that `publish` moves at the verified release. */
  readonly onlyMoving?: boolean;
  readonly reason?: string;
  readonly dryRun?: boolean;
  readonly allowPartial?: boolean;
}

export function rollBackFlavor(given: Run, options: RollbackOptions): Promise<TransitionResult> {
  const { flavor, channel } = options;
  return Promotions.change(given, { flavor, channel, action: 'rollback' }, (promotions) =>
    rollBack(promotions, options),
  );
}

async function rollBack(promotions: Promotions, options: RollbackOptions): Promise<TransitionResult> {
  const { run, flavor, namedChannel: channel } = promotions;
  const { dryRun, moving = false, allowPartial = false, reason } = options;
  if (moving && channel) {
    throw usageError('invalid-option', 'give --moving or --channel, not both', {
      hint: 'The tags that "publish" moves go back with the verified ones.',
    });
  }

  // In the registry, a rollback that was killed just after its last write looks like one that ended.
  // This file tells them apart, so that running it again does not go back a second step.
  const marker = statePath(
    run.project,
    `${run.mock ? 'mock-' : ''}rollback${channel ? `.${channel}.` : '-'}${flavor.name}`,
  );
  const last = promotions.entries.at(-1);
  const wasKilled =
    last?.action === 'rollback' &&
    ((!last.completed && isOneStepBack(last, promotions.entries.slice(0, -1))) ||
      last.id === (await readText(marker, { maxBytes: 100 })));
  const resumes = wasKilled && options.to === undefined;
  if (resumes && dryRun) return promotions.preview(last);

  const conclude = async (work: () => Promise<TransitionResult>, id: string): Promise<TransitionResult> => {
    await stateFolder(run.project);
    await writeAtomically(marker, id);
    const result = await work();
    await rm(marker, { force: true });
    return result;
  };
  if (resumes) {
    const result = await conclude(() => promotions.finish({ ...last, moving: last.moving || moving }), last.id);
    if (result.outcome === 'done') await markIntent(run.staging.own, last, 'resumed');
    return result;
  }
  if (!dryRun) await promotions.finishOpen();

  const current = await promotions.current();
  const { timeline } = promotions;
  const from = current && (await promotions.findPoint(current));
  const target = options.to === undefined ? previousPoint(timeline, current) : await findTarget(promotions, options.to);
  const to = target && (await promotions.name(target));
  const refusal = to
    ? await rolledBackGuard(promotions, to, options.to !== undefined)
    : noTarget(promotions, options.to);
  if (!to || refusal) return promotions.refused({ from }, refusal ? [refusal] : [], dryRun);

  const evidence = promotions.entries.findLast((entry) => entry.to.digest === to.digest)?.evidence ?? [];
  const move: PromotionMove = { action: 'rollback', from, to, moving, allowPartial, forced: [], reason, evidence };
  const id = randomBytes(4).toString('hex');
  if (dryRun) return promotions.apply(move, true);
  const result = await conclude(() => promotions.apply(move, false, id), id);
  // Another rollback took this one for its own interrupted run. That step was then the other's, and this one is still due.
  const own = promotions.entries.find((entry) => entry.id === id);
  if (own && (await hasMark(run.staging.own, own, 'resumed'))) throw new HistoryChanged();
  return result;
}

/** An open rollback that goes elsewhere was given `--to`, so it is another command's, which may still be running. */
function isOneStepBack({ from, to }: HistoryEntry, before: readonly HistoryEntry[]): boolean {
  return previousPoint(replay(before), from?.digest)?.digest === to.digest;
}

async function findTarget({ releases, entries }: Promotions, given: string): Promise<HistoryPoint | undefined> {
  const points = entries.flatMap(({ from, to }) => (from ? [from, to] : [to])).reverse();
  const withDigest = (digest: Digest | undefined): HistoryPoint | undefined =>
    points.find((point) => point.digest === digest);
  // As `history` shows it.
  if (/^[0-9a-f]{12,}$/.test(given)) return points.find(({ digest }) => digestHex(digest).startsWith(given));
  const dated = isDate(given) ? (await releases.onDate(given)).map(({ tag }) => tag) : [];
  for (const name of dated.length > 0 ? dated : [given]) {
    const { reference, digest } = await releases.find(name);
    const point = withDigest(reference.digest ?? digest);
    if (point) return point;
  }
  return points.find(({ tag }) => tag === given);
}

function noTarget({ flavor: { name }, channel, namedChannel }: Promotions, given: string | undefined): Refusal {
  const message =
    given === undefined
      ? `there is no earlier ${channel} release to go back to`
      : `${given} was never the ${channel} release`;
  const [history, promote] = namedChannel ? [`${name} --channel ${channel}`, `${name} --to ${channel}`] : [name, name];
  return {
    code: 'no-rollback-target',
    message,
    hint: `See "imgbuild history ${history}", or run "imgbuild promote ${promote} --image REF --allow-older".`,
  };
}

/** A channel goes back to what an earlier stage has rolled back only if the user names that release. */
async function rolledBackGuard(
  { run, timeline, flavor, namedChannel: channel }: Promotions,
  to: HistoryPoint,
  isNamed: boolean,
): Promise<Refusal | undefined> {
  if (timeline.rolledBack.has(to.digest)) {
    const target = `${flavor.name}${channel ? ` --to ${channel}` : ''}`;
    const hint = `Run "imgbuild promote ${target} --image ${to.digest} --force --reason …" to bring it back.`;
    return { code: 'rolled-back', message: 'that release was itself rolled back', hint };
  }
  const hold = channel && !isNamed ? await new ChannelGate(run, flavor, channel).findRollback(to) : undefined;
  return hold && { code: hold.code, message: hold.message, hint: 'Name the release to go back to with --to.' };
}
