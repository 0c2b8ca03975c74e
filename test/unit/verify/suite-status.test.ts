import fc from 'fast-check';
import { expect, test } from 'vitest';
import { previousPoint, replay } from '../../../src/catalog/history/timeline.js';
import { decide, judgeSuiteStatus } from '../../../src/catalog/verdicts/suite-status.js';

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

// Each verdict is its status and its age in hours. A pass has seen the failures before it.
test.each<[string, string, string, number?]>([
  ['a recent pass counts', 'passed 23', 'passed'],
  ['an old pass does not', 'passed 25', 'expired'],
  ['a failure never expires', 'passed 1, failed 100', 'failed'],
  ['an old pass still ends the failure that it saw', 'failed 30, passed 25', 'expired'],
  ['a pass from a clock that is a little ahead counts', 'passed -0.1', 'passed'],
  ['a pass from the future does not', 'passed -5', 'expired'],
  ['a pass from the future hides no recent one', 'passed -5, passed 1', 'passed'],
  ['a pass that was recent when the run began counts', 'passed 26', 'passed', 3],
  ['a pass that was old when the run began does not', 'passed 28', 'expired', 3],
  ['an old lock does not keep a pass for ever', 'passed 49', 'expired', 100],
])('with maxAge: 1d, %s', (_, history, expected, runAge) => {
  const ago = (hours: number) => new Date(Date.now() - hours * 3_600_000).toISOString();
  const stored: any[] = [];
  for (const [digest, entry] of history.split(', ').entries()) {
    const [status, age] = entry.split(' ');
    const common = { suite: 'scan', cell: '', definition: 'sha256:0', cases: [] };
    const verdict = { ...common, status, at: ago(Number(age)), supersedes: decide(stored).failures };
    stored.push({ verdict, manifest: { descriptor: { digest } } });
  }
  const suite: any = { name: 'scan', maxAge: 86_400, cells: [{ name: '', matrix: {} }] };
  const run = runAge === undefined ? undefined : { startedAt: ago(runAge) };
  expect(judgeSuiteStatus(suite, 'sha256:0', stored, run).cells[0]?.status).toBe(expected);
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
