import { describeError, ImgbuildError } from '../base/errors.js';
import type { ImgbuildEvent } from '../base/events.js';
import { findFlavor } from '../config/project/graph.js';
import { promoteFlavor, type PromoteOptions } from '../release/promote/promote.js';
import type { PublishedImage, PublishResult } from '../release/publish/options.js';
import type { Run } from '../run/run.js';
import type { ReleaseWork } from '../run/status.js';
import { describePromotion, type Promotion } from './options.js';

/** A failed suite has failed the run already, and the others are the gate doing its job. */
const HOLDS = [
  'suite-failed',
  'suite-missing',
  'parent-failed',
  'parent-untested',
  'rolled-back',
  'soaking',
  'not-promoted',
  'older',
  'missing-architecture',
];

type DateAllowances = Pick<PromoteOptions, 'allowOlder' | 'allowFuture'>;

/** Promotes the very digests that were just published. */
export async function promotePublished(
  run: Run,
  { images }: PublishResult,
  allow: DateAllowances,
): Promise<Promotion[]> {
  const finals = images.filter(({ stage }) => stage === 'final');
  const mains = finals.filter(({ flavor }, index) => finals[index - 1]?.flavor !== flavor);
  const promotions: Promotion[] = [];
  for (const image of mains.filter(({ status }) => status === 'published' || status === 'unchanged')) {
    const promotion = await promoteOne(run, image, allow);
    reportPromotion(run, promotion);
    promotions.push(promotion);
  }
  return promotions;
}

export function reportPromotion({ context }: Run, promotion: Promotion): void {
  const { flavor, channel, status, reason } = promotion;
  context.emit({
    type: 'task-end',
    task: channel ? `${flavor} to ${channel}` : flavor,
    outcome: status === 'promoted' ? 'done' : status === 'held' ? 'skipped' : 'failed',
    reason,
    message: reason ? `not promoted: ${reason}` : describePromotion(promotion),
  });
}

export function listPromotionWork(promotions: readonly Promotion[]): ReleaseWork[] {
  return promotions.map(({ flavor, channel, status, reason }) => {
    return {
      kind: 'promote',
      flavor,
      stage: channel && `to ${channel}`,
      reason,
      status: status === 'promoted' || status === 'held' ? 'passed' : status,
    };
  });
}

/** For a channel, it needs no digest. */
export async function promoteOne(
  run: Run,
  { flavor = '', digest }: Pick<PublishedImage, 'flavor' | 'digest'>,
  options: DateAllowances & Pick<PromoteOptions, 'to'>,
): Promise<Promotion> {
  const { tests, declaredTests, experimental } = findFlavor(run.project, flavor);
  const subject = { flavor, channel: options.to, digest };
  const lack = declaredTests.length === 0 ? 'it has no suites' : 'all its suites are off';
  if (tests.length === 0) return { ...subject, status: 'held', reason: lack };
  const emit = (event: ImgbuildEvent): void => {
    if (event.type !== 'task-end') run.context.emit(event);
  };
  try {
    const { outcome, refusals, images, moved, to } = await promoteFlavor(
      { ...run, context: { ...run.context, emit } },
      { ...options, flavor, image: options.to === undefined ? digest : undefined },
    );
    const unchanged = moved ? undefined : true;
    if (outcome === 'done') return { ...subject, digest: to?.digest ?? digest, status: 'promoted', unchanged };
    const reason =
      refusals.map(({ message }) => message).join('; ') || images.flatMap((each) => each.reason ?? []).join('; ');
    const isHeld =
      experimental ||
      (outcome === 'refused' && refusals.length > 0 && refusals.every(({ code }) => HOLDS.includes(code)));
    return { ...subject, reason, status: isHeld ? 'held' : outcome };
  } catch (error) {
    run.context.signal.throwIfAborted();
    if (!(error instanceof ImgbuildError)) throw error;
    return {
      ...subject,
      status: experimental || error.code === 'no-verified-tag' ? 'held' : 'failed',
      reason: describeError(error),
    };
  }
}
