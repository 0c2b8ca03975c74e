import { isMap, isNode, isScalar, type Pair, type YAMLMap } from 'yaml';
import { usageError } from '../../base/errors.js';
import { decodeText } from '../../base/files/read.js';
import { parseYaml, type YamlFile } from '../../base/files/yaml.js';
import { FILE_SCHEME, parseSourceManifest, sourceKey, type Source } from './manifest.js';

const PIN_KEY = 'latest_verified_commit';

/** What a bump changes about one source. */
export interface SourceUpdate {
  readonly name: string;
  readonly commit: string;
  /** `path` is relative to the manifest, with forward slashes. */
  readonly patches: readonly { readonly key: string; readonly path: string; readonly content: Buffer }[];
}

export interface BumpedSource {
  readonly name: string;
  /** `moved`: its pin or one of its patches changed. `failed`: it keeps both as they were. */
  readonly status: 'moved' | 'unchanged' | 'failed';
  readonly from?: string;
  readonly to?: string;
  readonly compare?: string;
  readonly patches?: readonly {
    readonly key: string;
    readonly file: string;
    readonly changed: boolean;
    readonly merged: boolean;
  }[];
  readonly reason?: string;
}

export interface Move {
  readonly result: BumpedSource;
  readonly update?: SourceUpdate;
}

interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** The source as a bump leaves it. */
export function applyMoves(source: Source, moves: readonly Move[]): Source {
  const update = moves.find(({ result }) => result.name === source.name)?.update;
  if (!update) return source;
  return {
    ...source,
    commit: update.commit,
    patches: update.patches.map(({ key, path: file, content }) => ({ key, file, content })),
  };
}

/** The manifest with these pins and patch paths. Every other byte stays: comments, order, quotes, line ends and encoding. */
export function withUpdates(bytes: Buffer, file: string, updates: readonly SourceUpdate[]): Buffer {
  const before = decodeText(bytes);
  const yaml = parseYaml(before, file);
  const old = parseSourceManifest(yaml, file).sources;
  const edits = updates.flatMap((update) => editsFor(yaml, update, old.get(sourceKey(update.name))?.commit));
  let after = before;
  for (const { start, end, text } of edits.sort((left, right) => right.start - left.start))
    after = after.slice(0, start) + text + after.slice(end);

  const commits = new Map(updates.map(({ name, commit }) => [sourceKey(name), commit]));
  for (const [key, { name, commit, location }] of parseSourceManifest(parseYaml(after, file), file).sources) {
    if (commit === (commits.get(key) ?? old.get(key)?.commit)) continue;
    throw usageError('invalid-file', `the pin of ${name} is shared with another source through a YAML anchor`, {
      hint: 'Write the commit in each entry, without an anchor.',
      location,
    });
  }
  return encodeLike(bytes, after);
}

function editsFor(
  { document, text }: YamlFile,
  { name, commit, patches }: SourceUpdate,
  pinned: string | undefined,
): Edit[] {
  const entry = pairIn(document.contents, name)?.value;
  if (!isMap(entry)) return [];
  const pin = pairIn(entry, PIN_KEY);
  // YAML would read a commit of digits alone, or one like 12e345…, as a number.
  const spelled = Number.isNaN(Number(commit)) ? commit : `'${commit}'`;
  const edits =
    pinned === commit
      ? []
      : [pin ? replacement(text, pin, commit, spelled) : insertion(text, entry, `${PIN_KEY}: ${spelled}`)];
  const listed = pairIn(entry, 'patches')?.value;
  for (const { key, path } of patches) {
    const pair = isMap(listed)
      ? listed.items.find((item) => isScalar(item.key) && item.key.source?.trim() === key)
      : undefined;
    const value = FILE_SCHEME + path;
    const written = isScalar(pair?.value) && pair.value.value !== null ? pair.value.source?.trim() : undefined;
    if (pair && (written ?? key) !== value)
      edits.push(replacement(text, pair, value, /^[\w:/.-]+$/.test(value) ? value : JSON.stringify(value)));
  }
  return edits;
}

function pairIn(map: unknown, name: string): Pair | undefined {
  return isMap(map)
    ? map.items.find(({ key }) => isScalar(key) && key.source?.trim().toLowerCase() === name.toLowerCase())
    : undefined;
}

function replacement(text: string, { key, value }: Pair, bare: string, spelled: string): Edit {
  const [start = 0, end = 0] = (isNode(value) && value.range) || [];
  if (start < end) {
    const quote = /^["']/.exec(text.slice(start, end))?.[0];
    return { start, end, text: quote ? quote + bare + quote : spelled };
  }
  const keyEnd = (isNode(key) && key.range?.[1]) || 0;
  const colon = /^ *:/.exec(text.slice(keyEnd))?.[0] ?? '';
  return { start: keyEnd, end: keyEnd + colon.length, text: `: ${spelled}` };
}

/** After `tracking_ref`, else after `url`. */
function insertion(text: string, entry: YAMLMap, line: string): Edit {
  const { key, value } = pairIn(entry, 'tracking_ref') ?? pairIn(entry, 'url') ?? entry.items[0] ?? {};
  const keyStart = (isNode(key) && key.range?.[0]) || 0;
  const valueEnd = (isNode(value) && value.range?.[1]) || keyStart;
  if (entry.flow) return { start: valueEnd, end: valueEnd, text: `, ${line}` };
  const lineEnd = valueEnd + text.slice(valueEnd).search(/\r?\n|$/);
  const indent = ' '.repeat(keyStart - text.lastIndexOf('\n', keyStart) - 1);
  return { start: lineEnd, end: lineEnd, text: `${text.includes('\r\n') ? '\r\n' : '\n'}${indent}${line}` };
}

function encodeLike(original: Buffer, text: string): Buffer {
  if (original[0] === 0xff) return Buffer.from(`\ufeff${text}`, 'utf16le');
  if (original[0] === 0xfe) return Buffer.from(`\ufeff${text}`, 'utf16le').swap16();
  return Buffer.from(original.toString('utf8', 0, 3) === '\ufeff' ? `\ufeff${text}` : text);
}
