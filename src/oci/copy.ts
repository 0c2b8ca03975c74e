import { allFinished } from '../base/collections.js';
import { failure } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatRepository, sameRepository } from '../base/names/reference.js';
import { manifestName, requireManifest, storedBlobs } from './content.js';
import { isIndex, type Descriptor, type Manifest } from './manifest.js';
import { MANIFEST_TYPES } from './parse-manifest.js';
import type { DeliveryOptions, Store } from './store.js';

const MAX_NESTING = 8;

/** Makes `root` and all that it names present in `target`, children before parents. Never writes a tag. */
export async function copyContent(
  source: Store,
  target: Store,
  root: Descriptor,
  options: DeliveryOptions = {},
): Promise<void> {
  if (sameRepository(source.repository, target.repository)) return;

  const copyBlob = (blob: Descriptor): Promise<unknown> =>
    target.putBlob(blob, { repository: source.repository, open: () => source.openBlob(blob) }, options);

  const copyManifest = (entry: Descriptor, depth: number): Promise<void> =>
    target.cache.copies.run(entry.digest, async () => {
      if (!options.assumeEmpty && (await hasCompleteManifest(target, entry))) return;
      const manifest = await readManifest(source, target, entry, depth);
      const { blobs, children } = splitParts(manifest);
      await allFinished([...blobs.map(copyBlob), ...children.map((child) => copyManifest(child, depth + 1))]);
      await target.putManifest(manifest);
    });

  await copyManifest(root, 0);
}

/** Stores a manifest that `source` does not have itself, with the blobs that it does. */
export async function copyRewritten(
  source: Store,
  target: Store,
  manifest: Manifest,
  options: DeliveryOptions = {},
): Promise<void> {
  if (!options.assumeEmpty && (await target.resolve(manifest.descriptor.digest))) return;
  const { repository } = source;
  await allFinished(
    storedBlobs(manifest).map((blob) =>
      target.putBlob(blob, { repository, open: () => source.openBlob(blob) }, options),
    ),
  );
  await target.putManifest(manifest);
}

/** The blobs that `copyContent` would have to mount or send, each once. Writes nothing. */
export async function missingBlobs(source: Store, target: Store, root: Descriptor): Promise<Descriptor[]> {
  if (sameRepository(source.repository, target.repository)) return [];
  const seen = new Set<Digest>();
  const isNew = ({ digest }: Descriptor): boolean => !seen.has(digest) && Boolean(seen.add(digest));

  const visit = async (entry: Descriptor, depth: number): Promise<Descriptor[]> => {
    if (await hasCompleteManifest(target, entry)) return [];
    const { blobs, children } = splitParts(await readManifest(source, target, entry, depth));
    const found = await Promise.all([
      ...blobs.filter(isNew).map(async (blob) => ((await target.hasBlob(blob)) ? [] : [blob])),
      ...children.filter(isNew).map((child) => visit(child, depth + 1)),
    ]);
    return found.flat();
  };
  return visit(root, 0);
}

/** A registry takes a manifest only after its children. In a layout, other programs write files in any order. */
async function hasCompleteManifest(target: Store, { digest }: Descriptor): Promise<boolean> {
  return target.repository.kind === 'registry' && (await target.resolve(digest)) !== undefined;
}

async function readManifest(source: Store, target: Store, { digest }: Descriptor, depth: number): Promise<Manifest> {
  const local = target.repository.kind === 'layout' ? await target.getManifest(digest) : undefined;
  const manifest = local ?? (await requireManifest(source, digest));
  if (depth < MAX_NESTING || !isIndex(manifest.descriptor)) return manifest;
  const name = manifestName(source, digest);
  throw failure(
    'manifest-invalid',
    `cannot copy ${name} to ${formatRepository(target.repository)}: indexes nest too deeply`,
    {
      hint: `imgbuild copies at most ${MAX_NESTING} levels of indexes.`,
    },
  );
}

function splitParts(manifest: Manifest): { blobs: Descriptor[]; children: Descriptor[] } {
  const entries = manifest.body.manifests ?? [];
  const isManifest = ({ mediaType }: Descriptor): boolean => MANIFEST_TYPES.includes(mediaType);
  // BuildKit's cache indexes list layers directly.
  const blobs = [...storedBlobs(manifest), ...entries.filter((entry) => !isManifest(entry))];
  return { blobs, children: entries.filter(isManifest) };
}
