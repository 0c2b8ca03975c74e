import type { Stats } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { describeError, systemCode, usageError } from '../errors.js';
import { formatBytes } from '../text.js';

export interface ReadOptions {
  readonly maxBytes: number;
  /** The name that messages use. Default: the path. */
  readonly shownAs?: string;
}

/** The operation's result, or undefined when its path does not exist. */
export async function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (systemCode(error) === 'ENOENT' || systemCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export function statIfExists(file: string): Promise<Stats | undefined> {
  return unlessMissing(stat(file));
}

/** The folder's entries in a fixed order; none when it does not exist. */
export async function listFolder(folder: string): Promise<string[]> {
  return ((await unlessMissing(readdir(folder))) ?? []).sort();
}

/** A text file as editors and PowerShell save it: UTF-8 or UTF-16, with or without a byte order mark. */
export async function readText(file: string, options: ReadOptions): Promise<string | undefined> {
  const bytes = await readBytes(file, options);
  return bytes && decodeText(bytes);
}

/** Undefined when the file does not exist. */
export async function readBytes(file: string, { maxBytes, shownAs = file }: ReadOptions): Promise<Buffer | undefined> {
  const stats = await statIfExists(file);
  if (!stats) return undefined;
  const location = { file: shownAs };
  if (stats.isDirectory()) throw usageError('invalid-file', 'this is a folder, not a file', { location });
  if (stats.size > maxBytes) {
    throw usageError('file-too-large', `the file is larger than the limit of ${formatBytes(maxBytes)}`, { location });
  }
  return readFile(file);
}

export function decodeText(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return new TextDecoder().decode(bytes);
}

/** Undefined when the file does not exist. */
export async function readJson(file: string, options: ReadOptions): Promise<unknown> {
  const text = await readText(file, options);
  return text === undefined ? undefined : parseJson(text, options.shownAs ?? file);
}

function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    // The parser's message can quote the text, which may hold a secret, so only the position is passed on.
    const position = /position (\d+)/.exec(describeError(cause))?.[1];
    const line = position === undefined ? undefined : text.slice(0, Number(position)).split('\n').length;
    throw usageError('invalid-file', text.trim() ? 'the file is not valid JSON' : 'the file is empty', {
      location: { file, line },
    });
  }
}
