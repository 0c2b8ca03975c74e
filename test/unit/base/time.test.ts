import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDate, parseDuration, runTime } from '../../../src/base/time.js';

test('a duration is the sum of its parts, however they are spelled and spaced', () => {
  const units = Object.entries({ s: 1, sec: 1, m: 60, Minutes: 60, h: 3600, H: 3600, d: 86_400, weeks: 604_800 });
  const parts = fc.array(fc.tuple(fc.integer({ min: 1, max: 999 }), fc.constantFrom(...units)), { minLength: 1 });
  fc.assert(
    fc.property(parts, fc.constantFrom('', ' ', '  '), (chosen, gap) => {
      const text = gap + chosen.map(([amount, [unit]]) => `${amount}${gap}${unit}${gap}`).join('');
      return parseDuration(text) === chosen.reduce((sum, [amount, [, seconds]]) => sum + amount * seconds, 0);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each(['', '30', '0s', '-1h', '1h30', '1 30m', '1,5h', '5ms', '3 months', '6M', '1y'])(
  'the duration "%s" is refused, not guessed at',
  (text) => {
    expect(() => parseDuration(text)).toThrow(expect.objectContaining({ code: 'invalid-duration' }));
  },
);

test.each(['2025-02-29', '2025-1-2', '01/02/2025', '20250102', 'today'])('the date %s is refused', (text) => {
  expect(() => parseDate(text)).toThrow('is not a date');
});

test.each([
  ['America/Los_Angeles', '2025-01-10T07:59:00Z', '2025-01-09'],
  ['America/Los_Angeles', '2025-07-10T07:00:00Z', '2025-07-10'],
  ['Asia/Kathmandu', '2025-12-31T18:15:00Z', '2026-01-01'],
  ['Europe/London', '2025-01-10T23:59:00Z', '2025-01-10'],
])('in %s, %s is on %s', (zone, instant, date) => {
  expect(runTime(zone, undefined, new Date(instant)).date).toBe(date);
});
