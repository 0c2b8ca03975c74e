import { usageError } from '../../base/errors.js';
import { warningAbout } from '../../base/events.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { toArch } from '../../base/names/platform.js';
import { formatReference, formatRepository } from '../../base/names/reference.js';
import { parseDate } from '../../base/time.js';
import { Label } from '../../catalog/labels.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { isFuture, refuseFutureDate } from '../../catalog/releases/future.js';
import { listValuesInRules } from '../../config/project/flavor-values.js';
import { orderKind, type TimeOrder } from '../../config/tags/order.js';
import { findHigherVersion, listOrderingVersions } from '../../config/tags/values.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';
import { ALLOW_PARTIAL, type Refusal } from '../write/refusal.js';
import { checkEvidence } from './evidence.js';
import { findMealkit } from './mealkit.js';
import { Promotions, type TransitionResult } from './promotions.js';
import { readReleaseTree } from './release-tree.js';

export interface PromoteOptions {
  readonly flavor: string;
  /** A reference, or a tag, date or digest in the final repository. Default: the newest release. */
  readonly image?: string;
  /** Promote that day's release. */
  readonly date?: string;
  readonly dryRun?: boolean;
  readonly allowOlder?: boolean;
  readonly allowPartial?: boolean;
  /** Promote a release whose date is in the future. */
  readonly allowFuture?: boolean;
  /** Promote without the evidence, or after a rollback. Needs a `reason`. */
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
  return Promotions.change(given, { flavor, action: 'promote' }, (promotions) =>
    promote(promotions, { ...options, reason, date }),
  );
}

async function promote(promotions: Promotions, options: PromoteOptions): Promise<TransitionResult> {
  const { dryRun, force, reason, date, allowPartial = false } = options;
  const { run, flavor, releases } = promotions;
  const digest = await resolveRelease(run, releases, options.image, date);
  if (typeof digest !== 'string') return promotions.refused({}, [digest], dryRun);

  const release = await releases.name(digest);
  refuseFutureDate({ date: release?.time?.date, mock: run.mock }, options);

  const { open } = promotions.timeline;
  const finished = dryRun ? undefined : await promotions.finishOpen();
  if (finished && open?.action === 'promote' && open.to.digest === digest) return finished;

  const [{ images }, current] = await Promise.all([readReleaseTree(run, releases, digest), releases.verifiedDigest()]);
  const { passes, gaps } = await checkEvidence(run, flavor, images, digest);
  const from = current && (await promotions.findPoint(current));
  const to = { digest, tag: release?.tag };

  const undone = promotions.timeline.rolledBack.get(digest);
  const forceable = [
    ...gaps,
    ...(undone
      ? [
          {
            code: 'rolled-back',
            message: `${undone.by} rolled this release back at ${undone.at}`,
            hint: 'Give --force and --reason to promote it again.',
          },
        ]
      : []),
  ];
  const older = options.allowOlder
    ? []
    : [
        ...(!current || current === digest ? [] : await olderGuard(run, releases, digest, current)),
        ...(await seriesGuard(promotions, digest, current, release?.time)),
      ];
  const refusals = [...(force ? [] : forceable), ...identityGuards(releases, images, allowPartial), ...older];
  if (refusals.length > 0) return promotions.refused({ from, to, evidence: passes }, refusals, dryRun);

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
  releases: FlavorReleases,
  digest: Digest,
  current: Digest,
  isUnnamed: boolean,
): Promise<string | undefined> {
  const [own, held] = await Promise.all([releases.readValues(digest), releases.readValues(current)]);
  if (!own || !held) return undefined;
  const { flavor } = releases;
  const { verified, final } = flavor.tags;
  const inTags = listValuesInRules(flavor, isUnnamed ? [...verified, ...final] : verified);
  const names = listOrderingVersions(inTags, Object.keys(own.values), own.values);
  const name = findHigherVersion(names, held.values, own.values);
  return name && `${own.values[name] ?? ''} is older than the verified ${held.values[name] ?? ''}`;
}

/** A tag such as `3.12-verified` may be on another image than the flavor's verified one, even on another variant's. */
async function seriesGuard(
  { releases, timeline }: Promotions,
  digest: Digest,
  current: Digest | undefined,
  time: TimeOrder | undefined,
): Promise<Refusal[]> {
  const { values } = (await releases.readValues(digest)) ?? {};
  if (!values) return [];
  const [main] = await releases.evaluate('verified', time, values);
  const refusals: Refusal[] = [];
  for (const { name: tag, versions = [] } of main?.tags ?? []) {
    const holder = versions.length > 0 ? await releases.resolve(tag) : undefined;
    if (!holder || holder === digest || holder === current || timeline.rolledBack.has(holder)) continue;
    const held = (await releases.readValues(holder))?.values ?? {};
    const name = findHigherVersion(versions, held, values);
    if (name === undefined) continue;
    const message = `${values[name] ?? ''} is older than the ${held[name] ?? ''} that ${tag} names`;
    refusals.push({ code: 'older', message, hint: 'Give --allow-older to move it back.' });
  }
  return refusals;
}

async function olderGuard(run: Run, releases: FlavorReleases, digest: Digest, current: Digest): Promise<Refusal[]> {
  const [own, verified] = (await releases.nameBoth(digest, current)) ?? [
    await releases.name(digest),
    await releases.name(current),
  ];
  const [ownName, verifiedName] = [own?.tag ?? shortDigest(digest), verified?.tag ?? shortDigest(current)];
  const hint = 'Use "imgbuild rollback", or give --allow-older.';
  const lower = await findLowerVersion(releases, digest, current, !own || !verified);
  if (lower !== undefined) return [{ code: 'older', message: lower, hint }];
  const order = await releases.compare(digest, current);
  if (order !== undefined && order >= 0) return [];
  if (verified && isFuture(verified)) {
    if (run.mock) return [];
    const message = `the verified release is ${verifiedName}, whose date is in the future`;
    return [{ code: 'future-verified', message, hint: 'To replace it, run this command once with --allow-older.' }];
  }
  if (order !== undefined)
    return [{ code: 'older', message: `${ownName} is older than the verified ${verifiedName}`, hint }];
  const message = `${ownName} may be older than the verified ${verifiedName}: the two cannot be ordered`;
  if (verified && orderKind(verified) !== 'none') return [{ code: 'older', message, hint }];
  run.context.emit({ type: 'warning', message });
  return [];
}
