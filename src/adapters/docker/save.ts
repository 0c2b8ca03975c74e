import { createHash, type Hash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import path from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import type { Digest } from '../../base/names/digest.js';
import { blobPath } from '../../oci/layout/blobs.js';
import type { Descriptor } from '../../oci/manifest.js';

const GZIP_LAYER = 'application/vnd.oci.image.layer.v1.tar+gzip';
const BLOCK_BYTES = 1024 * 1024;

export interface SaveRequest {
  /** The image's ID, which on the classic store is the digest of its config. */
  readonly id: string;
  /** The layers to keep, by the digest of their uncompressed content. */
  readonly wanted: ReadonlySet<string>;
  /** Gets them compressed, where an OCI layout would have them. */
  readonly folder: string;
  readonly gzipLevel?: number;
}

export interface SavedImage {
  readonly config?: Buffer;
  readonly layers: ReadonlyMap<string, Descriptor>;
}

/** Reads what `docker save` gives on the classic store. Docker 25 names each file for its digest, and earlier ones do not. */
export async function readSavedImage(
  archive: NodeJS.ReadableStream,
  request: SaveRequest,
  signal: AbortSignal,
): Promise<SavedImage> {
  const extract = (await import('tar-stream')).default.extract();
  const layers = new Map<string, Descriptor>();
  let config: Buffer | undefined;
  const read = async (): Promise<void> => {
    for await (const entry of extract) {
      const { name, type } = entry.header;
      const named = `sha256:${path.posix.basename(name, '.json')}`;
      const content = Readable.from(entry, { objectMode: false });
      if (type === 'file' && named === request.id) config = await buffer(content);
      else if (type === 'file' && (request.wanted.has(named) || name.endsWith('.tar')))
        layers.set(...(await compressLayer(content, request, signal)));
      else content.resume();
    }
  };
  try {
    await Promise.all([read(), pipeline(archive, extract as unknown as NodeJS.WritableStream, { signal })]);
  } finally {
    extract.destroy();
  }
  return { config, layers };
}

async function compressLayer(
  content: Readable,
  { folder, gzipLevel }: SaveRequest,
  signal: AbortSignal,
): Promise<[Digest, Descriptor]> {
  const [plain, compressed] = [createHash('sha256'), createHash('sha256')];
  const draft = path.join(folder, 'layer');
  await mkdir(path.join(folder, 'blobs', 'sha256'), { recursive: true });
  const file = createWriteStream(draft);
  const gzip = createGzip({ level: gzipLevel, chunkSize: BLOCK_BYTES });
  await pipeline(content, hashInto(plain), gzip, hashInto(compressed), file, { signal });
  const digest: Digest = `sha256:${compressed.digest('hex')}`;
  await rename(draft, blobPath(folder, digest));
  return [`sha256:${plain.digest('hex')}`, { mediaType: GZIP_LAYER, digest, size: file.bytesWritten }];
}

function hashInto(hash: Hash): (chunks: AsyncIterable<Buffer>) => AsyncIterable<Buffer> {
  return async function* (chunks) {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  };
}
