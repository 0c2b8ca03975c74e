import { warningAbout } from '../../base/events.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { toArch } from '../../base/names/platform.js';
import { isStoredAs, type HistoryPoint } from '../../catalog/history/entry.js';
import { Label } from '../../catalog/labels.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { isFuture } from '../../catalog/releases/future.js';
import { findChannelRules } from '../../config/project/channels.js';
import { listValuesInRules } from '../../config/project/flavor-values.js';
import { orderKind, type TimeOrder } from '../../config/tags/order.js';
import { findHigherVersion, listOrderingVersions } from '../../config/tags/values.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import { ALLOW_PARTIAL, type Refusal } from '../write/refusal.js';
import { checkEvidence, type Evidence } from './evidence.js';
import { ChannelGate, type Hold } from './next-release.js';
import { Parents } from './parents.js';
import type { Promotions } from './promotions.js';
import { readReleaseTree } from './release-tree.js';

interface Judgment {
  readonly images: readonly PlatformImage[];
  readonly from?: HistoryPoint;
  readonly to: HistoryPoint;
  readonly passes: Evidence['passes'];
  /** What `force` goes past. */
  readonly forceable: readonly Refusal[];
  readonly refusals: readonly Refusal[];
}

/** Every guard on one release. Writes nothing. */
export async function judgePromotion(
  promotions: Promotions,
  digest: Digest,
  options: { readonly force?: boolean; readonly allowOlder?: boolean; readonly allowPartial?: boolean } = {},
  parents = new Parents(promotions.run),
): Promise<Judgment> {
  const { force, allowPartial = false } = options;
  const { run, flavor, releases } = promotions;
  const release = await releases.name(digest);
  const [{ images }, current] = await Promise.all([readReleaseTree(run, releases, digest), promotions.current()]);
  const { passes, gaps } = await checkEvidence(run, flavor, images, digest);
  const from = current && (await promotions.findPoint(current));
  const to = { digest, tag: release?.tag };

  const entry = await entryGuards(promotions, to, current);
  // A pass that has expired does not keep a channel's mirrors from catching up with what it holds.
  const isHeld = promotions.namedChannel !== undefined && current === digest;
  const wasVerified = promotions.namedChannel !== undefined || current === digest;
  const ofParents = await parents.listHolds({ flavor, images, release, wasVerified });
  const forceable = [
    ...gaps.filter(({ code }) => !isHeld || code === 'suite-failed'),
    ...ofParents,
    ...entry.forceable,
  ];
  const older = options.allowOlder
    ? []
    : [
        ...(!current || current === digest ? [] : await olderGuard(promotions, digest, current)),
        ...(await seriesGuard(promotions, digest, current, release?.time)),
      ];
  const refusals = [
    ...(force ? [] : forceable),
    ...entry.firm,
    ...identityGuards(releases, images, allowPartial),
    ...older,
  ];
  return { images, from, to, passes, forceable, refusals };
}

/** What the histories have against a release: a rollback, and for a channel, its time in the stage before. */
async function entryGuards(
  { run, flavor, timeline, namedChannel }: Promotions,
  to: HistoryPoint,
  current: Digest | undefined,
): Promise<{ forceable: Refusal[]; firm: Refusal[] }> {
  if (namedChannel === undefined) {
    const undone = timeline.rolledBack.get(to.digest) ?? timeline.skipped.get(to.digest);
    if (!undone) return { forceable: [], firm: [] };
    const message = `${undone.by} rolled this release back at ${undone.at}`;
    return {
      forceable: [{ code: 'rolled-back', message, hint: 'Give --force and --reason to promote it again.' }],
      firm: [],
    };
  }
  const gate = new ChannelGate(run, flavor, namedChannel);
  const arrival = await gate.findArrival(to.digest);
  const holds = [await gate.findRollback(to), arrival && current !== to.digest ? gate.findSoak(arrival) : undefined];
  return {
    forceable: holds.flatMap((hold) => (hold ? [toRefusal(hold)] : [])),
    firm: arrival ? [] : [gate.describeAbsence(to)],
  };
}

export function toRefusal({ code, message, hint }: Hold): Refusal {
  return { code, message, hint };
}

