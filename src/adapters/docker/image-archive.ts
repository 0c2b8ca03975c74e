import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { formatReference, type Reference } from '../../base/names/reference.js';
import type { PlatformImage } from '../../oci/image.js';
import { MediaType, type Descriptor } from '../../oci/manifest.js';
import { parseObject } from '../../oci/parse-manifest.js';
import type { Engine } from './engine.js';

export interface ImageArchive {
  readonly image: PlatformImage;
  readonly as: Reference;
  /** What the archive holds besides the manifest. */
  readonly blobs: readonly Descriptor[];
  /** Takes the size of each piece of a blob as it is read. */
  readonly onBytes: (bytes: number) => void;
}

/** Streams an archive into the engine, as `docker load` does. Throws the error that the engine reports. */
export async function sendArchive(
  engine: Engine,
  { image, as, blobs, onBytes }: ImageArchive,
  signal: AbortSignal,
): Promise<void> {
  const { default: tar } = await import('tar-stream');
  const pack = tar.pack();
  const name = formatReference(as);
  const blobPath = ({ digest }: Descriptor): string => `blobs/${digest.replace(':', '/')}`;
  const { descriptor, bytes, body } = image.manifest;

  // The containerd store reads index.json, and the classic one manifest.json.
  const annotations = { 'io.containerd.image.name': name, 'org.opencontainers.image.ref.name': as.tag };
  const manifests = [{ ...descriptor, platform: image.platform, annotations }];
  const classic = {
    Config: body.config && blobPath(body.config),
    RepoTags: [name],
    Layers: body.layers?.map(blobPath),
  };
  pack.entry({ name: 'oci-layout' }, JSON.stringify({ imageLayoutVersion: '1.0.0' }));
  pack.entry({ name: 'index.json' }, JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests }));
  pack.entry({ name: 'manifest.json' }, JSON.stringify([classic]));
  pack.entry({ name: blobPath(descriptor) }, bytes);

  const stop = new AbortController();
  const abortSignal = AbortSignal.any([signal, stop.signal]);
  async function* counted(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      onBytes(chunk.length);
      yield chunk;
    }
  }
  const fill = async (): Promise<void> => {
    for (const blob of blobs) {
      const entry = pack.entry({ name: blobPath(blob), size: blob.size }) as unknown as NodeJS.WritableStream;
      await pipeline(await image.store.openBlob(blob), counted, entry, { signal: abortSignal });
    }
    pack.finalize();
  };
  const send = async (): Promise<void> => {
    const archive = Readable.from(pack, { objectMode: false }).on('error', () => undefined);
    const reply = await engine.client.loadImage(archive, { quiet: true, abortSignal });
    const errorMessage = (await buffer(reply)).toString().split('\n').map(findLoadError).find(Boolean);
    if (errorMessage !== undefined) throw new Error(errorMessage);
  };
  try {
    await Promise.all([fill(), send()]);
  } finally {
    stop.abort();
  }
}

function findLoadError(line: string): string | undefined {
  const { error, stream } = parseObject(line) ?? {};
  if (typeof error === 'string') return error;
  // The containerd store reports this as ordinary output, and keeps the image.
  return typeof stream === 'string' && stream.startsWith('Error unpacking image') ? stream.trim() : undefined;
}
