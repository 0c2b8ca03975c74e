import { usageError } from '../../base/errors.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { toArch } from '../../base/names/platform.js';
import { formatReference, formatRepository, tagOrDigest } from '../../base/names/reference.js';
import { parseDate } from '../../base/time.js';
import { Label } from '../../catalog/labels.js';
import { Catalog, fixedTagsOf, newestTags, verifiedDigest, type FixedTag, type Shelf } from '../../catalog/releases.js';
import { compareReleaseOrders } from '../../config/tags/order.js';
import { imageLabels, readImageTree, type PlatformImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';
import { ALLOW_PARTIAL, type Refusal } from '../write/refusal.js';
import { checkEvidence } from './evidence.js';
import { findMealkit } from './mealkit.js';
import { Promotions, type TransitionResult } from './promotions.js';

export interface PromoteOptions {
  readonly flavor: string;
  /** A reference, or a tag or digest in the final repository. Default: the newest fixed tag. */
  readonly image?: string;
  /** Promote that day's release. */
  readonly date?: string;
  readonly dryRun?: boolean;
  readonly allowOlder?: boolean;
  readonly allowPartial?: boolean;
  /** Promote without the evidence, or after a rollback. Needs a `reason`. */
  readonly force?: boolean;
  readonly reason?: string;
}

export async function promoteFlavor(given: Run, options: PromoteOptions): Promise<TransitionResult> {
  const { dryRun, force, allowPartial = false } = options;
  const reason = options.reason?.trim() === '' ? undefined : options.reason;
  if (force && reason === undefined)
    throw usageError('invalid-option', '--force needs --reason', { hint: 'It goes into the history.' });
  if (options.image !== undefined && options.date !== undefined)
    throw usageError('invalid-option', 'give --image or --date, not both');
  const date = options.date === undefined ? undefined : parseDate(options.date);
  const promotions = await Promotions.open(given, options.flavor);
  const { run, flavor } = promotions;
  const shelf = await promotions.finalShelf();
  const digest = await resolveRelease(run, shelf, options.image, date);
  if (typeof digest !== 'string') return promotions.refused({}, [digest], dryRun);

  const { open } = promotions.timeline;
  const finished = dryRun ? undefined : await promotions.finishOpen();
  if (finished && open?.action === 'promote' && open.to.digest === digest) return finished;

  const [{ images }, current] = await Promise.all([readImageTree(shelf.store, digest), verifiedDigest(shelf)]);
  const ages = await newestTags(shelf, current ? [digest, current] : [digest]);
  const { passes, gaps } = await checkEvidence(run, flavor, images, digest);
  const { line, rolledBack } = promotions.timeline;
  const from =
    current &&
    (line.findLast((point) => point.digest === current) ?? { digest: current, tag: ages.get(current)?.name });
  const to = { digest, tag: ages.get(digest)?.name };

  const undone = rolledBack.get(digest);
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
  const refusals = [
    ...(force ? [] : forceable),
    ...identityGuards(shelf, images, allowPartial),
    ...(options.allowOlder || !current || current === digest ? [] : olderGuard(ages.get(digest), ages.get(current))),
  ];
  if (refusals.length > 0) return promotions.refused({ from, to, evidence: passes }, refusals, dryRun);

  const mealkit = flavor.stages.includes('mealkit')
    ? await findMealkit(run, await new Catalog(run).shelf(flavor, 'mealkit'), images, ages.get(digest))
    : undefined;
  if (flavor.stages.includes('mealkit') && !mealkit) {
    run.context.emit({
      type: 'warning',
      message: `${flavor.name}: this release's mealkit is not published, so the mealkit's verified tags stay`,
    });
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
  shelf: Shelf,
  image: string | undefined,
  date: string | undefined,
): Promise<Digest | Refusal> {
  const repository = formatRepository(shelf.store.repository, run.cwd);
  const absent = (message: string): Refusal => ({
    code: 'not-released',
    message,
    hint: `Run "imgbuild publish ${shelf.flavor.name}", or name a release with --image.`,
  });
  if (image === undefined) {
    const tag = (await fixedTagsOf(shelf)).find(({ age }) => date === undefined || age.date === date);
    const held = tag && (await shelf.store.resolve(tag.name));
    return held?.digest ?? absent(`${repository} has no release of ${shelf.flavor.name}${date ? ` for ${date}` : ''}`);
  }
  const reference = new Catalog(run).reference(shelf, image);
  const held = await run.registries.open(reference.repository).resolve(tagOrDigest(reference));
  if (!held) return absent(`${formatReference(reference, run.cwd)} does not exist`);
  return (
    (await shelf.store.resolve(held.digest))?.digest ?? absent(`${shortDigest(held.digest)} is not in ${repository}`)
  );
}

function identityGuards({ flavor }: Shelf, images: readonly PlatformImage[], allowPartial: boolean): Refusal[] {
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

function olderGuard(own: FixedTag | undefined, verified: FixedTag | undefined): Refusal[] {
  if (!verified || (own && compareReleaseOrders(own.age, verified.age) >= 0)) return [];
  const message = own
    ? `${own.name} is older than the verified ${verified.name}`
    : `it has no fixed tag, so it may be older than the verified ${verified.name}`;
  return [{ code: 'older', message, hint: 'Use "imgbuild rollback", or give --allow-older.' }];
}
