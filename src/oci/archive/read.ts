import { createReadStream } from 'node:fs';
import { addAbortSignal, pipeline, Readable } from 'node:stream';
import { ImgbuildError, usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { statIfExists } from '../../base/files/read.js';
import { isDigest } from '../../base/names/digest.js';
import { formatBytes } from '../../base/text.js';
import { readAll } from '../content.js';
import { findLostParts } from '../copy.js';
import { parseIndex } from '../layout/index-file.js';
import { blobVerifier, BUFFERED_BYTES } from '../verify.js';
import { archiveDamaged, archiveForeign } from './errors.js';
import { ArchiveStore, type ArchivedBlob } from './store.js';
import { listTarEntries, type TarEntry } from './tar-entries.js';

const MAX_INDEX_BYTES = 64_000_000;

/** Reads the list of what an OCI archive holds. Each blob stays in the file until it is opened. */
export async function openArchive(file: string, { signal }: RunContext): Promise<ArchiveStore> {
  const stats = await statIfExists(file);
  if (!stats) throw usageError('missing-file', 'there is no such file', { location: { file } });
  if (!stats.isFile()) throw archiveForeign(file, stats.isDirectory() ? 'a folder' : 'a pipe or a device, not a file');
  const entries = await listTarEntries(file, signal);
  const index = entries.get('index.json');
  if (!entries.has('oci-layout')) throw archiveForeign(file, 'a tar file, but not an OCI archive');
  if (!index) throw archiveDamaged(file, 'it lacks index.json');
  if (index.size > MAX_INDEX_BYTES) {
    const message = `its index.json is larger than the limit of ${formatBytes(MAX_INDEX_BYTES)}`;
    throw usageError('file-too-large', message, { location: { file } });
  }
  const tagged = parseIndex(await readAll(openEntry(file, index)))?.tags;
  if (!tagged) throw archiveDamaged(file, 'index.json is not an OCI index');

  const blobs = [...entries].flatMap(([name, entry]): ArchivedBlob[] => {
    const digest = /^blobs\/(\w+)\/(\w+)$/.exec(name)?.slice(1).join(':');
    if (!isDigest(digest)) return [];
    const descriptor = { mediaType: 'application/octet-stream', digest, size: entry.size };
    const open = (): Promise<Readable> => {
      const verifier = addAbortSignal(signal, blobVerifier(descriptor, file));
      return Promise.resolve(pipeline(openEntry(file, entry), verifier, () => undefined));
    };
    return [{ descriptor, open }];
  });
  return new ArchiveStore(file, blobs, tagged);
}

/** Fails unless every blob matches its digest. `progress` gets the bytes read so far, and their total. */
export async function checkBlobs(
  archive: ArchiveStore,
  progress: (bytes: number, total: number) => void,
): Promise<void> {
  const blobs = archive.listBlobs();
  const total = blobs.reduce((sum, { descriptor }) => sum + descriptor.size, 0);
  let bytes = 0;
  for (const blob of blobs) {
    try {
      for await (const chunk of (await blob.open()) as AsyncIterable<Buffer>) progress((bytes += chunk.length), total);
    } catch (error) {
      if (!(error instanceof ImgbuildError) || error.code !== 'digest-mismatch') throw error;
      throw archiveDamaged(archive.repository.path, `the blob ${blob.descriptor.digest} does not match its digest`);
    }
  }
}

/** Fails unless the archive holds everything that its tags name. */
export async function checkComplete(archive: ArchiveStore): Promise<void> {
  for (const [tag, descriptor] of archive.listTagged()) {
    const manifest = await archive.getManifest(tag);
    const [lost] = manifest ? await findLostParts(archive, manifest) : [descriptor];
    if (lost) throw archiveDamaged(archive.repository.path, `it lacks ${lost.digest}, which is part of ${tag}`);
    // No digest covers index.json, and other programs go by what it says.
    const mediaType = manifest?.body.mediaType ?? descriptor.mediaType;
    if (manifest?.descriptor.size !== descriptor.size || mediaType !== descriptor.mediaType)
      throw archiveDamaged(archive.repository.path, `index.json has the wrong size or media type for ${tag}`);
  }
}

function openEntry(file: string, { offset, size }: TarEntry): Readable {
  if (size === 0) return Readable.from([], { objectMode: false });
  return createReadStream(file, {
    start: offset,
    end: offset + size - 1,
    highWaterMark: Math.min(size, BUFFERED_BYTES),
  });
}
