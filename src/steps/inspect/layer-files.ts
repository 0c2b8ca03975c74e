import path from 'node:path';
import { PassThrough, type Transform } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import zlib from 'node:zlib';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import type { Descriptor } from '../../outside/oci/manifest.js';
import type { Store } from '../../outside/oci/store.js';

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
    const unpack = decompressor(layer);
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

function decompressor({ mediaType, digest }: Descriptor): Transform {
  if (mediaType.endsWith('gzip')) return zlib.createGunzip({ chunkSize: 256 * 1024 });
  if (!mediaType.endsWith('zstd')) return new PassThrough();
  const zstd = (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress?.();
  if (zstd) return zstd;
  throw failure('layer-unreadable', `the layer ${digest} is compressed with zstd`, {
    hint: 'Use Node.js 22.15 or later.',
  });
}
