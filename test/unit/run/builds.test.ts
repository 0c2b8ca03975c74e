import { describe, expect, test } from 'vitest';
import { RunBuilds } from '../../../src/run/builds.js';

const jax: any = { name: 'jax', experimental: false, arch: ['amd64'], stages: ['final'], artifacts: { wheels: 'w' } };

const record = (status: string, run: number, written: number, fields: object = {}): any => ({
  flavor: 'jax',
  stage: 'final',
  arch: 'amd64',
  status,
  wanted: true,
  run: { id: `run${run}`, startedAt: `2026-01-0${run}T00:00:00Z` },
  writtenAt: `2026-01-0${written}T00:00:00Z`,
  ...fields,
});
const lock = (run: number, wanted: string[]): any => ({ run: { id: `run${run}` }, wanted });
const find = (records: any[], run: object = {}) =>
  new RunBuilds(records, { mock: false, ...run }).find(jax, 'final', 'amd64');
const [a, b] = [{ digest: 'a' }, { digest: 'b' }];
const LATE = Date.parse('2027-01-01');

test.each([
  ['a later run', record('pending', 2, 2), record('built', 1, 3, a)],
  ['a result within one run', record('failed', 1, 1), record('pending', 1, 2)],
  ['a success within one run', record('built', 1, 1, a), record('blocked', 1, 2)],
  ['the build of a digest over its reuse', record('built', 1, 1, a), record('reused', 1, 2, a)],
  ['the later of two digests', record('reused', 1, 2, b), record('built', 1, 1, a)],
  ['the order over the clocks', record('built', 1, 1, { ...b, order: LATE }), record('built', 2, 2, a)],
  ['the order within one run', record('built', 1, 1, { ...b, order: LATE }), record('built', 1, 2, a)],
])('of two records, %s counts, in either order', (_, winner, loser) => {
  expect([find([winner, loser]).record, find([loser, winner]).record]).toEqual([winner, winner]);
});

describe('which records belong to the run', () => {
  test('a real run sees no mock record, and a mock run sees both kinds', () => {
    const [real, mock] = [record('built', 1, 1), record('failed', 2, 2, { mock: true })];
    expect([find([real, mock]).status, find([real, mock], { mock: true }).status]).toEqual(['passed', 'failed']);
    expect(find([real], { mock: true }).record).toBe(real);
  });

  test("under a lock, another run's record does not count, and what was planned is missed", () => {
    expect(find([record('built', 2, 2)], { lock: lock(1, ['jax final amd64']) })).toMatchObject({
      status: 'cancelled',
      record: undefined,
    });
  });

  test('under a lock, an image that the run only made stale is not wanted, whatever earlier runs asked for', () => {
    expect(find([record('pending', 1, 1)], { lock: lock(1, []) })).toMatchObject({ status: 'skipped' });
    expect(find([record('failed', 1, 1)], { lock: lock(1, []) })).toMatchObject({ status: 'failed' });
  });

  test('with no lock, a stale image is pending if any run asked for it', () => {
    const stale = record('pending', 2, 2, { wanted: false });
    expect([find([stale]).status, find([stale, record('built', 1, 1)]).status]).toEqual(['skipped', 'pending']);
  });

  test('artifacts are listed beside the images', () => {
    const records = [record('built', 1, 1), record('failed', 1, 1, { stage: 'artifact-wheels' })];
    const listed = new RunBuilds(records, { mock: false }).list(jax);
    expect(listed.map(({ stage, status }) => `${stage} ${status}`)).toEqual(['final passed', 'artifact-wheels failed']);
  });
});
