import path from 'node:path';
import { readText } from '../../base/files/read.js';

const MAX_BYTES = 1_000_000;

export interface IgnoreRules {
  /** Takes a path within the context. */
  readonly ignores: (file: string) => boolean;
  /** Whether a `!` line could bring back something inside this ignored folder. */
  readonly mayRestore: (folder: string) => boolean;
}

/** `<Dockerfile>.dockerignore` replaces the context's own, unless it is empty. Named contexts have only their own. */
export async function readIgnoreText(context: string, dockerfile?: string): Promise<string> {
  const beside = dockerfile && (await readText(`${dockerfile}.dockerignore`, { maxBytes: MAX_BYTES }));
  if (beside) return beside;
  return (await readText(path.join(context, '.dockerignore'), { maxBytes: MAX_BYTES })) ?? '';
}

interface Rule {
  readonly restores: boolean;
  /** The part of the pattern before its first wildcard. */
  readonly start: string;
  readonly matches: (file: string) => boolean;
}

/** A port of moby/patternmatcher. */
export function parseIgnoreRules(text: string): IgnoreRules {
  const rules = text
    .split('\n')
    .flatMap((line) => (line.startsWith('#') || !line.trim() ? [] : parseRule(line.trim())));
  const starts = rules.filter(({ restores }) => restores).map(({ start }) => start);
  return {
    ignores: (file) => rules.length > 0 && isIgnored(rules, file),
    mayRestore: (folder) => starts.some((start) => start.startsWith(`${folder}/`) || `${folder}/`.startsWith(start)),
  };
}

/**
 * Docker documents that the last rule to hit a path or a parent wins. BuildKit's walk forgets a rule that changed
 * nothing for the parent, and so keeps some files that the documents drop. A file is left out only if both agree.
 */
function isIgnored(rules: readonly Rule[], file: string): boolean {
  const [documented, walked] = [new Set<Rule>(), new Set<Rule>()];
  let [prefix, ignoredByWalk] = ['', false];
  for (const name of file.split('/')) {
    prefix = prefix ? `${prefix}/${name}` : name;
    ignoredByWalk = false;
    for (const rule of rules) {
      const hits = rule.matches(prefix);
      if (hits) documented.add(rule);
      if (hits && rule.restores === ignoredByWalk) walked.add(rule);
      if (walked.has(rule)) ignoredByWalk = !rule.restores;
    }
  }
  return ignoredByWalk && rules.findLast((rule) => documented.has(rule))?.restores === false;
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
  const source = pattern.replace(/\\.|(?:\*\*\/)*\*\*\/?|[*?.+()|{}$]/gs, (token, at: number) => {
    if (token.startsWith('**')) return at + token.length === pattern.length ? '.*' : '(?:.*/)?';
    if (token.startsWith('\\')) return /[\w^$\\.*+?()[\]{}|/]/.test(token.charAt(1)) ? token : token.charAt(1);
    return token === '*' ? '[^/]*' : token === '?' ? '[^/]' : `\\${token}`;
  });
  try {
    const expression = new RegExp(`^${source}$`, 'u');
    return (file) => expression.test(file);
  } catch {
    // Go reads a few patterns that JavaScript does not. Such a rule leaves nothing out.
    return () => restores;
  }
}
