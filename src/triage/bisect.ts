/** `unknown`: it cannot be built or tested. */
export type ProbeOutcome = 'pass' | 'fail' | 'unknown';

/**
 * Narrows a line whose first item passes and whose last fails, stepping around the unknown ones.
 * Gives the places of the last pass and the first failure. Only unknown items lie between them.
 */
export async function bisect(
  length: number,
  probe: (place: number) => Promise<ProbeOutcome>,
): Promise<{ good: number; bad: number }> {
  let [good, bad] = [0, length - 1];
  const unknown: number[] = [];
  for (;;) {
    // Commits that do not build come in runs, so the next try is the one furthest from all that are known.
    const known = [
      good,
      ...unknown.filter((place) => place > good && place < bad).sort((left, right) => left - right),
      bad,
    ];
    const gaps = known.slice(1).map((end, index) => ({ start: known[index] ?? good, end }));
    const { start, end } = gaps.reduce((widest, gap) =>
      gap.end - gap.start > widest.end - widest.start ? gap : widest,
    );
    if (end - start < 2) return { good, bad };
    const place = Math.floor((start + end) / 2);
    const outcome = await probe(place);
    if (outcome === 'pass') good = place;
    else if (outcome === 'fail') bad = place;
    else unknown.push(place);
  }
}
