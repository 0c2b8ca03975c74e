import { failure } from '../base/errors.js';
import { isDigest, type Digest } from '../base/names/digest.js';
import { toArch, formatPlatform, linuxPlatform, type Arch, type Platform } from '../base/names/platform.js';
import { manifestName, readBlob, requireManifest } from './content.js';
import { readEntry } from './entries.js';
import { isIndex, MediaType, type Descriptor, type Manifest } from './manifest.js';
import { isObject, parseObject } from './parse-manifest.js';
import type { Store } from './store.js';

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;
const MAX_NESTING = 8;
const MAX_ENTRIES = 1000;
export const ATTESTED_DIGEST = 'vnd.docker.reference.digest';
export const REFERENCE_TYPE = 'vnd.docker.reference.type';

export interface ImageConfig extends Partial<Platform> {
  readonly created?: string;
  readonly config?: {
    readonly Env?: readonly string[] | null;
    readonly Entrypoint?: readonly string[] | null;
    readonly WorkingDir?: string;
    readonly OnBuild?: readonly string[] | null;
    readonly Labels?: Readonly<Record<string, string>> | null;
  };
  readonly history?: readonly { readonly created_by?: string; readonly empty_layer?: boolean }[];
}

/** One runnable image. */
export interface PlatformImage {
  readonly store: Store;
  /** As its index lists it. */
  readonly entry: Descriptor;
  readonly manifest: Manifest;
  readonly config: ImageConfig;
  /** From the config, which is what a runtime goes by, in normal form. */
  readonly platform: Platform;
  readonly attestations: readonly Descriptor[];
}

/** What a reference holds, however it is wrapped. */
export interface ImageTree {
  readonly store: Store;
  readonly root: Manifest;
  readonly images: readonly PlatformImage[];
  /** Entries that are neither an image nor an image's attestation. */
  readonly others: readonly Descriptor[];
  /** Where else to look for a manifest that the store has lost. */
  readonly spares?: readonly Store[];
}

export async function readImageTree(store: Store, tagOrDigest: string, spares?: readonly Store[]): Promise<ImageTree> {
  const root = await requireManifest(store, tagOrDigest);
  const entries = await readLeaves(store, root, spares);
  const images: PlatformImage[] = [];
  const others: Descriptor[] = [];
  const read = await Promise.all(
    entries
      .filter((entry) => !attestedDigest(entry))
      .map(async (entry) => ({ entry, image: await readImage(store, entry, entries, root, spares) })),
  );
  for (const { entry, image } of read) {
    if (image) images.push(image);
    else others.push(entry);
  }
  return { store, root, images, others, spares };
}

/** The image for a Linux architecture. Reads no other image's manifest, unless the index leaves platforms out. */
export async function findImage(store: Store, root: Manifest, arch: Arch): Promise<PlatformImage | undefined> {
  const entries = await readLeaves(store, root);
  const fits = (platform: Platform): boolean => formatPlatform(platform) === linuxPlatform(arch);
  for (const entry of entries) {
    if (attestedDigest(entry) || (entry.platform && !fits(entry.platform))) continue;
    const image = await readImage(store, entry, entries, root);
    if (image && fits(image.platform)) return image;
  }
  return undefined;
}

/** Uses the platforms that the index lists, so it works on an index whose children are gone. */
export async function listPlatforms(store: Store, root: Manifest): Promise<string[]> {
  const entries = (await readLeaves(store, root)).filter((entry) => !attestedDigest(entry));
  const platforms = await Promise.all(
    entries.map(async (entry) => entry.platform ?? (await readImage(store, entry, [], root))?.platform),
  );
  return platforms.flatMap((platform) => (platform && platform.os !== 'unknown' ? [formatPlatform(platform)] : []));
}

export function attestedDigest({ annotations }: Descriptor): Digest | undefined {
  const digest = annotations?.[ATTESTED_DIGEST];
  return annotations?.[REFERENCE_TYPE] === 'attestation-manifest' && isDigest(digest) ? digest : undefined;
}

export function imageLabels({ config }: PlatformImage): Readonly<Record<string, string>> {
  return config.config?.Labels ?? {};
}

