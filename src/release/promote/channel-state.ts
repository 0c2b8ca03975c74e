import type { Digest } from '../../base/names/digest.js';
import { isStoredAs, type HistoryEntry } from '../../catalog/history/entry.js';
import { RecentHistory } from '../../catalog/history/recent-history.js';
import type { Flavor, Target } from '../../config/project/project.js';
import type { Store } from '../../oci/store.js';
import { forFlavor, type Run } from '../../run/run.js';

/** What a channel, or `verified`, holds of one flavor. */
export interface ChannelState {
  /** Its moving tags. The first one decides. */
  readonly tags: readonly string[];
  /** In a mock run, the mock repositories. */
  readonly targets: readonly Target[];
  /** Of the first target. */
  readonly store: Store;
  /** The release, by its digest in the main final repository. */
  readonly digest?: Digest;
  /** What the tag points at. It differs from `digest` if the repository takes images in another form. */
  readonly stored?: Digest;
  /** The last entry that brought it. Absent if something else has moved the tag. */
  readonly entry?: HistoryEntry;
}

/** It asks the registry every time, and as a rule reads only the last entry of the history. */
export async function readChannel(given: Run, flavor: Flavor, channel: string): Promise<ChannelState> {
  const run = forFlavor(given, flavor);
  const releases = run.releases.open(flavor);
  const targets = releases.channelRepositories(channel).map(({ target }) => target);
  const store = targets[0] ? run.registries.open(targets[0].repository) : releases.store;
  const tags = await releases.verifiedTags(channel);
  const stored = tags[0] === undefined ? undefined : (await store.resolve(tags[0]))?.digest;
  if (!stored) return { tags, targets, store };
  const history = new RecentHistory(run.staging.own, { flavor: flavor.name, channel });
  for await (const entry of history.newestFirst()) {
    if (isStoredAs(entry, stored)) return { tags, targets, store, stored, entry, digest: entry.to.digest };
    // Something else has moved the tag. Only a converted image still needs an entry to say which release it is.
    if (entry.completed && !entry.storedAs) break;
  }
  return { tags, targets, store, stored, digest: stored };
}
