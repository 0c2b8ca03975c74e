import { createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { failure } from '../errors.js';
import { formatBytes } from '../text.js';

const MAX_COPIED = { files: 100_000, bytes: 20e9 };

/**
 * Saves a tar archive of a test's results, and gives the number of its entries. Plain files only: a link made by the
 * test must not lead anywhere on this machine.
 */
export async function unpackResults(
  archive: NodeJS.ReadableStream,
  place: string,
  fileFor: (entry: string) => string | undefined,
  onLink?: (entry: string, target: string) => void,
): Promise<number> {
  const extract = (await import('tar-stream')).default.extract();
  const left = { ...MAX_COPIED };
  const save = async (): Promise<void> => {
    for await (const entry of extract) {
      const { name, type, size, linkname } = entry.header;
      if (linkname) onLink?.(name, linkname);
      const file = type === 'file' ? fileFor(name) : undefined;
      if (--left.files < 0 || (left.bytes -= size) < 0) {
        throw failure(
          'results-too-large',
          `${place} holds more than the limit of ${MAX_COPIED.files} files or ${formatBytes(MAX_COPIED.bytes)}`,
        );
      }
      if (file) await mkdir(path.dirname(file), { recursive: true });
      if (file) await pipeline(entry, createWriteStream(file));
      else entry.resume();
    }
  };
  await Promise.all([pipeline(archive, extract as unknown as NodeJS.WritableStream), save()]);
  return MAX_COPIED.files - left.files;
}
