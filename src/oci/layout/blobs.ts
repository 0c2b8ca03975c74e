import { randomBytes } from 'node:crypto';
import { link, mkdir, open, rename, rm } from 'node:fs/promises';
import path from 'node:path';
import { addAbortSignal, pipeline as connect, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { listFolder, statIfExists, unlessMissing } from '../../base/files/read.js';
import { digestAlgorithm, digestHex, type Digest } from '../../base/names/digest.js';
import { blobMissing } from '../content.js';
import type { Descriptor } from '../manifest.js';
import { checkedName } from '../parse-manifest.js';
import type { TransferProgress } from '../progress.js';
import { blobVerifier } from '../verify.js';

const BLOCK_BYTES = 256 * 1024;
const TEMP_FILE_NAME = /^\.[0-9a-f]{16}\.tmp$/;
const ABANDONED_MS = 60 * 60 * 1000;

export function blobPath(layout: string, digest: Digest): string {
  checkedName(digest);
  return path.join(layout, 'blobs', digestAlgorithm(digest), digestHex(digest));
}

/** A file of the wrong size is what a crash left behind, and counts as absent. */
export async function hasBlobFile(layout: string, blob: Descriptor): Promise<boolean> {
  const stats = await statIfExists(blobPath(layout, blob.digest));
  return stats !== undefined && stats.isFile() && stats.size === blob.size;
}

export async function openBlobFile(layout: string, blob: Descriptor, signal: AbortSignal): Promise<Readable> {
  const handle = await unlessMissing(open(blobPath(layout, blob.digest)));
  if (!handle) throw blobMissing(`oci:${layout}`, blob);
  const file = handle.createReadStream({ highWaterMark: Math.min(BLOCK_BYTES, blob.size + 1) });
  return connect(file, addAbortSignal(signal, blobVerifier(blob, `oci:${layout}`)), () => undefined);
}

/** False when the file cannot be linked, as across file systems. */
export async function linkBlobFile(from: string, layout: string, blob: Descriptor): Promise<boolean> {
  if (!(await hasBlobFile(from, blob))) return false;
  return placeBlob(layout, blob, (tempFile) => link(blobPath(from, blob.digest), tempFile)).then(
    () => true,
    () => false,
  );
}

export function writeBlobFile(
  layout: string,
  blob: Descriptor,
  openContent: () => Promise<Readable>,
  { signal, progress }: { readonly signal: AbortSignal; readonly progress?: TransferProgress },
): Promise<void> {
  return placeBlob(layout, blob, async (tempFile) => {
    // Opened first: a stream that opens its own file could create it after a failure has been cleaned up.
    const handle = await open(tempFile, 'wx');
    const file = handle.createWriteStream({ highWaterMark: BLOCK_BYTES });
    const content = await openContent().catch((error: unknown) => {
      file.destroy();
      throw error;
    });
    const verifier = blobVerifier(blob, 'its source');
    const written = pipeline(content, verifier, file, { signal });
    let bytes = 0;
    progress?.(0);
    verifier.on('data', (chunk: Buffer) => progress?.((bytes += chunk.length)));
    await written;
  });
}

/** A writer that was killed leaves its temporary file behind, which can be gigabytes. */
export async function removeStaleTempFiles(layout: string): Promise<void> {
  for (const name of await listFolder(layout)) {
    const tempFile = path.join(layout, name);
    // Not mtime, which a fresh link shares with its old original.
    const stats = TEMP_FILE_NAME.test(name) ? await statIfExists(tempFile) : undefined;
    if (stats?.isFile() && Date.now() - stats.ctimeMs > ABANDONED_MS) await rm(tempFile, { force: true });
  }
}

/** Temporary files stay out of `blobs`, where other programs take every file name for a digest. */
async function placeBlob(layout: string, blob: Descriptor, fill: (tempFile: string) => Promise<void>): Promise<void> {
  const file = blobPath(layout, blob.digest);
  const tempFile = path.join(layout, `.${randomBytes(8).toString('hex')}.tmp`);
  await mkdir(path.dirname(file), { recursive: true });
  try {
    await fill(tempFile);
    await rename(tempFile, file);
  } finally {
    // Also after success: renaming one link of a file onto another does nothing.
    await rm(tempFile, { force: true });
  }
}
