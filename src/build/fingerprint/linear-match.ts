export const ANY_FOLDERS = '(?:.*/)?';
/** One step of an expression: any folders, or one character with or without a star. */
const STEP = /\(\?:\.\*\/\)\?|(?:\[(?:\\.|[^\]\\])*\]|\\x..|\\u....|\\c.|\\.|.)\*?/gsu;
/** With this many stars, JavaScript's backtracking is still quick on the longest path. */
const FEW_STARS = 2;
/** JavaScript cannot run a much longer expression. */
const MAX_LENGTH = 10_000;

/** From the positions that the match has reached, in order, to those that one more part of it reaches. */
type Advance = (text: string, positions: readonly number[]) => number[];

/**
 * Tests whole paths against a regular expression whose only repeats are `ANY_FOLDERS` and a star after one character.
 * The time grows with the two lengths, where backtracking would multiply it with each star. Throws if it is not valid.
 */
export function compileLinear(source: string): (text: string) => boolean {
  if (source.length > MAX_LENGTH) throw new SyntaxError('the expression is too long');
  const whole = new RegExp(`^${source}$`, 'u');
  const parts: { source: string; repeats: boolean }[] = [];
  for (const [step] of source.matchAll(STEP)) {
    const repeats = step === ANY_FOLDERS || (step.endsWith('*') && step !== '\\*');
    const last = parts.at(-1);
    if (last && !last.repeats && !repeats) last.source += step;
    else parts.push({ source: step, repeats });
  }
  if (parts.filter(({ repeats }) => repeats).length <= FEW_STARS) return (text) => whole.test(text);
  const steps = parts.map((part) => (part.repeats ? compileRepeat(part.source) : compileFixed(part.source)));
  return (text) => {
    let positions = [0];
    for (const advance of steps) {
      positions = advance(text, positions);
      if (positions.length === 0) return false;
    }
    return positions.includes(text.length);
  };
}

function compileFixed(source: string): Advance {
  const expression = new RegExp(source, 'uy');
  return (text, positions) => positions.flatMap((start) => findEnd(expression, text, start) ?? []);
}

function compileRepeat(source: string): Advance {
  const isFolders = source === ANY_FOLDERS;
  const longest = new RegExp(isFolders ? '.*' : source, 'uy');
  return (text, positions) => {
    const reached = new Set(positions);
    let end = -1;
    for (const start of positions) {
      if (start <= end) continue;
      end = findEnd(longest, text, start) ?? start;
      for (let at = start + 1; at <= end; at++) if (!isFolders || text[at - 1] === '/') reached.add(at);
    }
    return [...reached].sort((left, right) => left - right);
  };
}

function findEnd(expression: RegExp, text: string, start: number): number | undefined {
  expression.lastIndex = start;
  return expression.test(text) ? expression.lastIndex : undefined;
}
