import fc from 'fast-check';
import { expect, test } from 'vitest';
import { previousPoint, replay } from '../../../src/catalog/history/timeline.js';
import { decide } from '../../../src/catalog/verdicts/suite-status.js';

test('a failure stands until a pass has seen it, whatever the clocks say', () => {
  const runs = fc.array(fc.record({ passes: fc.boolean(), at: fc.nat(9), sees: fc.nat(6) }), {
    minLength: 1,
    maxLength: 6,
  });
  const property = fc.property(runs, (made) => {
    const stored: any[] = [];
    for (const [digest, { passes, at, sees }] of made.entries()) {
      const verdict = {
        status: passes ? 'passed' : 'failed',
        at: String(at),
        supersedes: decide(stored.slice(0, sees)).failures,
      };
      stored.push({ verdict, manifest: { descriptor: { digest } } });
    }
    const isUnseen = (failure: number) =>
      !made.some(({ passes, sees }, index) => passes && index > failure && sees > failure);
    const failing = made.some(({ passes }, index) => !passes && isUnseen(index));
    expect(decide(stored).decisive?.verdict.status).toBe(failing ? 'failed' : 'passed');
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test('rollbacks retrace the promotions, and never return to a release that was rolled back', () => {
  const property = fc.property(fc.array(fc.boolean(), { maxLength: 20 }), (steps) => {
    const entries: any[] = [];
    const stack: any[] = [];
    for (const [index, promotes] of steps.entries()) {
      const from = stack.at(-1);
      const previous = previousPoint(replay(entries), from?.digest);
      expect(previous).toEqual(stack.at(-2));
      if (promotes) stack.push({ digest: `release ${index}` });
      else if (previous) stack.pop();
      else continue;
      entries.push({ action: promotes ? 'promote' : 'rollback', from, to: stack.at(-1), completed: true });
    }
  });
  fc.assert(property, { seed: 4 });
});
