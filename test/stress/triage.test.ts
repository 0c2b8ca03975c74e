import { afterAll, beforeAll, test } from 'vitest';
import { checkBadCommitIsFound } from '../e2e/triage/bad-commit.js';
import { startRegistry, type Registry } from '../support/registry.js';

let registry: Registry;
beforeAll(async () => void (registry = await startRegistry()));
afterAll(() => registry.stop());

test('triage finds one bad commit among 30, across 8 nightlies and 3 sources, also when it is interrupted', () =>
  checkBadCommitIsFound(registry, {
    days: [2, 3, 5, 6, 7, 9, 10],
    commits: 30,
    bad: 20,
    unbuildable: [12, 13, 14, 15, 16],
    maxTestRuns: 14,
  }));
