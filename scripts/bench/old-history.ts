import assert from 'node:assert/strict';
import type { Nights } from '../../test/support/nights.js';
import { countHistoryCommands, countRequests, type Counted } from '../../test/support/old-history.js';
import type { Figure } from './figures.js';

/** Its histories are seeded without summaries, as earlier versions left them. */
export const UPGRADED_FLAVOR = 'jax';
/** Reading a whole history takes ten times as many. */
const MOST_UNLISTED = 250;

/** The requests of the commands that read histories and trends. */
export async function historyFigures(nights: Nights): Promise<Figure[]> {
  const first = await countRequests(nights, `promote ${UPGRADED_FLAVOR}`);
  const firstTo = await countRequests(nights, `promote ${UPGRADED_FLAVOR} --to stable`);
  await countRequests(nights, 'promote --all');

  const status = await countRequests(nights, 'status');
  const report = await countRequests(nights, 'report');
  assert.deepEqual(report.json.warnings, []);
  for (const flavor of report.json.flavors)
    assert.ok(flavor.nights.filter(({ images }: any) => images[0]).length >= 30);

  const { rollback, publish, promote, promoteTo, history } = await countHistoryCommands(nights, UPGRADED_FLAVOR);
  assert.equal(rollback.json.to.tag, `${UPGRADED_FLAVOR}-${nights.date(0)}`);
  for (const { changes } of publish.json.images) assert.ok(changes.some(({ action }: any) => action === 'hold'));
  for (const { json } of [promote, promoteTo])
    assert.deepEqual([json.moved, json.to.digest], [true, rollback.json.from.digest]);
  assert.equal(history.json.entries.length, 10);

  const unlisted = (title: string, counted: Counted, once?: Counted): Figure => ({
    title: `${title} after 1,000 nights`,
    basis: `${counted.requests} with tag lists${once ? `; ${once.requests} once, to store the summaries` : ''}`,
    value: counted.unlisted,
    unit: 'requests',
    atMost: MOST_UNLISTED,
  });
  return [
    unlisted('`promote`', promote, first),
    unlisted('`promote --to`', promoteTo, firstTo),
    unlisted('`rollback`', rollback),
    unlisted('`publish` of a rolled-back release', publish),
    unlisted('`history --limit 10`', history),
    { title: '`report` after 1,000 nights', value: report.requests, unit: 'requests', atMost: 3000 },
    { title: '`status` after 1,000 nights', value: status.requests, unit: 'requests', atMost: 1000 },
  ];
}
