import path from 'node:path';
import { readText } from '../../base/files/read.js';
import { ANY_FOLDERS, compileLinear } from './linear-match.js';

const MAX_BYTES = 1_000_000;

export interface IgnoreRules {
  /** Takes a path within the context. */
  readonly ignores: (file: string) => boolean;
  /** Whether a `!` line could bring back something inside this ignored folder. */
  readonly mayRestore: (folder: string) => boolean;
}

export interface IgnoreFile {
  /** Absent when there is no such file. */
  readonly path?: string;
  readonly text: string;
}

/**
 * `<Dockerfile>.dockerignore` replaces the context's own. Named contexts have only their own.
 * A frontend that runs outside BuildKit, as a `# syntax=` line asks for, cannot tell an empty file from a missing one.
 */
export async function readIgnoreFile(
  context: string,
  dockerfile?: { readonly path: string; readonly namesFrontend: boolean },
): Promise<IgnoreFile> {
  const beside = dockerfile && (await readIfExists(`${dockerfile.path}.dockerignore`));
  if (beside && (beside.text || !dockerfile.namesFrontend)) return beside;
  return (await readIfExists(path.join(context, '.dockerignore'))) ?? { text: '' };
}

async function readIfExists(file: string): Promise<IgnoreFile | undefined> {
  const text = await readText(file, { maxBytes: MAX_BYTES });
  return text === undefined ? undefined : { path: file, text };
}

interface Rule {
  readonly restores: boolean;
  /** The part of the pattern before its first wildcard. */
  readonly start: string;
  readonly matches: (file: string) => boolean;
}

/** The rules that have hit a path or one of its parents. */
interface Hits {
  /** The place of the last of them, or -1. */
  readonly last: number;
  /** Those that BuildKit's walk remembers. */
  readonly walked: ReadonlySet<Rule>;
  readonly ignoredByWalk: boolean;
}

const NO_HITS: Hits = { last: -1, walked: new Set(), ignoredByWalk: false };

/** A port of moby/patternmatcher. */
export function parseIgnoreRules(text: string): IgnoreRules {
  const rules = text
    .split('\n')
    .flatMap((line) => (line.startsWith('#') || !line.trim() ? [] : parseRule(line.trim())));
  const starts = rules.filter(({ restores }) => restores).map(({ start }) => start);
  // The files of a folder all go on from where its own path got to.
  const folders = new Map<string, Hits>();
  const findHits = (file: string): Hits => {
    const slash = file.lastIndexOf('/');
    if (slash < 0) return addHits(NO_HITS, rules, file);
    const folder = file.slice(0, slash);
    let above = folders.get(folder);
    if (!above) folders.set(folder, (above = findHits(folder)));
    return addHits(above, rules, file);
  };
  return {
    ignores: (file) => rules.length > 0 && isIgnored(findHits(file), rules),
    mayRestore: (folder) => starts.some((start) => start.startsWith(`${folder}/`) || `${folder}/`.startsWith(start)),
  };
}

/**
 * Docker documents that the last rule to hit a path or a parent wins. BuildKit's walk forgets a rule that changed
 * nothing for the parent, and so keeps some files that the documents drop. A file is left out only if both agree.
 */
function isIgnored({ last, ignoredByWalk }: Hits, rules: readonly Rule[]): boolean {
  return ignoredByWalk && rules[last]?.restores === false;
}

function addHits(above: Hits, rules: readonly Rule[], file: string): Hits {
  let { last, walked } = above;
  let added: Set<Rule> | undefined;
  let ignoredByWalk = false;
  rules.forEach((rule, place) => {
    const hits = rule.matches(file);
    if (hits) last = Math.max(last, place);
    if (hits && rule.restores === ignoredByWalk) walked = (added ??= new Set(walked)).add(rule);
    if (walked.has(rule)) ignoredByWalk = !rule.restores;
  });
  return { last, walked, ignoredByWalk };
}

function parseRule(line: string): Rule {
  const restores = line.startsWith('!');
  const pattern = path.posix.normalize(line.slice(restores ? 1 : 0).trim()).replace(/^\/|\/$/g, '');
  return { restores, start: pattern.replace(/[*?[\\].*/s, ''), matches: compilePattern(pattern, restores) };
}

function compilePattern(pattern: string, restores: boolean): Rule['matches'] {
  // Before plain text, a leading `**` also matches part of a name: `**.txt` hits `a.txt`.
  const suffix = /^\*\*([^*?[\]\\/][^*?[\]\\]*)$/.exec(pattern)?.[1];
  if (suffix !== undefined) return (file) => file.endsWith(suffix);
  if (!/[*?[\]\\]/.test(pattern)) return (file) => file === pattern;
  const source = pattern.replace(/\\.|(?:\*\*\/?)+|[*?.+()|{}$]/gs, (token, at: number) => {
    if (token.startsWith('**')) return at + token.length === pattern.length ? '.*' : ANY_FOLDERS;
    if (token.startsWith('\\')) return /[\w^$\\.*+?()[\]{}|/]/.test(token.charAt(1)) ? token : token.charAt(1);
    return token === '*' ? '[^/]*' : token === '?' ? '[^/]' : `\\${token}`;
  });
  try {
    return compileLinear(source);
  } catch {
    // Go reads a few patterns that JavaScript does not. Such a rule leaves nothing out.
    return () => restores;
  }
}
