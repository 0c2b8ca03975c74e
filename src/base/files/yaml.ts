import {
  CST,
  Lexer,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Document,
  type Node,
  type Pair,
  type YAMLMap,
} from 'yaml';
import { groupBy } from '../collections.js';
import { InvalidFilesError, usageError, type Location } from '../errors.js';
import { readText } from './read.js';

const MAX_BYTES = 2_000_000;
const MAX_DEPTH = 32;
const MAX_VALUES = 200_000;
const TOO_DEEP = `the file nests deeper than the limit of ${MAX_DEPTH} levels`;
const TOO_MANY = `the file expands to more than the limit of ${MAX_VALUES} values`;

export type KeyPath = readonly PropertyKey[];

export interface YamlFile {
  readonly text: string;
  readonly document: Document;
  /** Every scalar is the text that was written, so `3.10` stays "3.10". An empty value is undefined. */
  readonly value: unknown;
  /** Where the key was written, or the nearest one above it that was. */
  readonly locate: (path: KeyPath) => Location;
}

/** Undefined when the file does not exist. */
export async function readYaml(file: string, shownAs: string): Promise<YamlFile | undefined> {
  const text = await readText(file, { maxBytes: MAX_BYTES, shownAs });
  return text === undefined ? undefined : parseYaml(text, shownAs);
}

