import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Registries } from '../../../src/adapters/registries.js';
import { runContext } from '../../../src/base/events.js';
import { hashContent } from '../../../src/base/names/digest.js';
import type { HistoryEntry, Intent } from '../../../src/catalog/history/entry.js';
import { RecentHistory } from '../../../src/catalog/history/recent-history.js';
import {
  formatHistoryTag,
  markIntent,
  readHistory,
  recordIntent,
  SUMMARY_STEP,
  updateSummary,
} from '../../../src/catalog/history/store.js';
import { replay } from '../../../src/catalog/history/timeline.js';
import { writeSummary } from '../../../src/catalog/summary.js';
import type { Store } from '../../../src/oci/store.js';
import { Folder } from '../../support/project.js';

const NAME = { flavor: 'app' };
const DIGESTS = ['a', 'b', 'c', 'd', 'e'].map((text) => hashContent(text));

/** Each call of the result opens the store as a new command would. */
function setUp(): () => Store {
  const folder = new Folder();
  const opened: Registries[] = [];
  onTestFinished(() => {
    for (const registries of opened) registries.close();
    folder.remove();
  });
  return () => {
    opened.push(new Registries(runContext({}), {}));
    return opened.at(-1)!.open({ kind: 'layout', path: folder.file('staging') });
  };
}

function makeIntent(sequence: number, fields: Partial<Intent> = {}): Intent {
  return {
    ...{ version: 1, ...NAME, sequence, id: '00000000', action: 'promote', to: { digest: DIGESTS[0]! } },
    ...{ moving: false, allowPartial: false, forced: [], evidence: [], at: '2026-01-01T00:00:00Z', by: 'me' },
    ...fields,
  };
}

const digest = fc.constantFrom(...DIGESTS);
const step = fc.record({
  action: fc.constantFrom('promote', 'promote', 'rollback'),
  from: digest,
  to: digest,
  past: fc.array(digest, { maxLength: 1 }),
  mark: fc.constantFrom('done', 'done', 'done', 'withdrawn', undefined),
  isSummarised: fc.boolean(),
});

test('a history gives the same entries and rollbacks, whenever its summary was written', async () => {
  const property = fc.asyncProperty(fc.array(step, { minLength: 18, maxLength: 26 }), async (steps) => {
    const open = setUp();
    const store = open();
    const expected: HistoryEntry[] = [];
    for (const [index, { action, from, to, past, mark, isSummarised }] of steps.entries()) {
      const skipped = action === 'rollback' ? past : [];
      const intent = makeIntent(index + 1, { action, from: { digest: from }, to: { digest: to }, skipped });
      await recordIntent(store, intent);
      // The summary may hold an intent that is only later completed or withdrawn.
      if (isSummarised) await updateSummary(open(), NAME);
      if (mark) await markIntent(store, intent, mark);
      if (mark !== 'withdrawn') expected.push({ ...intent, completed: mark === 'done' });
    }
    expect(await readHistory(open(), NAME.flavor)).toEqual(expected);
    const { rolledBack, skipped } = replay(expected);
    const recent = new RecentHistory(open(), NAME);
    for (const each of DIGESTS)
      expect((await recent.findRollback(each)) !== undefined).toBe(rolledBack.has(each) || skipped.has(each));
  });
  await fc.assert(property, { seed: 19, numRuns: 8 });
}, 60_000);

test('only the entries since the summary are read, and a summary of another version is replaced', async () => {
  const open = setUp();
  const store = open();
  const intents = Array.from({ length: SUMMARY_STEP + 4 }, (_, index) => makeIntent(index + 1));
  const listReads = async (): Promise<string[]> => {
    const fresh = open();
    const reads = vi.spyOn(fresh, 'getManifest');
    expect(await readHistory(fresh, NAME.flavor)).toMatchObject(intents);
    return reads.mock.calls.map(([name]) => name).filter((name) => name.startsWith('history-'));
  };
  for (const intent of intents) {
    await recordIntent(store, intent);
    await updateSummary(open(), NAME);
  }
  expect((await listReads()).sort()).toEqual(intents.slice(SUMMARY_STEP).map(formatHistoryTag));
  await writeSummary(store, 'history-app', { version: 2, intents: [] });
  expect(await listReads()).toHaveLength(intents.length);
  await updateSummary(open(), NAME);
  expect(await listReads()).toEqual([]);
}, 60_000);
