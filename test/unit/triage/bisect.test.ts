import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bisect } from '../../../src/triage/bisect.js';

test('bisect corners the first failure, around whatever does not build, and asks nothing twice', async () => {
  const cases = fc.record({
    length: fc.integer({ min: 2, max: 70 }),
    at: fc.nat(),
    holes: fc.uniqueArray(fc.nat(70), { maxLength: 20 }),
  });
  const property = fc.asyncProperty(cases, async ({ length, at, holes }) => {
    const first = 1 + (at % (length - 1));
    const asked: number[] = [];
    const { good, bad } = await bisect(
      length,
      async (place) => (asked.push(place), holes.includes(place) ? 'unknown' : place < first ? 'pass' : 'fail'),
    );
    expect(good < first && first <= bad).toBe(true);
    for (let place = good + 1; place < bad; place++) expect(holes).toContain(place);
    expect(new Set(asked).size).toBe(asked.length);
    if (holes.length === 0) expect(asked.length).toBeLessThanOrEqual(Math.ceil(Math.log2(length - 1)));
  });
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