export function parseYaml(written: string, file: string): YamlFile {
  // YAML counts a lone carriage return as a line break, and the library does not.
  const text = written.replace(/\r(?!\n)/g, '\n');
  const lineCounter = new LineCounter();
  const at = (offset: number | undefined): Location => ({
    file,
    line: offset === undefined ? undefined : Math.max(1, lineCounter.linePos(offset).line),
  });
  refuseDeepNesting(text, file);
  const pasted = /^ *(?:-|(?:- +)?[\w./-]+:)?\u00a0+[^\s#]/m.exec(text);
  if (pasted) {
    // It looks like a space, but YAML reads it as part of the key.
    const location = { file, line: lineAt(text, pasted.index) };
    throw usageError('invalid-file', 'this line has a no-break space', {
      hint: 'Type a plain space in its place.',
      location,
    });
  }
  refuseManyValues(text, file);
  const document = parseCheaply(text, lineCounter);
  const [error] = document.errors;
  if (error?.code === 'RESOURCE_EXHAUSTION') throw usageError('invalid-file', TOO_DEEP, { location: at(error.pos[0]) });
  if (error) {
    const message = error.code === 'MULTIPLE_DOCS' ? 'the file holds more than one YAML document' : error.message;
    const location = at(error.pos[0]);
    const hint = error.code === 'TAB_AS_INDENT' ? 'Indent with spaces.' : syntaxHint(text, location);
    throw new InvalidFilesError([{ message: `invalid YAML: ${message}`, hint, location }]);
  }
  const value = plainValue(document, at);
  return { text, document, value, locate: (path) => at(findOffset(document, path)) };
}

function syntaxHint(text: string, { line = 1 }: Location): string {
  const isFence = text.split('\n')[line - 1]?.startsWith('```');
  return isFence ? 'Remove the ``` lines that came with the pasted text.' : 'Check the indentation and the quotes.';
}

function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

/** The parser recurses, so this has to be known before it runs. */
function refuseDeepNesting(text: string, file: string): void {
  const match = /(?:[[{]\s*(?:\w+:\s*)?){33}|(?:- +){33}/.exec(text);
  if (!match) return;
  const location = { file, line: lineAt(text, match.index) };
  throw usageError('invalid-file', TOO_DEEP, { location });
}

/** The parser needs about a kilobyte for each value, so they are counted before it runs. */
function refuseManyValues(text: string, file: string): void {
  if (text.length <= MAX_VALUES) return;
  // No kind of token is more frequent than values are, except for text, which can also be a key.
  const counts = new Map<string | null, number>();
  let offset = 0;
  let isText = false;
  for (const token of new Lexer().lex(text)) {
    const type: string | null = isText ? 'text' : CST.tokenType(token);
    isText = type === 'scalar';
    if (type === 'scalar' || type === 'doc-mode' || type === 'flow-error-end') continue;
    offset += token.length;
    if (type === 'space' || type === 'newline' || type === 'comment') continue;
    const count = (counts.get(type) ?? 0) + 1;
    counts.set(type, count);
    if (count > MAX_VALUES * (type === 'text' || type?.endsWith('-scalar') ? 2 : 1))
      throw usageError('invalid-file', TOO_MANY, { location: { file, line: lineAt(text, offset - token.length) } });
  }
}

function parseCheaply(text: string, lineCounter: LineCounter): Document {
  const { stackTraceLimit } = Error;
  // The library makes an Error for every mistake, and their stacks would take most of the time and memory.
  Error.stackTraceLimit = 0;
  try {
    // The library's own check for repeated keys takes quadratic time.
    return parseDocument(text, { lineCounter, prettyErrors: false, uniqueKeys: false });
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function plainValue(document: Document, at: (offset: number | undefined) => Location): unknown {
  let values = 0;
  const anchors = new Map<string, Node>();
  const refuse = (node: Node, message: string, hint?: string): Error =>
    usageError('invalid-file', message, { hint, location: at(node.range?.[0]) });

  const convert = (node: unknown, depth: number): unknown => {
    if (!isNode(node)) return undefined;
    if (depth > MAX_DEPTH) throw refuse(node, TOO_DEEP);
    if (++values > MAX_VALUES) throw refuse(node, TOO_MANY);
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (target) return convert(target, depth + 1);
      throw refuse(node, `the alias *${node.source} has no anchor`, 'Put quotes around text that starts with "*".');
    }
    if (node.anchor) anchors.set(node.anchor, node);
    if (isScalar(node)) return node.value === null ? undefined : (node.source ?? '');
    if (isSeq(node)) return node.items.map((item) => convert(item, depth + 1));

    const merged: [string, unknown][] = [];
    const own = new Map<string, unknown>();
    for (const { key, value } of node.items) {
      if (!isScalar(key))
        throw refuse(node, 'a key must be plain text', 'Put quotes around text that starts with "{{".');
      const name = key.source ?? '';
      const content = convert(value, depth + 1);
      if (name === '<<') {
        for (const map of [content].flat().reverse()) {
          if (typeof map !== 'object' || map === null) throw refuse(key, '"<<" merges maps only', 'Write <<: *anchor.');
          for (const entry of Object.entries(map)) merged.push(entry);
        }
      } else if (own.has(name)) throw refuse(key, `the key "${name}" is given twice`, 'Keep one of them.');
      else own.set(name, content);
    }
    return Object.fromEntries(merged.length > 0 ? [...merged, ...own] : own);
  };
  return convert(document.contents, 0);
}

function findOffset(document: Document, path: KeyPath): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const step of path) {
    if (isSeq(node) && typeof step === 'number') {
      node = node.items[step];
      if (isNode(node)) offset = node.range?.[0];
    } else if (isMap(node)) {
      const pair = findPair(node, String(step));
      if (!pair || !isScalar(pair.key)) break;
      [node, offset] = [pair.value, pair.key.range?.[0]];
    }
  }
  return offset;
}

/** Searching a long map anew for each of its keys would take quadratic time. */
const pairsByLowerCase = new WeakMap<YAMLMap, ReadonlyMap<string, readonly Pair[]>>();

/** The key in this spelling, or else in any letter case. */
function findPair(map: YAMLMap, key: string): Pair | undefined {
  const index = pairsByLowerCase.get(map) ?? groupBy(map.items, (pair) => nameOf(pair).toLowerCase());
  pairsByLowerCase.set(map, index);
  const pairs = index.get(key.toLowerCase());
  return pairs?.find((pair) => nameOf(pair) === key) ?? pairs?.[0];
}

function nameOf({ key }: Pair): string {
  return (isScalar(key) && key.source) || '';
}
