import { open, type FileHandle } from 'node:fs/promises';
import { usageError } from '../../base/errors.js';
import { formatBytes } from '../../base/text.js';
import { archiveDamaged, archiveForeign, archiveTruncated } from './errors.js';

export const MAX_ENTRIES = 500_000;
const BLOCK = 512;
const MAX_EXTENSION_BYTES = 64 * 1024;

const COMPRESSIONS = [
  { name: 'gzip', start: '1f8b', command: 'gunzip' },
  { name: 'zstd', start: '28b52ffd', command: 'unzstd' },
  { name: 'xz', start: 'fd377a585a00', command: 'unxz' },
  { name: 'bzip2', start: '425a68', command: 'bunzip2' },
  { name: 'zip', start: '504b0304', command: 'unzip' },
];

/** Where a file's content lies in the tar file. */
export interface TarEntry {
  readonly offset: number;
  readonly size: number;
}

interface Header {
  readonly name: string;
  readonly size: number;
  readonly type: string;
}

/**
 * The regular files of a tar file, by name. It reads only the headers, which tar-stream cannot do.
 * The names are keys to look up, and never paths on this machine.
 */
export async function listTarEntries(file: string, signal: AbortSignal): Promise<Map<string, TarEntry>> {
  const handle = await open(file);
  try {
    const { size: end } = await handle.stat();
    const entries = new Map<string, TarEntry>();
    let extension: Partial<Header> = {};
    checkStart(file, await readAt(handle, 0, BLOCK));
    for (let position = 0, seen = 0; seen <= MAX_ENTRIES; seen++) {
      signal.throwIfAborted();
      const offset = position + BLOCK;
      if (offset > end) throw archiveTruncated(file, `it ends after ${formatBytes(end)}, with no end mark`);
      const block = await readAt(handle, position, BLOCK);
      if (block.every((byte) => byte === 0)) return entries;
      const header = parseHeader(block);
      const isExtension = header?.type === 'x' || header?.type === 'L';
      const { name = '', size = NaN } = isExtension ? header : { ...header, ...extension };
      if (!header || !Number.isSafeInteger(size) || size < 0 || (isExtension && size > MAX_EXTENSION_BYTES))
        throw archiveDamaged(file, `the tar header at byte ${position} cannot be read`);
      if (offset + size > end) throw archiveTruncated(file, `it has ${end} bytes, and needs at least ${offset + size}`);
      if (header.type === '0' || header.type === '') entries.set(name.replace(/^(\.\/)+/, ''), { offset, size });
      extension = isExtension ? { ...extension, ...parseExtension(header, await readAt(handle, offset, size)) } : {};
      position = offset + Math.ceil(size / BLOCK) * BLOCK;
    }
    throw usageError('file-too-large', `the archive has more than ${MAX_ENTRIES} entries`, { location: { file } });
  } finally {
    await handle.close();
  }
}

function checkStart(file: string, block: Buffer): void {
  if (block.length === 0) throw archiveTruncated(file, 'the file is empty');
  if (text(block, 257, 5) === 'ustar' || block.toString('latin1').startsWith('oci-layout\0')) return;
  const compression = COMPRESSIONS.find(({ start }) => block.toString('hex').startsWith(start));
  if (!compression) throw archiveForeign(file, 'not a tar file');
  throw usageError('archive-compressed', `the file is compressed with ${compression.name}`, {
    hint: `Run "${compression.command}" on it first, and import the tar file.`,
    location: { file },
  });
}

async function readAt(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

/** Undefined if its checksum is wrong. */
function parseHeader(block: Buffer): Header | undefined {
  // The checksum counts its own field as spaces.
  const sum = block.reduce((total, byte, index) => total + (index >= 148 && index < 156 ? 32 : byte), 0);
  if (sum !== parseInt(text(block, 148, 8), 8)) return undefined;
  // GNU's format keeps other things where POSIX has the start of a long name.
  const prefix = text(block, 257, 6) === 'ustar' ? text(block, 345, 155) : '';
  // From 8 GiB on, a size is binary.
  const size = block[124] === 0x80 ? Number(block.readBigUInt64BE(128)) : parseInt(text(block, 124, 12), 8);
  return { name: (prefix && `${prefix}/`) + text(block, 0, 100), size, type: text(block, 156, 1) };
}

/** A long name or a large size for the next entry, in GNU's form or that of POSIX. */
function parseExtension({ type }: Header, content: Buffer): Partial<Header> {
  if (type === 'L') return { name: text(content, 0, content.length) };
  const [name, size] = [/^\d+ path=(.*)$/m, /^\d+ size=(.*)$/m].map((record) => record.exec(content.toString())?.[1]);
  return { ...(name === undefined ? {} : { name }), ...(size === undefined ? {} : { size: Number(size) }) };
}

function text(bytes: Buffer, start: number, length: number): string {
  return bytes.toString('utf8', start, start + length).split('\0', 1)[0] ?? '';
}