/** The compressed size of its layers. */
export function imageSize({ manifest }: PlatformImage): number {
  return (manifest.body.layers ?? []).reduce((sum, { size }) => sum + size, 0);
}

/** The digests of its layers' uncompressed content, as its config lists them. */
export function layerDiffIds({ config }: PlatformImage): readonly unknown[] {
  const { rootfs } = config as { rootfs?: unknown };
  return isObject(rootfs) && Array.isArray(rootfs.diff_ids) ? rootfs.diff_ids : [];
}

/** The Dockerfile step that made each layer, where the history says. */
export function layerSteps({ config }: PlatformImage): (string | undefined)[] {
  return (
    (Array.isArray(config.history) ? (config.history as NonNullable<ImageConfig['history']>) : [])
      .filter((step) => !step.empty_layer)
      // BuildKit puts the values of all build args before the command.
      .map((step) => step.created_by?.replace(/^RUN \|\d+ .*?(?=\/bin\/(ba)?sh )/s, 'RUN ').replace(/ # buildkit$/, ''))
  );
}

/** Every entry that is not itself an index, each digest once. */
async function readLeaves(store: Store, root: Manifest, spares?: readonly Store[]): Promise<Descriptor[]> {
  const leaves = new Map<string, Descriptor>();
  const visited = new Set<Digest>();
  const visit = async (manifest: Manifest, depth: number): Promise<void> => {
    const entries = manifest.body.manifests ?? [];
    if (depth > MAX_NESTING || leaves.size + visited.size + entries.length > MAX_ENTRIES) {
      const limits = `more than ${MAX_ENTRIES} entries or ${MAX_NESTING} levels`;
      throw failure('manifest-invalid', `the index ${manifestName(store, root.descriptor.digest)} has ${limits}`);
    }
    for (const entry of entries) {
      if (!isIndex(entry)) leaves.set(entry.digest, leaves.get(entry.digest) ?? entry);
      else if (!visited.has(entry.digest)) {
        visited.add(entry.digest);
        await visit((await readEntry(store, entry, spares)).manifest, depth + 1);
      }
    }
  };
  if (!isIndex(root.descriptor)) return [root.descriptor];
  await visit(root, 0);
  return [...leaves.values()];
}

async function readImage(
  home: Store,
  entry: Descriptor,
  siblings: readonly Descriptor[],
  root: Manifest,
  spares?: readonly Store[],
): Promise<PlatformImage | undefined> {
  if (entry.mediaType !== MediaType.ociManifest && entry.mediaType !== MediaType.dockerManifest) return undefined;
  const { store, manifest } =
    entry.digest === root.descriptor.digest ? { store: home, manifest: root } : await readEntry(home, entry, spares);
  const blob = manifest.body.config;
  if (blob?.mediaType !== MediaType.ociConfig && blob?.mediaType !== MediaType.dockerConfig) return undefined;
  const config = await store.cache.configs.run(
    blob.digest,
    async () => parseObject(await readBlob(store, blob, MAX_CONFIG_BYTES)) ?? {},
  );
  const platform = detectPlatform(config, entry.platform);
  const attestations = siblings.filter((sibling) => attestedDigest(sibling) === entry.digest);
  return platform && { store, entry, manifest, config, platform, attestations };
}

function detectPlatform(config: ImageConfig, listed: Platform | undefined): Platform | undefined {
  const { os, architecture } = config;
  if (typeof os !== 'string' || typeof architecture !== 'string' || !os || os === 'unknown') return undefined;
  // Older builders put the variant in the index alone.
  const agrees = listed && toArch({ architecture: listed.architecture }) === toArch({ architecture });
  const [name = architecture, variant] = toArch({
    architecture,
    variant: config.variant ?? (agrees ? listed.variant : undefined),
  }).split('/');
  const version = config['os.version'] ?? listed?.['os.version'];
  const features = config['os.features'];
  return {
    architecture: name,
    os: os.toLowerCase(),
    ...(version ? { 'os.version': version } : {}),
    ...(features?.length ? { 'os.features': features } : {}),
    ...(variant ? { variant } : {}),
  };
}
