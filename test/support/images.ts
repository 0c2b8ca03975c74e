import { createCipheriv, createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import tar from 'tar-stream';
import { digestHex, hashContent, type Digest } from '../../src/base/names/digest.js';
import type { Platform } from '../../src/base/names/platform.js';
import { formatReference } from '../../src/base/names/reference.js';
import { writeBlob } from '../../src/oci/content.js';
import { encodeManifest, MediaType, type Annotations, type Descriptor, type Manifest } from '../../src/oci/manifest.js';
import type { Store } from '../../src/oci/store.js';

const TYPES = {
  oci: {
    index: MediaType.ociIndex,
    manifest: MediaType.ociManifest,
    config: MediaType.ociConfig,
    layer: 'application/vnd.oci.image.layer.v1.tar+gzip',
  },
  docker: {
    index: MediaType.dockerList,
    manifest: MediaType.dockerManifest,
    config: MediaType.dockerConfig,
    layer: 'application/vnd.docker.image.rootfs.diff.tar.gzip',
  },
};

export interface IndexSpec {
  /** Default: `oci`. */
  format?: keyof typeof TYPES;
  annotations?: Annotations;
  /** Without one, the root is pushed by digest. */
  tag?: string;
}

export interface ImageSpec extends IndexSpec {
  /** As the config spells it. Default: `amd64`. */
  arch?: string;
  variant?: string;
  labels?: Record<string, string>;
  /** Each becomes a gzipped tar of one file with this content. Default: one layer that names the architecture. */
  layers?: readonly (string | Uint8Array)[];
  /** Tar archives, in place of `layers`. */
  archives?: readonly Buffer[];
  /** Wraps the image in an index with a provenance attestation, as BuildKit does. */
  attested?: boolean;
}

export interface PushedIndex {
  root: Manifest;
  /** Of the root. */
  digest: Digest;
  /** `<repository>@<digest>` */
  ref: string;
  /** What an index that takes this one in would list. */
  entries: Descriptor[];
}

export interface PushedImage extends PushedIndex {
  /** The platform manifest. It is also the root, unless the image is attested. */
  manifest: Manifest;
  attestation?: Manifest;
  config: Descriptor;
  layers: Descriptor[];
}

/** Pushes a well-formed image with nothing to run in it. The same spec always gives the same digests. */
export async function pushImage(store: Store, spec: ImageSpec = {}): Promise<PushedImage> {
  const { format = 'oci', arch = 'amd64', variant, labels, annotations, attested, tag } = spec;
  const types = TYPES[format];
  const platform: Platform = { architecture: arch, os: 'linux', ...(variant && { variant }) };
  const archives = spec.archives ?? (await Promise.all((spec.layers ?? [`a layer for ${arch}`]).map(archiveOf)));
  const [config, ...layers] = await Promise.all([
    writeJson(store, types.config, {
      ...platform,
      config: { Labels: labels },
      rootfs: { type: 'layers', diff_ids: archives.map((archive) => hashContent(archive)) },
      history: archives.map((_, index) => ({ created_by: `COPY layer-${index} /` })),
    }),
    // Stored, not compressed, so that a layer is about as large as its content.
    ...archives.map((archive) => writeBlob(store, types.layer, gzipSync(archive, { level: 0 }))),
  ]);
  const manifest = encodeManifest({ schemaVersion: 2, mediaType: types.manifest, config, layers, annotations });
  const entry = { ...manifest.descriptor, platform };
  if (!attested) return { ...(await pushRoot(store, manifest, [entry], tag)), manifest, config, layers };

  const [attestation] = await Promise.all([pushAttestation(store, entry.digest), store.putManifest(manifest)]);
  const link = {
    ...attestation.descriptor,
    annotations: { 'vnd.docker.reference.digest': entry.digest, 'vnd.docker.reference.type': 'attestation-manifest' },
    platform: { architecture: 'unknown', os: 'unknown' },
  };
  return { ...(await pushIndex(store, [{ entries: [entry, link] }], { tag })), manifest, attestation, config, layers };
}

/** One flat index of images that the store holds already. */
export function pushIndex(
  store: Store,
  parts: readonly Pick<PushedIndex, 'entries'>[],
  { format = 'oci', annotations, tag }: IndexSpec = {},
): Promise<PushedIndex> {
  const manifests = parts.flatMap(({ entries }) => entries);
  const index = encodeManifest({ schemaVersion: 2, mediaType: TYPES[format].index, manifests, annotations });
  return pushRoot(store, index, manifests, tag);
}

/** Bytes that do not compress, the same for the same seed. */
export function noise(size: number, seed: string | number = 0): Buffer {
  const key = createHash('sha256').update(String(seed)).digest();
  return createCipheriv('aes-256-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(size));
}

async function pushRoot(store: Store, root: Manifest, entries: Descriptor[], tag?: string): Promise<PushedIndex> {
  await store.putManifest(root, tag === undefined ? undefined : { tag });
  const { digest } = root.descriptor;
  return { root, digest, entries, ref: formatReference({ repository: store.repository, digest }) };
}

async function pushAttestation(store: Store, image: Digest): Promise<Manifest> {
  const predicateType = 'https://slsa.dev/provenance/v0.2';
  const statement = await writeJson(store, 'application/vnd.in-toto+json', {
    _type: 'https://in-toto.io/Statement/v0.1',
    predicateType,
    subject: [{ name: 'image', digest: { sha256: digestHex(image) } }],
    predicate: { buildType: 'https://mobyproject.org/buildkit@v1' },
  });
  const rootfs = { type: 'layers', diff_ids: [statement.digest] };
  const config = await writeJson(store, MediaType.ociConfig, { architecture: 'unknown', os: 'unknown', rootfs });
  const layers = [{ ...statement, annotations: { 'in-toto.io/predicate-type': predicateType } }];
  const manifest = encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, config, layers });
  await store.putManifest(manifest);
  return manifest;
}

function writeJson(store: Store, mediaType: string, value: unknown): Promise<Descriptor> {
  return writeBlob(store, mediaType, Buffer.from(JSON.stringify(value)));
}

function archiveOf(content: string | Uint8Array): Promise<Buffer> {
  const pack = tar.pack();
  pack.entry({ name: digestHex(hashContent(content)).slice(0, 12), mtime: new Date(0) }, Buffer.from(content));
  pack.finalize();
  return buffer(pack);
}
