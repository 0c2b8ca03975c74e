import type { Digest } from '../../base/names/digest.js';
import type { HistoryEntry, HistoryPoint } from '../../catalog/history/entry.js';
import { hasMark, listHistories, listIntents, readEntry, type HistoryName } from '../../catalog/history/store.js';
import { replay } from '../../catalog/history/timeline.js';
import { VERIFIED } from '../../config/project/channels.js';
import type { Project } from '../../config/project/project.js';
import type { Store } from '../../oci/store.js';
import { findSoakEnd } from '../promote/next-release.js';
import type { Memory } from './memory.js';
import { mapInTurns } from './repository-scan.js';

/** What a channel holds, and one release to go back to. */
const FEWEST_IN_CHANNEL = 2;

/** Every release that was ever promoted. With a limit, the last so many that a rollback could reach, and those on their way to a channel. */
export async function listPromotedDigests(
  store: Store,
  { retention, channels }: Project,
  { intents }: Memory,
): Promise<Set<Digest>> {
  const histories = await Promise.all(
    (await listHistories(store)).map(async (name) => ({
      ...name,
      entries: await readEntries(store, name, intents),
    })),
  );
  const limit = retention.promoted;
  const points = histories.flatMap(({ flavor, channel, entries }) => {
    if (limit === undefined) return entries.flatMap(({ from, to }) => [from ?? to, to]);
    const inChannel = Math.max(limit, FEWEST_IN_CHANNEL);
    const waiting = [...channels.values()]
      .filter(({ after }) => after === channel)
      .flatMap(({ name, soak }) => {
        const own = histories.find((other) => other.flavor === flavor && other.channel === name)?.entries ?? [];
        return listWaiting(entries, replay(own).line.at(-1)?.digest, soak, inChannel);
      });
    const { line, open } = replay(entries);
    // An open promotion's release may not have the tags yet.
    return [...line.slice(-(channel === VERIFIED ? limit : inChannel + Number(open !== undefined))), ...waiting];
  });
  return new Set(points.flatMap(({ digest, mealkit }) => (mealkit ? [digest, mealkit] : [digest])));
}

/** Oldest first. Adds what it had to read to `intents`. */
async function readEntries(store: Store, name: HistoryName, intents: Memory['intents']): Promise<HistoryEntry[]> {
  const entries = await mapInTurns(await listIntents(store, name), async (tag) => {
    const known = intents.get(tag);
    if (known) return { ...known, completed: await hasMark(store, known, 'done') };
    const entry = await readEntry(store, tag);
    if (entry) intents.set(tag, { ...entry, evidence: [] });
    return entry;
  });
  return entries.filter((entry) => entry !== undefined);
}

/** What came after the channel's release in the stage before: all that is still soaking, and the newest that have soaked. */
function listWaiting(
  before: readonly HistoryEntry[],
  current: Digest | undefined,
  soak: number,
  limit: number,
): HistoryPoint[] {
  const { rolledBack } = replay(before);
  const arrivals = before.filter(({ action }) => action === 'promote');
  const newer = arrivals
    .slice(arrivals.findLastIndex(({ to }) => to.digest === current) + 1)
    .filter(({ to }) => !rolledBack.has(to.digest));
  const soaking = newer.filter((entry) => findSoakEnd(entry, soak) !== undefined);
  return [...soaking, ...newer.filter((entry) => !soaking.includes(entry)).slice(-limit)].map(({ to }) => to);
}