function identityGuards(
  { flavor }: FlavorReleases,
  images: readonly PlatformImage[],
  allowPartial: boolean,
): Refusal[] {
  const strangers = images
    .map(imageLabels)
    .filter(
      (labels) => labels[Label.flavor] && (labels[Label.flavor] !== flavor.name || labels[Label.stage] !== 'final'),
    );
  const missing = flavor.arch.filter((arch) => !images.some(({ platform }) => toArch(platform) === arch));
  const [stranger] = strangers.map((labels) => `${labels[Label.flavor] ?? ''} ${labels[Label.stage] ?? ''}`);
  if (stranger)
    return [
      { code: 'contradiction', message: `that image is ${stranger}, not ${flavor.name} final`, hint: 'Check --image.' },
    ];
  if (missing.length === 0 || (allowPartial && images.length > 0)) return [];
  return [
    {
      code: 'missing-architecture',
      message: `the release has no image for ${missing.join(', ')}`,
      hint: ALLOW_PARTIAL,
    },
  ];
}

/** The versions in the verified tags must not go back. Releases with no fixed tags also go by those in their other tags. */
async function findLowerVersion(
  { releases, channel }: Promotions,
  digest: Digest,
  current: Digest,
  isUnnamed: boolean,
): Promise<string | undefined> {
  const [own, held] = await Promise.all([releases.readValues(digest), releases.readValues(current)]);
  if (!own || !held) return undefined;
  const { flavor } = releases;
  const [verified, { final }] = [findChannelRules(flavor, channel), flavor.tags];
  const inTags = listValuesInRules(flavor, isUnnamed ? [...verified, ...final] : verified);
  const names = listOrderingVersions(inTags, Object.keys(own.values), own.values);
  const name = findHigherVersion(names, held.values, own.values);
  return name && `${own.values[name] ?? ''} is older than the ${channel} ${held.values[name] ?? ''}`;
}

/** A tag such as `3.12-verified` may be on another image than the flavor's verified one, even on another variant's. */
async function seriesGuard(
  { run, releases, timeline, entries, channel }: Promotions,
  digest: Digest,
  current: Digest | undefined,
  time: TimeOrder | undefined,
): Promise<Refusal[]> {
  const { values } = (await releases.readValues(digest)) ?? {};
  if (!values) return [];
  const [main] = await releases.evaluate(channel, time, values);
  const refusals: Refusal[] = [];
  const [first] = releases.channelRepositories(channel);
  const store = first ? run.registries.open(first.target.repository) : releases.store;
  for (const { name: tag, versions = [] } of main?.tags ?? []) {
    const stored = versions.length > 0 ? (await store.resolve(tag))?.digest : undefined;
    if (!stored) continue;
    const holder = entries.findLast((entry) => isStoredAs(entry, stored))?.to.digest ?? stored;
    if (holder === digest || holder === current || timeline.rolledBack.has(holder)) continue;
    const held = (await releases.readValues(stored, store))?.values ?? {};
    const name = findHigherVersion(versions, held, values);
    if (name === undefined) continue;
    const message = `${values[name] ?? ''} is older than the ${held[name] ?? ''} that ${tag} names`;
    refusals.push({ code: 'older', message, hint: 'Give --allow-older to move it back.' });
  }
  return refusals;
}

async function olderGuard(promotions: Promotions, digest: Digest, current: Digest): Promise<Refusal[]> {
  const { run, releases, channel, namedChannel } = promotions;
  if (namedChannel && !(await releases.resolve(current))) {
    const message = `${channel} holds ${shortDigest(current)}, which is not a release, so the two cannot be ordered`;
    run.context.emit(warningAbout(releases.flavor.name, message));
    return [];
  }
  const [own, verified] = (await releases.nameBoth(digest, current)) ?? [
    await releases.name(digest),
    await releases.name(current),
  ];
  const [ownName, verifiedName] = [own?.tag ?? shortDigest(digest), verified?.tag ?? shortDigest(current)];
  const hint = 'Use "imgbuild rollback", or give --allow-older.';
  const lower = await findLowerVersion(promotions, digest, current, !own || !verified);
  if (lower !== undefined) return [{ code: 'older', message: lower, hint }];
  const order = await releases.compare(digest, current);
  if (order !== undefined && order >= 0) return [];
  if (verified && isFuture(verified)) {
    if (run.mock) return [];
    const message = `the ${channel} release is ${verifiedName}, whose date is in the future`;
    return [{ code: 'future-verified', message, hint: 'To replace it, run this command once with --allow-older.' }];
  }
  if (order !== undefined)
    return [{ code: 'older', message: `${ownName} is older than the ${channel} ${verifiedName}`, hint }];
  const message = `${ownName} may be older than the ${channel} ${verifiedName}: the two cannot be ordered`;
  if (verified && orderKind(verified) !== 'none') return [{ code: 'older', message, hint }];
  run.context.emit({ type: 'warning', message });
  return [];
}
