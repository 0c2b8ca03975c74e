import type { Instruction } from '../../config/dockerfile/instructions.js';
import { splitWords } from '../../config/dockerfile/words.js';

/** Something that an instruction takes in. A field that cannot be worked out is `UNKNOWN`. */
export interface Read {
  /** A stage, named context or image. Absent for the main context. */
  readonly from?: string | typeof UNKNOWN;
  /** A path or pattern; for ADD, also a URL. */
  readonly path: string | typeof UNKNOWN;
  /** The path before its variables are expanded. */
  readonly written?: string;
  /** ADD's `--checksum`, which pins a URL. */
  readonly hasChecksum?: boolean;
}

export const UNKNOWN = Symbol('unknown');

type Expand = (word: string) => string | undefined;

export function listReads({ keyword, rest }: Instruction, expand: Expand, escape: string): Read[] {
  if (keyword !== 'COPY' && keyword !== 'ADD' && keyword !== 'RUN') return [];
  const flags: string[] = [];
  let operands = rest;
  for (const word of splitWords(rest, escape)) {
    if (!word.startsWith('--')) break;
    flags.push(word);
    operands = operands.slice(word.length).trimStart();
  }
  const flagValues = (flag: string): string[] =>
    flags.filter((word) => word.startsWith(`--${flag}=`)).map((word) => word.slice(flag.length + 3));
  if (keyword === 'RUN') return flagValues('mount').flatMap((mount) => mountReads(mount, expand));

  const [from] = flagValues('from').map((name): Read['from'] => expand(name) ?? UNKNOWN);
  const hasChecksum = flagValues('checksum').length > 0;
  // Outside the JSON form BuildKit splits at every blank, quotes or not.
  return (jsonList(operands) ?? operands.split(/\s+/))
    .slice(0, -1)
    .filter((source) => !/^\d*<</.test(source))
    .map((source): Read => ({ from, path: expand(source) ?? UNKNOWN, written: source, hasChecksum }));
}

function mountReads(mount: string, expand: Expand): Read[] {
  const fields = new Map<string, string | typeof UNKNOWN>();
  for (const field of mount.replace(/["']/g, '').split(',')) {
    const [, key = field, value = ''] = /^([^=]*)=(.*)$/s.exec(field) ?? [];
    fields.set(key.toLowerCase().replace(/^src$/, 'source'), expand(value) ?? UNKNOWN);
  }
  const type = fields.get('type') ?? 'bind';
  const from = fields.get('from');
  // A cache mount starts out with the files of its `from`.
  if (typeof type === 'string' && type.toLowerCase() !== 'bind' && from === undefined) return [];
  return [{ from: from === '' ? undefined : from, path: fields.get('source') ?? '.' }];
}

function jsonList(text: string): string[] | undefined {
  try {
    const list: unknown = JSON.parse(text);
    return Array.isArray(list) ? list.map(String) : undefined;
  } catch {
    return undefined;
  }
}
