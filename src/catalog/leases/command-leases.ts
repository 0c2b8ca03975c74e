import type { Registries } from '../../adapters/registries.js';
import type { ErrorCode } from '../../base/error-codes.js';
import { failure, ImgbuildError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { formatRepository } from '../../base/names/reference.js';
import type { Store } from '../../oci/store.js';
import type { Staging } from '../staging.js';
import { HeldLease } from './held-lease.js';
import { LEASE_TIMING, PRUNE_TAG, readLease, type LeaseTiming } from './lease.js';
import { LeaseWatch } from './liveness.js';
import { waitForTurn } from './waiting.js';

const PATIENCE_MS = 3_600_000;
const MAY_NOT_WRITE: readonly ErrorCode[] = ['unauthorized', 'repository-missing', 'tag-immutable'];

class PrunedMeanwhile extends Error {}

interface ReadsAhead {
  readonly pruneLease: Promise<'absent' | 'present' | 'unreadable'>;
  readonly reads: readonly Promise<unknown>[];
}

/**
 * Keeps `prune` away from what one command uses, from its first write to its end.
 * Each side writes its own lease and then reads the other's, so at least one of them sees the other.
 */
export class CommandLeases {
  readonly #registries: Registries;
  readonly #context: RunContext;
  readonly #hasRetention: boolean;
  readonly #timing: LeaseTiming;
  readonly #watch: LeaseWatch;
  /** By staging repository. `prunes` is what prune's leases were once this one was in place. */
  readonly #held = new Map<Store, { readonly lease?: HeldLease; prunes: string }>();
  readonly #ahead = new Map<Store, ReadsAhead>();

  constructor(registries: Registries, context: RunContext, hasRetention: boolean, timing = LEASE_TIMING) {
    this.#registries = registries;
    this.#context = context;
    this.#hasRetention = hasRetention;
    this.#timing = timing;
    this.#watch = new LeaseWatch(timing.staleMs);
  }

  /**
   * Lets a caller fill the stores' memory before `protect`, beside the read of prune's lease instead of after it.
   * What was read before a prune had ended cannot be trusted, so this pays only where nobody prunes.
   */
  async readAhead(staging: Staging, startReads: () => Promise<readonly Promise<unknown>[]>): Promise<void> {
    if (this.#hasRetention) return;
    const pruneLease: ReadsAhead['pruneLease'] = staging
      .askEach((store) => readLease(store, PRUNE_TAG))
      .then(
        (leases) => (leases.length > 0 ? 'present' : 'absent'),
        () => 'unreadable',
      );
    const reads = await startReads();
    this.#ahead.set(staging.own, { pruneLease, reads });
  }

  /** For work that reads first, and calls `hold` before it writes. It starts again if a prune ran between the two. */
  async protect<T>(staging: Staging, command: string, work: (hold: () => Promise<void>) => Promise<T>): Promise<T> {
    for (;;) {
      const before = this.#held.get(staging.own)?.prunes ?? (await this.#findPrunes(staging));
      try {
        return await work(async () => {
          if (!this.#hasRetention && before === '') return;
          if ((await this.#take(staging, command)) !== before) throw new PrunedMeanwhile();
        });
      } catch (error) {
        if (!(error instanceof PrunedMeanwhile)) throw error;
        this.#registries.forget();
      }
    }
  }

  /** For a caller that checks afterwards that what it needs is still there. False if nobody prunes this project. */
  async hold(staging: Staging, command: string): Promise<boolean> {
    if (!this.#hasRetention && (await this.#waitForPrune(staging)) === '') return false;
    await this.#take(staging, command);
    return true;
  }

  /** Call this before writing tags on content that was copied some time ago. */
  async confirm(staging: Staging): Promise<void> {
    const { lease, prunes } = this.#held.get(staging.own) ?? {};
    if (!lease || (await lease.isUnbroken()) || (await this.#waitForPrune(staging)) === prunes) return;
    throw failure('lease-lost', 'this command could not keep its lease, and a prune may have deleted what it uses', {
      hint: 'Run the command again.',
    });
  }

  async release(): Promise<void> {
    // An interrupted command can send no more requests, and its leases end as a killed command's do.
    await Promise.allSettled([...this.#held.values()].flatMap(({ lease }) => lease?.release() ?? []));
  }

  async #take(staging: Staging, command: string): Promise<string> {
    const known = this.#held.get(staging.own);
    if (known) return known.prunes;
    const held = { lease: await this.#write(staging, command), prunes: '' };
    this.#held.set(staging.own, held);
    return (held.prunes = await this.#waitForPrune(staging));
  }

  async #write(staging: Staging, command: string): Promise<HeldLease | undefined> {
    try {
      await staging.prepare();
      return await HeldLease.take(staging.own, command, this.#timing);
    } catch (error) {
      if (!(error instanceof ImgbuildError) || !MAY_NOT_WRITE.includes(error.code)) throw error;
      const name = formatRepository(staging.own.repository);
      const message = `prune cannot see this ${command}, because it may not write a lease to ${name}. Do not start a prune until it has ended`;
      this.#context.emit({ type: 'warning', message });
      return undefined;
    }
  }

  async #findPrunes(staging: Staging): Promise<string | undefined> {
    const ahead = this.#ahead.get(staging.own);
    this.#ahead.delete(staging.own);
    if (!ahead) return this.#waitForPruneIfReadable(staging);
    const pruneLease = await ahead.pruneLease;
    if (pruneLease === 'absent') return '';
    await Promise.allSettled(ahead.reads);
    this.#registries.forget();
    // A read that failed has had its retries, and a registry that is down would take as long again.
    return pruneLease === 'present' ? this.#waitForPruneIfReadable(staging) : undefined;
  }

  /** Where staging cannot be read, the work fails too, and says so for each image. If it gets to a write, it starts again. */
  async #waitForPruneIfReadable(staging: Staging): Promise<string | undefined> {
    try {
      return await this.#waitForPrune(staging);
    } catch (error) {
      if (error instanceof ImgbuildError && error.code !== 'lease-held') return undefined;
      throw error;
    }
  }

  /** Gives a text that changes with every prune, and is empty if there has never been one. */
  async #waitForPrune(staging: Staging): Promise<string> {
    let prunes = '';
    const findHolder = async (): Promise<string | undefined> => {
      const found = await staging.askEach(async (store) => {
        const lease = await readLease(store, PRUNE_TAG);
        return lease && { digest: lease.digest, isHeld: this.#watch.isHeld(store, PRUNE_TAG, lease) };
      });
      prunes = found.map(({ digest }) => digest).join();
      return found.some(({ isHeld }) => isHeld) ? 'prune' : undefined;
    };
    await waitForTurn(findHolder, PATIENCE_MS, this.#timing, this.#context);
    return prunes;
  }
}
