import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { redactor } from '../../../src/base/redact.js';
import { readVerdicts } from '../../../src/catalog/verdicts/store.js';
import { missingCases, type TestCase } from '../../../src/catalog/verdicts/verdict.js';
import { judge } from '../../../src/verify/judge.js';
import { StoredResults } from '../../../src/verify/stored-results.js';

const redact = redactor(['llama2-7b', 'gemma-27b']);
const suiteWith = (keys: object): any => ({ shards: 1, metrics: {}, ...keys });
const passed = (name: string): TestCase => ({ name, status: 'passed' });
const resultsOf = (cases: TestCase[], metrics = {}) => ({ cases, metrics, faults: [], hasReports: true });

test.each([
  ['llama2-7b', 'llama2-7b'],
  ['models.gemma-27b::llama2-7b', 'models.***::llama2-7b'],
  [`${'m'.repeat(2000)}::llama2-7b`, `${'m'.repeat(1000)}::llama2-7b`],
])('an expected case is found although its name is masked or long: %#', (name, stored) => {
  const verdict = judge(suiteWith({ cases: ['llama2-7b'] }), resultsOf([passed(name)]), {}, undefined, redact);
  expect(verdict).toMatchObject({ status: 'passed', cases: [{ name: stored }] });
  expect(missingCases(['llama2-7b'], verdict.cases)).toEqual([]);
});

test("metrics with masked names are still compared with the verified image's", () => {
  const suite = suiteWith({ baseline: 'verified', metrics: { 'llama2-7b loss': { within: 0.1 } } });
  const losses = (first: number, second: number) =>
    resultsOf([passed('a')], { 'gemma-27b': { 'llama2-7b loss': first }, 'llama2-7b': { 'llama2-7b loss': second } });
  const { metrics } = judge(suite, losses(1, 5), {}, undefined, redact);
  expect(Object.keys(metrics)).toEqual(['***', '*** (2)']);
  const next = (second: number) => judge(suite, losses(1, second), {}, (name) => metrics[name], redact).reasons;
  expect([next(5), next(9)]).toEqual([[], ['***: *** loss is 9, more than 10% above the baseline of 5']]);
});

test('of too many cases, the expected ones and the first failures are kept', () => {
  const failures = ['f1', 'f2', 'f3'].map((name): TestCase => ({ name, status: 'failed' }));
  const stored = new StoredResults(suiteWith({ cases: ['last'] }), redact, { cases: 250, metrics: 0 });
  const kept = stored.cases([passed('other'), ...failures, passed('m::last')]);
  expect(kept.map(({ name }) => name)).toEqual(['f1', 'f2', 'm::last']);
});

test('of too many metrics, the gated ones are kept first', () => {
  const within = (metrics: number) =>
    new StoredResults(suiteWith({ metrics: { loss: {} } }), redact, { cases: 0, metrics }).metrics({
      a: { step: [1, 2], loss: [3, 4] },
    });
  expect(within(100)).toEqual({ metrics: { a: { loss: [3, 4] } }, lacksGated: false });
  expect(within(10).lacksGated).toBe(true);
});

test('a verdict that an earlier version wrote too large, or with a time of null, is read', async () => {
  const subject = `sha256:${'a'.repeat(64)}` as const;
  const cases = Array.from({ length: 1001 }, () => ({ name: 'a', status: 'failed', seconds: null, message: 'no' }));
  const written = {
    ...{ version: 1, subject, definition: subject, flavor: 'jax', arch: 'amd64', suite: 'unit', cell: '' },
    ...{ status: 'failed', reasons: [], flaky: false, attempts: 1, supersedes: [], cases, metrics: {}, seconds: 1 },
    ...{ counts: { total: 1001, passed: 0, failed: 1001, skipped: 0 }, mock: false, at: '', by: '', nonce: '' },
  };
  const store = {
    repository: { host: 'localhost', path: 'staging' },
    tags: { startingWith: async (start: string) => [start + '0'.repeat(16)] },
    getManifest: async () => ({ body: { layers: [{ size: 140_000_000 }] } }),
    openBlob: async () => Readable.from([Buffer.from(JSON.stringify(written))], { objectMode: false }),
  };
  const [found] = await readVerdicts({ askEach: async (ask: any) => [await ask(store)] } as any, subject);
  expect(found!.verdict.status).toBe('failed');
  expect(found!.verdict.cases.slice(-2).map(({ message }) => message)).toEqual(['no', undefined]);
});
