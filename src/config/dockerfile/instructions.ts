import { expandWord, splitWords } from './words.js';

// This follows BuildKit's own parser line by line. An instruction that is mistaken for a heredoc's body, or a body
// that is mistaken for comments, would be missing from the fingerprint.

export interface Instruction {
  /** In capitals. */
  readonly keyword: string;
  /** What follows the keyword, with continued lines joined and heredoc bodies left out. */
  readonly rest: string;
  /** The bodies of its heredocs, as written. */
  readonly heredocs: readonly string[];
  readonly line: number;
  /** Where its continued lines end, before any heredoc. */
  readonly lastLine: number;
}

type Directives = Readonly<Record<string, string>>;

const IDLE_LINE = /^\s*(#|$)/;
const TAKES_HEREDOCS = /^(ONBUILD\s+)?(RUN|COPY|ADD)\s/i;

/** They end at the first line that is not one. */
export function parseDirectives(text: string): Directives {
  const directives: Record<string, string> = {};
  for (const line of text.replace(/^#!.*\r?\n/, '').split('\n', 3)) {
    const [, name, value = ''] = /^#\s*(syntax|escape|check)\s*=(.+)$/i.exec(line.trim()) ?? [];
    if (name === undefined) break;
    directives[name.toLowerCase()] = value.trim();
  }
  // BuildKit looks past a shebang for the frontend alone.
  if (text.startsWith('#!')) delete directives.escape;
  return directives;
}

export function escapeCharacter({ directives }: { readonly directives: Directives }): string {
  return directives.escape === '`' ? '`' : '\\';
}

export function parseInstructions(text: string, escape: string): Instruction[] {
  const rawLines = text.split('\n');
  const lines = rawLines.map((line) => line.replace(/\r$/, ''));
  const instructions: Instruction[] = [];
  for (let at = 0; at < lines.length;) {
    if (IDLE_LINE.test(lines[at++] ?? '')) continue;
    const start = at--;
    let joined = '';
    while (at < lines.length) {
      const line = lines[at++] ?? '';
      if (IDLE_LINE.test(line)) continue;
      const trimmed = line.trimEnd();
      const continues = trimmed.endsWith(escape) && !trimmed.endsWith(escape + escape);
      joined += continues ? trimmed.slice(0, -1) : line;
      if (!continues) break;
    }
    const lastLine = at;
    const heredocs: string[] = [];
    for (const isEnd of heredocEnds(joined.trim())) {
      const length = lines.slice(at).findIndex(isEnd);
      // With no end it is a shift, as in `$((1 << 2))`, or else the build fails.
      if (length >= 0) heredocs.push(rawLines.slice(at, at + length + 1).join('\n'));
      at += length + 1;
    }
    instructions.push({ ...keywordAndRest(joined), heredocs, line: start, lastLine });
  }
  return instructions;
}

export function keywordAndRest(line: string): Pick<Instruction, 'keyword' | 'rest'> {
  const [, keyword = '', rest = ''] = /^(\S*)\s*(.*)$/s.exec(line.trim()) ?? [];
  return { keyword: keyword.toUpperCase(), rest };
}

/** For each heredoc that the line opens, a test for its last line. */
function heredocEnds(line: string): ((line: string) => boolean)[] {
  if (!TAKES_HEREDOCS.test(line) || !line.includes('<<')) return [];
  return splitWords(line, '\\').flatMap((word, index, words) => {
    const [, dash, written] = /^\d*<<(-?)([^<]*)$/.exec(word) ?? [];
    if (written === undefined) return [];
    const name = expandWord(written === '' ? (words[index + 1] ?? '') : written, (variable) => `$${variable}`, '\\');
    return name ? [(each: string) => (dash ? each.replace(/^\t+/, '') : each) === name] : [];
  });
}
