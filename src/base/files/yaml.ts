import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type Document, type Node } from 'yaml';
import { InvalidFilesError, usageError, type Location } from '../errors.js';
import { readText } from './read.js';

const MAX_BYTES = 2_000_000;
const MAX_DEPTH = 32;
const MAX_VALUES = 200_000;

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

export function parseYaml(text: string, file: string): YamlFile {
  const lineCounter = new LineCounter();
  const at = (offset: number | undefined): Location => ({
    file,
    line: offset === undefined ? undefined : Math.max(1, lineCounter.linePos(offset).line),
  });
  refuseDeepNesting(text, file);
  // The library's own check for repeated keys takes quadratic time.
  const document = parseDocument(text, { lineCounter, prettyErrors: false, uniqueKeys: false });
  const [error] = document.errors;
  if (error) {
    const message = error.code === 'MULTIPLE_DOCS' ? 'holds more than one YAML document' : error.message;
    const hint = error.code === 'TAB_AS_INDENT' ? 'Indent with spaces.' : 'Check the indentation and the quotes.';
    throw new InvalidFilesError([{ message: `invalid YAML: ${message}`, hint, location: at(error.pos[0]) }]);
  }
  const value = plainValue(document, at);
  return { text, document, value, locate: (path) => at(offsetOf(document, path)) };
}

/** The parser recurses, so this has to be known before it runs. */
function refuseDeepNesting(text: string, file: string): void {
  const match = /(?:[[{]\s*(?:\w+:\s*)?){33}|(?:- +){33}/.exec(text);
  if (!match) return;
  const location = { file, line: text.slice(0, match.index).split('\n').length };
  throw usageError('invalid-file', `nests deeper than the limit of ${MAX_DEPTH} levels`, { location });
}

function plainValue(document: Document, at: (offset: number | undefined) => Location): unknown {
  let values = 0;
  const anchors = new Map<string, Node>();
  const refuse = (node: Node, message: string, hint?: string): Error =>
    usageError('invalid-file', message, { hint, location: at(node.range?.[0]) });

  const convert = (node: unknown, depth: number): unknown => {
    if (!isNode(node)) return undefined;
    if (depth > MAX_DEPTH) throw refuse(node, `nests deeper than the limit of ${MAX_DEPTH} levels`);
    if (++values > MAX_VALUES) throw refuse(node, `expands to more than the limit of ${MAX_VALUES} values`);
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
      if (name === '<<') for (const map of [content].flat().reverse()) merged.push(...Object.entries(map ?? {}));
      else if (own.has(name)) throw refuse(key, `the key "${name}" is given twice`, 'Keep one of them.');
      else own.set(name, content);
    }
    return Object.fromEntries([...merged, ...own]);
  };
  return convert(document.contents, 0);
}

function offsetOf(document: Document, path: KeyPath): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const step of path) {
    if (isSeq(node) && typeof step === 'number') {
      node = node.items[step];
      if (isNode(node)) offset = node.range?.[0];
    } else if (isMap(node)) {
      const wanted = String(step).toLowerCase();
      const pair = node.items.find(({ key }) => isScalar(key) && key.source?.toLowerCase() === wanted);
      if (!pair || !isScalar(pair.key)) break;
      [node, offset] = [pair.value, pair.key.range?.[0]];
    }
  }
  return offset;
}
