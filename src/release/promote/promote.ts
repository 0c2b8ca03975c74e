import { usageError } from '../../base/errors.js';
import { warningAbout } from '../../base/events.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { formatReference, formatRepository } from '../../base/names/reference.js';
import { parseDate } from '../../base/time.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { refuseFutureDate } from '../../catalog/releases/future.js';
import type { Run } from '../../run/run.js';
import type { Refusal } from '../write/refusal.js';
import { readChannel } from './channel-state.js';
import { judgePromotion, toRefusal } from './guards.js';
import { findMealkit } from './mealkit.js';
import { ChannelGate, type Hold } from './next-release.js';
import { Parents } from './parents.js';
import { Promotions, type TransitionResult } from './promotions.js';

export interface PromoteOptions {
  readonly flavor: string;
  /** A channel. Default: the verified tags. */
  readonly to?: string;
  /** A reference, or a tag, date or digest in the final repository. Default: the newest release, or for a channel, the newest that has soaked. */
  readonly image?: string;
  /** Promote that day's release. */
  readonly date?: string;
  readonly dryRun?: boolean;
  readonly allowOlder?: boolean;
  readonly allowPartial?: boolean;
  /** Promote a release whose date is in the future. */
  readonly allowFuture?: boolean;
  /** Promote without the evidence, after a rollback, or before the soak is over. Needs a `reason`. */
  readonly force?: boolean;
  readonly reason?: string;
}

export async function promoteFlavor(given: Run, options: PromoteOptions): Promise<TransitionResult> {
  const { flavor, force } = options;
  const reason = options.reason?.trim() === '' ? undefined : options.reason;
  if (force && reason === undefined)
    throw usageError('invalid-option', '--force needs --reason', { hint: 'The reason is stored in the history.' });
  if (options.image !== undefined && options.date !== undefined)
    throw usageError('invalid-option', 'give --image or --date, not both');
  const date = options.date === undefined ? undefined : parseDate(options.date);
  return Promotions.change(given, { flavor, channel: options.to, action: 'promote' }, async (promotions) => {
    const { chosen, holds } = await chooseRelease(promotions, { ...options, date });
    const result =
      typeof chosen === 'string'
        ? await promote(promotions, chosen, { ...options, reason })
        : await promotions.refused({}, chosen, options.dryRun);
    return holds ? { ...result, holds } : result;
  });
}

async function promote(promotions: Promotions, digest: Digest, options: PromoteOptions): Promise<TransitionResult> {
  const { dryRun, reason, allowPartial = false } = options;
  const { run, flavor, releases } = promotions;
  const release = await releases.name(digest);
  refuseFutureDate({ date: release?.time?.date, mock: run.mock }, options);

  const { open } = promotions.timeline;
  const finished = dryRun ? undefined : await promotions.finishOpen();
  if (finished && open?.action === 'promote' && open.to.digest === digest) return finished;

  const { images, from, to, passes, forceable, refusals } = await judgePromotion(promotions, digest, options);
  if (refusals.length > 0) return promotions.refused({ from, to, evidence: passes }, refusals, dryRun);

  const wasVerified = promotions.namedChannel !== undefined || from?.digest === digest;
  await new Parents(run).warn({ flavor, images, release, wasVerified });

  const mealkit = flavor.stages.includes('mealkit')
    ? await findMealkit(run, run.releases.open(flavor, 'mealkit'), images, release)
    : undefined;
  if (flavor.stages.includes('mealkit') && !mealkit) {
    run.context.emit(
      warningAbout(flavor.name, "this release's mealkit is not published, so the mealkit's verified tags do not move"),
    );
  }
  const forced = forceable.map(({ message }) => message);
  return promotions.apply(
    { action: 'promote', from, to: { ...to, mealkit }, moving: false, allowPartial, forced, reason, evidence: passes },
    dryRun,
  );
}

/** If a channel has nothing new to take, the release that it holds is chosen, so that a rerun ends as the first run did. */
async function chooseRelease(
  { run, flavor, releases, namedChannel }: Promotions,
  { image, date, force }: PromoteOptions,
): Promise<{ chosen: Digest | readonly Refusal[]; holds?: readonly Hold[] }> {
  if (namedChannel === undefined || image !== undefined || date !== undefined) {
    const found = await resolveRelease(run, releases, image, date);
    return { chosen: typeof found === 'string' ? found : [found] };
  }
  const gate = new ChannelGate(run, flavor, namedChannel);
  if (force) return { chosen: (await readChannel(run, flavor, gate.after)).digest ?? [gate.describeAbsence()] };
  const { next, current, holds } = await gate.findNext();
  const canStay = current && !holds.some(({ reason }) => reason === 'expired') && (await gate.findArrival(current));
  const chosen = next?.digest ?? (canStay ? current : undefined);
  if (!chosen) return { chosen: holds.length > 0 ? holds.map(toRefusal) : [gate.describeAbsence()], holds };
  for (const { message } of holds) run.context.emit({ type: 'notice', message });
  return { chosen, holds };
}

/** The one place where a tag is resolved. Only what is already in the final repository can be promoted. */
async function resolveRelease(
  run: Run,
  releases: FlavorReleases,
  image: string | undefined,
  date: string | undefined,
): Promise<Digest | Refusal> {
  const repository = formatRepository(releases.store.repository, run.cwd);
  const absent = (message: string): Refusal => ({
    code: 'not-released',
    message,
    hint: `Run "imgbuild publish ${releases.flavor.name}", or name a release with --image.`,
  });
  if (image === undefined) {
    const [dated] = date === undefined ? [] : await releases.onDate(date);
    const digest = date === undefined ? await releases.newest() : dated && (await releases.resolve(dated.tag));
    return digest ?? absent(`${repository} has no release of ${releases.flavor.name}${date ? ` for ${date}` : ''}`);
  }
  const { reference, digest } = await releases.find(image);
  if (!digest) return absent(`${formatReference(reference, run.cwd)} does not exist`);
  return (await releases.resolve(digest)) ?? absent(`${shortDigest(digest)} is not in ${repository}`);
}
