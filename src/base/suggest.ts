import { distance } from 'fastest-levenshtein';

/** The candidate that a mistyped word most likely meant, if any is near enough. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, '');
  const letters = (text: string): string => text.split('').sort().join('');
  const typed = plain(word.slice(0, 200));
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    // Swapped letters count as two edits, but are a likelier slip than two wrong ones.
    const edits = distance(typed, plain(candidate));
    const apart = edits === 2 && letters(typed) === letters(plain(candidate)) ? 1.5 : edits;
    if (apart < bestDistance && apart < typed.length) [best, bestDistance] = [candidate, apart];
  }
  return best;
}

/** A hint for an unknown name: the nearest known one, else the choice. */
export function suggest(word: string, candidates: Iterable<string>): string | undefined {
  const known = [...candidates];
  const near = closest(word, known);
  if (near !== undefined) return `Did you mean "${near}"?`;
  return known.length === 0 ? undefined : listChoices(known);
}

export function listChoices(choices: readonly string[]): string {
  return `Choose from: ${choices.join(', ')}.`;
}
