import { Readable } from 'node:stream';
import { allFinished } from '../base/collections.js';
import { failure } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatRepository, sameRepository } from '../base/names/reference.js';
import { embeddedContent, manifestName, storedBlobs } from './content.js';
import { hasManifestType, readEntry, type FoundManifest } from './entries.js';
import { isIndex, type Descriptor, type Manifest } from './manifest.js';
import type { DeliveryOptions, Store } from './store.js';

const MAX_NESTING = 8;

export interface CopyOptions extends DeliveryOptions {
  /** Where to look for a manifest that the source has lost. */
  readonly spares?: readonly Store[];
}

/** What one entry needs in the target. */
interface Needs {
  /** The store that has the blobs and children. */
  readonly store: Store;
  readonly blobs: readonly Descriptor[];
  readonly children: readonly Descriptor[];
  /** Unless the target has it. */
  readonly manifest?: Manifest;
}

/** Makes `root` and all that it names present in `target`, children before parents and subjects before referrers. Never writes a tag. */
export async function copyContent(
  source: Store,
  target: Store,
  root: Descriptor,
  { assumeEmpty, spares }: CopyOptions = {},
): Promise<void> {
  const options = { spares, assumeEmpty: assumeEmpty && !sameRepository(source.repository, target.repository) };
  const copyEntry = (from: Store, entry: Descriptor, depth: number): Promise<void> =>
    target.cache.copies.run(entry.digest, async () => {
      const { store, blobs, children, manifest } = await readNeeds(from, target, entry, depth, options);
      await allFinished([
        ...largestFirst(blobs).map((blob) => copyBlob(store, target, blob, options)),
        ...children.map((child) => copyEntry(store, child, depth + 1)),
      ]);
      if (!manifest) return;
      // GitLab and Quay refuse a manifest before its subject, and BuildKit lists both in one index.
      if (manifest.body.subject) await target.cache.copies.started(manifest.body.subject.digest);
      await target.putManifest(manifest);
    });
  await copyEntry(source, root, 0);
}

/** Stores a manifest that `source` does not have itself, with the blobs that it does. */
export async function copyRewritten(
  source: Store,
  target: Store,
  manifest: Manifest,
  options: DeliveryOptions = {},
): Promise<void> {
  if (!options.assumeEmpty && (await isHeldByRegistry(target, manifest.descriptor))) return;
  await allFinished(largestFirst(storedBlobs(manifest)).map((blob) => copyBlob(source, target, blob, options)));
  await target.putManifest(manifest);
}

/** The blobs that `copyContent` would have to mount or send, each once. Writes nothing. */
export async function missingBlobs(
  source: Store,
  target: Store,
  root: Descriptor,
  { spares }: CopyOptions = {},
): Promise<Descriptor[]> {
  const seen = new Set<Digest>();
  const isNew = ({ digest }: Descriptor): boolean => !seen.has(digest) && Boolean(seen.add(digest));

  const visit = async (from: Store, entry: Descriptor, depth: number): Promise<Descriptor[]> => {
    const { store, blobs, children } = await readNeeds(from, target, entry, depth, { spares });
    const found = await Promise.all([
      ...blobs.map(async (blob) => ((blob === entry || isNew(blob)) && !(await target.hasBlob(blob)) ? [blob] : [])),
      ...children.filter(isNew).map((child) => visit(store, child, depth + 1)),
    ]);
    return found.flat();
  };
  return visit(source, root, 0);
}

/** What a store lacks below a manifest that it holds. In a registry, that costs one request for each entry of an index. */
export async function findLostParts(store: Store, manifest: Manifest): Promise<Descriptor[]> {
  const isLayout = store.repository.kind === 'layout';
  const checkBlob = async (blob: Descriptor): Promise<Descriptor[]> => ((await store.hasBlob(blob)) ? [] : [blob]);
  const checkEntry = async (entry: Descriptor): Promise<Descriptor[]> => {
    if (!hasManifestType(entry))
      return (await store.hasBlob(entry)) || (await store.getUnknownManifest(entry)) ? [] : [entry];
    if (!(await store.resolve(entry.digest))) return [entry];
    const child = isLayout || isIndex(entry) ? await store.getManifest(entry.digest) : undefined;
    return child ? findLostParts(store, child) : [];
  };
  const lost = await Promise.all([
    ...(isLayout ? storedBlobs(manifest) : []).map(checkBlob),
    ...(manifest.body.manifests ?? []).map(checkEntry),
  ]);
  return lost.flat();
}

/** A copy takes at least as long as its largest blob, so that one must not start last. */
function largestFirst(blobs: readonly Descriptor[]): Descriptor[] {
  return blobs.toSorted((left, right) => right.size - left.size);
}

function copyBlob(source: Store, target: Store, blob: Descriptor, options: DeliveryOptions): Promise<unknown> {
  const embedded = embeddedContent(blob);
  // An upload has one connection, and its chunks need the memory that ranges would take.
  const singleConnection = target.repository.kind === 'registry';
  const from = embedded
    ? { open: () => Promise.resolve(Readable.from([embedded], { objectMode: false })) }
    : { repository: source.repository, open: () => source.openBlob(blob, { singleConnection }) };
  return target.putBlob(blob, from, options);
}

/**
 * A registry keeps the blobs of a manifest that it holds, but it lets anyone delete the children of an index.
 * In a layout, other programs write files in any order, so there a manifest proves nothing.
 */
async function readNeeds(
  source: Store,
  target: Store,
  entry: Descriptor,
  depth: number,
  { assumeEmpty, spares }: CopyOptions,
): Promise<Needs> {
  const isHeld = !assumeEmpty && (await isHeldByRegistry(target, entry));
  if (isHeld && !isIndex(entry)) return { store: source, blobs: [], children: [] };
  const found = await readManifest(source, target, entry, spares);
  if (!found) return { store: source, blobs: [entry], children: [] };
  const { store, manifest } = found;
  if (depth >= MAX_NESTING && isIndex(manifest.descriptor)) {
    throw failure(
      'manifest-invalid',
      `cannot copy ${manifestName(source, entry.digest)} to ${formatRepository(target.repository)}: indexes nest too deeply`,
      { hint: `imgbuild copies at most ${MAX_NESTING} levels of indexes.` },
    );
  }
  const children = manifest.body.manifests ?? [];
  return { store, blobs: storedBlobs(manifest), children, manifest: isHeld ? undefined : manifest };
}

async function isHeldByRegistry(target: Store, entry: Descriptor): Promise<boolean> {
  if (target.repository.kind !== 'registry') return false;
  return Boolean(await (hasManifestType(entry) ? target.resolve(entry.digest) : target.getUnknownManifest(entry)));
}

/** Undefined for an entry that is a plain blob. */
async function readManifest(
  source: Store,
  target: Store,
  entry: Descriptor,
  spares: CopyOptions['spares'],
): Promise<FoundManifest | undefined> {
  if (!hasManifestType(entry)) {
    const manifest = await source.getUnknownManifest(entry);
    return manifest && { store: source, manifest };
  }
  const local = target.repository.kind === 'layout' ? await target.getManifest(entry.digest) : undefined;
  return local ? { store: source, manifest: local } : readEntry(source, entry, spares);
}
