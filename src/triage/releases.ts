import pLimit from 'p-limit';
import { usageError } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatReference, parseReference, tagOrDigest } from '../base/names/reference.js';
import type { FlavorReleases } from '../catalog/releases/flavor-releases.js';
import { orderKind } from '../config/tags/order.js';
import { requireManifest } from '../oci/content.js';
import { findImage, type PlatformImage } from '../oci/image.js';
import type { Run } from '../run/run.js';
import type { TriageRelease } from './findings.js';

const LOOKUPS_AT_ONCE = 16;

/** Each may be a reference, a tag, a digest or a date. */
export async function resolveEnds(
  releases: FlavorReleases,
  given: { good?: string; bad?: string },
): Promise<{ good: TriageRelease; bad: TriageRelease }> {
  const resolve = async (end: 'good' | 'bad', fallback: string | undefined): Promise<TriageRelease> => {
    const text = given[end] ?? fallback ?? '';
    const { reference, digest } = text === '' ? {} : await releases.find(text);
    if (!reference || !digest)
      throw usageError('triage-end-missing', `the ${end} end${text && `, ${text},`} does not exist`, {
        hint: `Name a release with --${end}.`,
      });
    return {
      name: (await releases.name(digest))?.tag ?? text,
      ref: formatReference({ repository: reference.repository, digest }),
    };
  };
  const [good, bad] = await Promise.all([
    resolve('good', (await releases.verifiedTags())[0]),
    resolve('bad', given.bad ?? (await releases.current())),
  ]);
  if (releaseDigest(good) !== releaseDigest(bad)) return { good, bad };
  throw usageError('triage-nothing', `both ends are the same image, ${bad.name}`, {
    hint: 'Name others with --good and --bad.',
  });
}

/** The ends and the releases between them, oldest first. Releases of the same image count once. */
export async function releasesBetween(
  releases: FlavorReleases,
  good: TriageRelease,
  bad: TriageRelease,
): Promise<TriageRelease[]> {
  const [goodDigest, badDigest] = [releaseDigest(good), releaseDigest(bad)];
  const [first, last] = (goodDigest && badDigest && (await releases.nameBoth(goodDigest, badDigest))) ?? [
    releases.tags.read(good.name),
  ];
  const tags = first ? (await releases.sequence(orderKind(first))).map(({ tag }) => tag).reverse() : [];
  const [from, to] = [tags.indexOf(first?.tag ?? ''), tags.indexOf(last?.tag ?? '')];
  if (goodDigest && badDigest && last && ((await releases.compare(goodDigest, badDigest)) ?? 0) > 0) {
    throw usageError('triage-order', `the good end, ${good.name}, is later than the bad one, ${bad.name}`, {
      hint: 'Swap them.',
    });
  }
  const between = from < 0 ? [] : tags.slice(from + 1, to < 0 ? undefined : to);
  const held = await pLimit(LOOKUPS_AT_ONCE).map(between, async (name) => ({
    name,
    digest: await releases.resolve(name),
  }));
  const nights = new Map([[releaseDigest(good), good]]);
  for (const { name, digest } of held) {
    if (digest && !nights.has(digest))
      nights.set(digest, { name, ref: formatReference({ repository: releases.store.repository, digest }) });
    if (digest === releaseDigest(bad)) return [...nights.values()];
  }
  return [...nights.values(), bad];
}

export async function readImage(
  { registries }: Run,
  { ref }: TriageRelease,
  arch: string,
): Promise<PlatformImage | undefined> {
  const reference = parseReference(ref);
  const store = registries.open(reference.repository);
  return findImage(store, await requireManifest(store, tagOrDigest(reference)), arch);
}

function releaseDigest({ ref }: TriageRelease): Digest | undefined {
  return parseReference(ref).digest;
}
