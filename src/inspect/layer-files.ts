import path from 'node:path';
import { PassThrough, Transform } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import zlib from 'node:zlib';
import { describeError, failure, ImgbuildError } from '../base/errors.js';
import type { Descriptor } from '../oci/manifest.js';
import type { Store } from '../oci/store.js';

const MAX_FILE_BYTES = 64_000_000;

/** What one layer does to the files of interest. Paths are absolute. */
export interface LayerFiles {
  readonly files: ReadonlyMap<string, string>;
  /** Paths at and below which lower layers no longer show. */
  readonly hidden: readonly string[];
}

/** Streams the layer, and keeps only the wanted files. */
export async function readLayerFiles(
  store: Store,
  layer: Descriptor,
  isWanted: (file: string) => boolean,
): Promise<LayerFiles> {
  const extract = (await import('tar-stream')).default.extract();
  const files = new Map<string, string>();
  const hidden: string[] = [];
  const collect = async (): Promise<void> => {
    for await (const entry of extract) {
      const file = path.posix.resolve('/', entry.header.name);
      const { dir, base } = path.posix.parse(file);
      if (base.startsWith('.wh.'))
        hidden.push(base === '.wh..wh..opq' ? dir : path.posix.join(dir, base.slice('.wh.'.length)));
      if (entry.header.type === 'file' && entry.header.size <= MAX_FILE_BYTES && isWanted(file))
        files.set(file, await text(entry));
      else entry.resume();
    }
  };
  try {
    const unpack = await decompressor(layer);
    await Promise.all([
      pipeline(await store.openBlob(layer), unpack, extract as unknown as NodeJS.WritableStream),
      collect(),
    ]);
  } catch (cause) {
    if (cause instanceof ImgbuildError) throw cause;
    throw failure('layer-unreadable', `cannot read the layer ${layer.digest}: ${describeError(cause)}`, { cause });
  }
  return { files, hidden };
}

async function decompressor({ mediaType }: Descriptor): Promise<Transform> {
  if (mediaType.endsWith('gzip')) return zlib.createGunzip({ chunkSize: 256 * 1024 });
  if (!mediaType.endsWith('zstd')) return new PassThrough();
  // Node's own zlib reads zstd only from 22.15 on.
  const { Decompress } = await import('fzstd');
  const decoder = new Decompress((chunk) => stream.push(chunk));
  const decode = (chunk: Uint8Array, isLast: boolean, done: (error?: Error) => void): void => {
    try {
      decoder.push(chunk, isLast);
    } catch (error) {
      done(error as Error);
      return;
    }
    done();
  };
  const stream: Transform = new Transform({
    transform: (chunk: Buffer, _, done) => decode(chunk, false, done),
    flush: (done) => decode(new Uint8Array(), true, done),
  });
  return stream;
}
