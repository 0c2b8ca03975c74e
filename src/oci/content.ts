import { Readable } from 'node:stream';
import { failure, type ImgbuildError } from '../base/errors.js';
import { digestAlgorithm, hashContent, isDigest } from '../base/names/digest.js';
import { formatRepository } from '../base/names/reference.js';
import { formatBytes } from '../base/text.js';
import type { Descriptor, Manifest } from './manifest.js';
import type { Store } from './store.js';

/** For configs and other small blobs. */
export async function readBlob(store: Store, blob: Descriptor, maxBytes: number): Promise<Buffer> {
  if (blob.size > maxBytes) {
    const sizes = `${formatBytes(blob.size)}, over the limit of ${formatBytes(maxBytes)}`;
    throw failure('blob-too-large', `the blob ${blob.digest} in ${formatRepository(store.repository)} is ${sizes}`);
  }
  return embeddedContent(blob) ?? readAll(await store.openBlob(blob));
}

/** The content that a descriptor carries itself, if it matches the digest. A store need not hold that again. */
export function embeddedContent({ data, digest, size }: Descriptor): Buffer | undefined {
  const bytes = typeof data === 'string' ? Buffer.from(data, 'base64') : undefined;
  return bytes?.length === size && hashContent(bytes, digestAlgorithm(digest)) === digest ? bytes : undefined;
}

export async function readAll(stream: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of stream) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks);
}

export async function writeBlob(store: Store, mediaType: string, bytes: Uint8Array): Promise<Descriptor> {
  const blob = { mediaType, digest: hashContent(bytes), size: bytes.length };
  const content = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  await store.putBlob(blob, { open: () => Promise.resolve(Readable.from([content], { objectMode: false })) });
  return blob;
}

export async function requireManifest(store: Store, tagOrDigest: string): Promise<Manifest> {
  const manifest = await store.getManifest(tagOrDigest);
  if (manifest) return manifest;
  throw failure('manifest-missing', `${manifestName(store, tagOrDigest)} does not exist`, {
    hint: 'Check the name. If the image was deleted, build or push it again.',
  });
}

export function manifestName({ repository }: Store, tagOrDigest: string): string {
  return `${formatRepository(repository)}${isDigest(tagOrDigest) ? '@' : ':'}${tagOrDigest}`;
}

/** The config and layers that a store has to hold. Non-distributable layers stay at their `urls`. */
export function storedBlobs({ body }: Manifest): Descriptor[] {
  const isForeign = ({ mediaType, urls }: Descriptor): boolean =>
    Boolean(urls?.length) && /\.(nondistributable|foreign)\./.test(mediaType);
  return [...(body.config ? [body.config] : []), ...(body.layers ?? []).filter((layer) => !isForeign(layer))];
}

export function blobMissing(repository: string, { digest }: Descriptor): ImgbuildError {
  return failure('blob-missing', `${repository} lacks the blob ${digest}`, {
    hint: 'The image in that repository is incomplete. Build or push it again.',
  });
}

export function tagMoved(name: string): ImgbuildError {
  return failure('tag-moved', `${name} was moved by another writer in the meantime`, {
    hint: 'Run the command again. It will read the new value of the tag.',
  });
}

/** Each chunk is valid only until the next is asked for: they share one buffer. */
export async function* inChunks(stream: AsyncIterable<Buffer>, size: number): AsyncGenerator<Buffer> {
  const chunk = Buffer.allocUnsafe(Math.max(1, size));
  let filled = 0;
  for await (const piece of stream) {
    for (let taken = 0; taken < piece.length;) {
      const copied = piece.copy(chunk, filled, taken);
      taken += copied;
      filled = (filled + copied) % chunk.length;
      if (filled === 0) yield chunk;
    }
  }
  if (filled > 0) yield chunk.subarray(0, filled);
}
