import { expect, test } from 'vitest';
import { latestRecords } from '../../../src/run/records/read.js';

const record = (status: string, run: number, written: number, digest?: string): any => ({
  flavor: 'jax',
  stage: 'final',
  arch: 'amd64',
  status,
  digest,
  run: { startedAt: `2026-01-0${run}T00:00:00Z` },
  writtenAt: `2026-01-0${written}T00:00:00Z`,
});

test.each([
  ['a later run', record('pending', 2, 2), record('built', 1, 3, 'a')],
  ['a result within one run', record('failed', 1, 1), record('pending', 1, 2)],
  ['a success within one run', record('built', 1, 1, 'a'), record('blocked', 1, 2)],
  ['the build of a digest over its reuse', record('built', 1, 1, 'a'), record('reused', 1, 2, 'a')],
  ['the later of two digests', record('reused', 1, 2, 'b'), record('built', 1, 1, 'a')],
])('of two records, %s counts, in either order', (_, winner, loser) => {
  for (const records of [
    [winner, loser],
    [loser, winner],
  ])
    expect(latestRecords(records, false).get('jax final amd64')).toMatchObject(winner);
});
