import { usageError } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatReference, parseReference, tagOrDigest } from '../base/names/reference.js';
import { isDate } from '../base/time.js';
import { Catalog, fixedTagsOf, mainMovingTag, newestTags, type Shelf } from '../catalog/releases.js';
import { compareReleaseOrders } from '../config/tags/order.js';
import { requireManifest } from '../oci/content.js';
import { findImage, type PlatformImage } from '../oci/image.js';
import type { Run } from '../run/run.js';
import type { TriageRelease } from './findings.js';

/** Each may be a reference, a tag, a digest or a date. */
export async function resolveEnds(
  run: Run,
  shelf: Shelf,
  given: { good?: string; bad?: string },
): Promise<{ good: TriageRelease; bad: TriageRelease }> {
  const resolve = async (end: 'good' | 'bad', fallback: string | undefined): Promise<TriageRelease> => {
    const text = given[end] ?? fallback ?? '';
    const name = isDate(text) ? ((await fixedTagsOf(shelf)).find(({ age }) => age.date === text)?.name ?? text) : text;
    const reference = name === '' ? undefined : new Catalog(run).reference(shelf, name);
    const held = reference && (await run.registries.open(reference.repository).resolve(tagOrDigest(reference)));
    if (!held)
      throw usageError('triage-end-missing', `the ${end} end${name && `, ${name},`} does not exist`, {
        hint: `Name one with --${end}.`,
      });
    const dated = (await newestTags(shelf, [held.digest])).get(held.digest);
    return {
      name: dated?.name ?? name,
      ref: formatReference({ repository: reference.repository, digest: held.digest }),
    };
  };
  const [good, bad] = await Promise.all([
    resolve('good', mainMovingTag(shelf.verified)),
    resolve('bad', mainMovingTag(shelf.released)),
  ]);
  if (releaseDigest(good) !== releaseDigest(bad)) return { good, bad };
  throw usageError('triage-nothing', `both ends are the same image, ${bad.name}`, {
    hint: 'Name others with --good and --bad.',
  });
}

/** The ends and the dated tags between them, oldest first. Nights that shipped the same image count once. */
export async function releasesBetween(shelf: Shelf, good: TriageRelease, bad: TriageRelease): Promise<TriageRelease[]> {
  const tags = (await fixedTagsOf(shelf)).reverse();
  const [from, to] = [good, bad].map((end) => tags.find(({ name }) => name === end.name)?.age);
  if (from && to && compareReleaseOrders(from, to) > 0) {
    throw usageError('triage-order', `the good end, ${good.name}, is later than the bad one, ${bad.name}`, {
      hint: 'Swap them.',
    });
  }
  const between = tags.filter(
    ({ age }) => from && compareReleaseOrders(age, from) > 0 && (!to || compareReleaseOrders(age, to) < 0),
  );
  const held = await Promise.all(
    between.map(async ({ name }) => ({ name, digest: (await shelf.store.resolve(name))?.digest })),
  );
  const nights = new Map([[releaseDigest(good), good]]);
  for (const { name, digest } of held) {
    if (digest && !nights.has(digest))
      nights.set(digest, { name, ref: formatReference({ repository: shelf.store.repository, digest }) });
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
