import { failure } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { Store } from '../../oci/store.js';
import { HeldLease } from './held-lease.js';
import { isLeaseTag, LEASE_TIMING, PRUNE_TAG, readLease } from './lease.js';
import { LeaseWatch } from './liveness.js';
import { waitForTurn } from './waiting.js';

/**
 * Runs the work while no other command has a lease in these staging repositories. It calls `confirm` before each delete.
 * Prune gives way to the others, and waits just long enough to tell a running command from a killed one.
 */
export async function withPruneLease<T>(
  stores: readonly Store[],
  context: RunContext,
  work: (confirm: () => Promise<void>) => Promise<T>,
  timing = LEASE_TIMING,
): Promise<T> {
  const watch = new LeaseWatch(timing.staleMs);
  const held: HeldLease[] = [];
  const release = (): Promise<unknown> => Promise.allSettled(held.splice(0).map((lease) => lease.release()));
  const isUnbroken = async (): Promise<boolean> =>
    (await Promise.all(held.map((lease) => lease.isUnbroken()))).every(Boolean);

  const findHolder = async (): Promise<string | undefined> => {
    const holders = await Promise.all(stores.map((store) => listHolders(store, watch, held.length === 0)));
    return holders.flat()[0];
  };
  const tryToTake = async (): Promise<string | undefined> => {
    const earlier = await findHolder();
    if (earlier !== undefined) return earlier;
    for (const store of stores) held.push(await HeldLease.take(store, 'prune', timing));
    const holder = (await findHolder()) ?? ((await isUnbroken()) ? undefined : 'prune');
    if (holder !== undefined) await release();
    return holder;
  };

  try {
    await waitForTurn(tryToTake, timing.staleMs + timing.renewMs, timing, context);
    return await work(async () => {
      if (await isUnbroken()) return;
      throw failure('lease-lost', 'prune stopped, because it could not keep its lease', { hint: 'Run it again.' });
    });
  } finally {
    await release();
  }
}

async function listHolders(store: Store, watch: LeaseWatch, withPrune: boolean): Promise<string[]> {
  const tags = (await store.listTags()).filter((tag) => isLeaseTag(tag) && (withPrune || tag !== PRUNE_TAG));
  const read = async (tag: string): Promise<string[]> => {
    const lease = await readLease(store, tag);
    return lease?.holder && watch.isHeld(store, tag, lease) ? [lease.holder.command] : [];
  };
  return (await Promise.all(tags.map(read))).flat();
}
