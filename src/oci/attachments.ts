import { allFinished } from '../base/collections.js';
import type { Digest } from '../base/names/digest.js';
import { sameRepository } from '../base/names/reference.js';
import { writeBlob } from './content.js';
import { copyContent, copyRewritten } from './copy.js';
import { encodeManifest, MediaType, type Descriptor, type Manifest } from './manifest.js';
import { fallbackTag } from './referrers.js';
import type { Store } from './store.js';

const COSIGN_SUFFIXES = ['.sig', '.att', '.sbom'];
const BUILDKIT_ATTESTATION = 'application/vnd.docker.attestation.manifest.v1+json';
const MAX_DEPTH = 8;

/** A referrer, or one of cosign's tags. */
export interface Attachment {
  readonly store: Store;
  readonly subject: Digest;
  readonly manifest: Manifest;
  readonly tag?: string;
  /** For a manifest that is not in the store itself: one there that has the same blobs. */
  readonly original?: Descriptor;
  /** The content of its first layer, if that is not in the store either. */
  readonly firstLayer?: Buffer;
}

/** Everything attached to the digest, and to its attachments in turn. BuildKit's attestations go with their index. */
export async function findAttachments(store: Store, subject: Digest, depth = 0): Promise<Attachment[]> {
  if (depth > MAX_DEPTH) return [];
  const [referring, tags] = await Promise.all([
    store.referrers.list(subject),
    store.tags.startingWith(fallbackTag(subject)),
  ]);
  const cosignTags = COSIGN_SUFFIXES.map((suffix) => fallbackTag(subject) + suffix).filter((tag) => tags.includes(tag));
  const direct: Attachment[] = referring
    .filter(({ body }) => body.artifactType !== BUILDKIT_ATTESTATION)
    .map((manifest) => ({ store, subject, manifest }));
  for (const tag of cosignTags) {
    const manifest = await store.getManifest(tag);
    if (manifest) direct.push({ store, subject, manifest, tag });
  }
  const nested = await Promise.all(
    direct.map(({ manifest }) => findAttachments(store, manifest.descriptor.digest, depth + 1)),
  );
  return [...direct, ...nested.flat()];
}

/** In the given order, because some registries refuse a referrer before its subject. Writes only what is missing. */
export async function copyAttachments(attachments: readonly Attachment[], target: Store): Promise<void> {
  const subjects = new Set(attachments.map(({ subject }) => subject));
  const foreign = attachments.filter(({ store }) => !sameRepository(store.repository, target.repository));
  for (const subject of subjects) {
    const own = foreign.filter((attachment) => attachment.subject === subject);
    const distinct = new Map(own.map((attachment) => [attachment.manifest.descriptor.digest, attachment]));
    await allFinished(
      [...distinct.values()].map(async ({ store, manifest, original, firstLayer }) => {
        const layer = manifest.body.layers?.[0];
        if (firstLayer && layer && !(await target.hasBlob(layer))) await writeBlob(target, layer.mediaType, firstLayer);
        return original ? copyRewritten(store, target, manifest) : copyContent(store, target, manifest.descriptor);
      }),
    );
    const referring = new Map(
      own.filter(({ tag }) => !tag).map(({ manifest }) => [manifest.descriptor.digest, manifest]),
    );
    await target.referrers.register(subject, [...referring.values()]);
    for (const { tag, manifest } of own) if (tag) await mergeCosignTag(target, tag, manifest);
  }
}

/** cosign keeps every signature as a layer of one manifest. Replacing the target's would drop those made there. */
async function mergeCosignTag(target: Store, tag: string, incoming: Manifest): Promise<void> {
  const present = await target.getManifest(tag);
  const identity = ({ digest, annotations }: Descriptor): string => JSON.stringify([digest, annotations]);
  const without = (manifest: Manifest, other: Manifest): Descriptor[] => {
    const known = new Set(other.body.layers?.map(identity));
    return (manifest.body.layers ?? []).filter((layer) => !known.has(identity(layer)));
  };
  if (present && without(incoming, present).length === 0) return;
  const write = { tag, replaces: present?.descriptor.digest };
  if (!present || without(present, incoming).length === 0) return target.putManifest(incoming, write);
  const layers = [...(present.body.layers ?? []), ...without(incoming, present)];
  const rootfs = { type: 'layers', diff_ids: layers.map(({ digest }) => digest) };
  const config = await writeBlob(target, MediaType.ociConfig, Buffer.from(JSON.stringify({ config: {}, rootfs })));
  return target.putManifest(
    encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, config, layers }),
    write,
  );
}
