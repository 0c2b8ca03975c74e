import { mkdir, rm, stat, statfs } from 'node:fs/promises';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { failure, usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { listFolder, statIfExists } from '../../base/files/read.js';
import { writeAtomically } from '../../base/files/write.js';
import { digestAlgorithm, digestHex } from '../../base/names/digest.js';
import { isAlive } from '../../base/process.js';
import { formatBytes } from '../../base/text.js';
import { inChunks } from '../content.js';
import { LAYOUT_MARKER, REF_NAME } from '../layout/index-file.js';
import { MediaType } from '../manifest.js';
import { transferProgress } from '../progress.js';
import type { ArchiveStore } from './store.js';
import { MAX_ENTRIES } from './tar-entries.js';

const WRITE_BYTES = 1024 * 1024;

/** Call this before the work that leads to `writeArchive`. */
export async function checkArchiveName(file: string): Promise<void> {
  const refuse = (message: string, hint: string): Error =>
    usageError('invalid-option', message, { hint, location: { file } });
  const stats = await statIfExists(file);
  if (path.basename(file) === '-' || (stats && !stats.isFile()))
    throw refuse('an archive can be written only as a regular file', 'Give a name such as release.tar.');
  if (/\.(t?gz|t?zst|t?xz|bz2|zip)$/i.test(file))
    throw refuse('the archive is a plain tar file, since its layers are compressed already', 'End its name in .tar.');
}

/** Writes the file whole or not at all, and gives its size. The same content always gives the same bytes. */
export async function writeArchive(archive: ArchiveStore, context: RunContext): Promise<number> {
  const file = archive.repository.path;
  const blobs = archive.listBlobs();
  // An entry with a long name takes two headers.
  if (blobs.length >= MAX_ENTRIES / 2)
    throw failure(
      'file-too-large',
      `an archive holds fewer than ${MAX_ENTRIES / 2} blobs, and this has ${blobs.length}`,
    );
  await mkdir(path.dirname(file), { recursive: true });
  await removeAbandonedDrafts(file);
  await checkRoom(
    file,
    blobs.reduce((sum, { descriptor }) => sum + descriptor.size, 0),
  );

  const pack = (await import('tar-stream')).default.pack();
  const mtime = new Date(0);
  const fill = async (): Promise<void> => {
    const manifests = archive.listTagged().map(([tag, entry]) => ({ ...entry, annotations: { [REF_NAME]: tag } }));
    const index = JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests });
    for (const [name, content] of Object.entries({ 'oci-layout': LAYOUT_MARKER, 'index.json': index }))
      pack.entry({ name, mtime }, content).on('error', () => undefined);
    const tracked = blobs.map((blob) => ({ blob, progress: transferProgress(context, file, blob.descriptor) }));
    // So that the total is known from the start.
    for (const { progress } of tracked) progress(0);
    for (const { blob, progress } of tracked) {
      const { digest, size } = blob.descriptor;
      const name = `blobs/${digestAlgorithm(digest)}/${digestHex(digest)}`;
      await pipeline(await blob.open(), counted(progress), pack.entry({ name, size, mtime }), {
        signal: context.signal,
      });
    }
    pack.finalize();
  };
  const faults: unknown[] = [];
  const filled = fill().catch((error: unknown) => {
    faults.push(error);
    pack.destroy(error as Error);
  });
  try {
    await writeAtomically(
      file,
      inChunks(pack as AsyncIterable<Buffer>, WRITE_BYTES),
      undefined,
      `${file}.${process.pid}.partial`,
    );
  } catch (error) {
    pack.destroy();
    await filled;
    // A fault on either side ends the other too. Unless it was the disk, the reading side knows the cause.
    throw error instanceof Error && 'syscall' in error ? error : (faults[0] ?? error);
  }
  return (await stat(file)).size;
}

function counted(progress: (bytes: number) => void): (chunks: AsyncIterable<Buffer>) => AsyncGenerator<Buffer> {
  return async function* (chunks) {
    let bytes = 0;
    for await (const chunk of chunks) {
      progress((bytes += chunk.length));
      yield chunk;
    }
  };
}

async function checkRoom(file: string, bytes: number): Promise<void> {
  const { blocks, bavail, bsize } = await statfs(path.dirname(file));
  // Some network file systems report no size at all.
  if (blocks === 0 || bavail * bsize >= bytes) return;
  const message = `the archive needs ${formatBytes(bytes)}, and its disk has ${formatBytes(bavail * bsize)} free`;
  throw failure('system-error', message, { hint: 'Make room, or write it to another disk.', location: { file } });
}

/** A writer that was killed leaves its draft behind, which can fill the disk. */
async function removeAbandonedDrafts(file: string): Promise<void> {
  const folder = path.dirname(file);
  for (const name of await listFolder(folder)) {
    const [, archive, pid] = /^(.*)\.([1-9]\d{0,8})\.partial$/s.exec(name) ?? [];
    if (archive === path.basename(file) && (Number(pid) === process.pid || !isAlive(Number(pid))))
      await rm(path.join(folder, name), { force: true });
  }
}
