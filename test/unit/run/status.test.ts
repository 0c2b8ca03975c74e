import { expect, test } from 'vitest';
import { describePromotion } from '../../../src/nightly/options.js';
import { describeWork, judgeRun } from '../../../src/run/status.js';
import { isExpected } from '../../../src/run/suite-conditions.js';
import { describeBump } from '../../../src/sources/outcome.js';

const about = { flavor: 'jax', arch: 'amd64' };
const build = (status: string, fields = {}): any => ({ kind: 'build', ...about, stage: 'final', status, ...fields });
const suite = (status: string, fields = {}): any => {
  return { kind: 'suite', ...about, suite: 'unit', required: true, status, ...fields };
};
const publish = (status: string, fields = {}): any => {
  return { kind: 'publish', flavor: 'jax', stage: 'final', status, ...fields };
};
const experimental = { experimental: true };

test.each([
  ['no work', [], 'done'],
  ['passed and skipped work', [build('passed'), suite('skipped')], 'done'],
  ['a failed build', [build('failed')], 'failed'],
  ['a pending build', [build('pending')], 'failed'],
  ['a build that no runner recorded', [build('cancelled')], 'failed'],
  ['an ordinary child of a failed experimental parent', [build('failed', experimental), build('blocked')], 'failed'],
  ['experimental work', [build, suite, publish].map((work) => work('failed', experimental)), 'done'],
  ['a required suite that was due and not run', [suite('cancelled')], 'failed'],
  ['an optional suite', [suite('failed', { required: false })], 'done'],
  ['a suite with no image, which is left to its build', [suite('blocked')], 'done'],
  ['a refusal', [publish('refused')], 'refused'],
  ['a refusal and a failure', [publish('refused'), suite('failed')], 'failed'],
  ['a cancelled job', [{ kind: 'job', name: 'x', status: 'cancelled' }], 'failed'],
])('%s', (_, work, outcome) => {
  expect(judgeRun(work).outcome).toBe(outcome);
});

test("each problem is told once, in the first list's words", () => {
  const cells = ['A=1', 'A=2'].map((cell) => suite('failed', { cell, reason: 'it cannot start' }));
  const { problems } = judgeRun([...cells, build('passed')], [suite('cancelled'), build('pending')]);
  expect(problems.map(describeWork)).toEqual([
    'jax unit amd64 failed [A=1]: it cannot start',
    'jax unit amd64 failed [A=2]: it cannot start',
    'jax final amd64 is pending',
  ]);
});

test.each([
  ['no condition', undefined, 'push', [], true],
  ['its event', { events: ['Schedule'] }, 'schedule', [], true],
  ['another event', { events: ['schedule'] }, 'push', [], false],
  ['paths, which only git can tell', { paths: ['src/'] }, 'push', [], false],
  ["the lock's word", { events: ['schedule'], paths: ['src/'] }, 'push', ['jax unit'], true],
])('whether a suite is expected, with %s', (_, when, event, dueSuites, expected) => {
  const run: any = { lock: { dueSuites }, context: { ci: { event } } };
  expect(isExpected(run, { name: 'jax' } as any, { name: 'unit', when } as any)).toBe(expected);
});

test('nothing is called moved or promoted that stayed where it was', () => {
  const bumps = [
    { from: 'a', to: 'b' },
    { from: 'a', to: 'a' },
  ].map((pins) => describeBump({ name: 'jax', status: 'moved', ...pins }));
  expect(bumps).toEqual(['moved', 'patches changed']);
  expect(describePromotion({ flavor: 'jax', status: 'promoted', unchanged: true })).toBe('unchanged');
});
