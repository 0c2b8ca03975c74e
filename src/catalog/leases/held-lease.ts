import { randomBytes, randomInt } from 'node:crypto';
import { ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { Store } from '../../oci/store.js';
import { formatLeaseTag, PRUNE_TAG, readLease, writeLease, type LeaseTiming } from './lease.js';
import { describeHolder, mayBeHeld } from './liveness.js';

const FIRST_SLOTS = 16;

/** A lease of this process. It is renewed until it is released. */
export class HeldLease {
  readonly #store: Store;
  readonly #command: string;
  readonly #timing: LeaseTiming;
  readonly #id = randomBytes(8).toString('hex');
  readonly #written = new Set<Digest>();
  #tag = PRUNE_TAG;
  #renewals = 0;
  /** By the wall clock, which also runs while the machine sleeps. */
  #renewedAt = Date.now();
  #hasLapsed = false;
  #renewal?: Promise<void>;
  #timer?: NodeJS.Timeout;

  private constructor(store: Store, command: string, timing: LeaseTiming) {
    this.#store = store;
    this.#command = command;
    this.#timing = timing;
  }

  static async take(store: Store, command: string, timing: LeaseTiming): Promise<HeldLease> {
    const lease = new HeldLease(store, command, timing);
    await (command === 'prune' ? lease.#write() : lease.#takeSlot());
    lease.#renewedAt = Date.now();
    // A renewal that fails is tried again by the next one, and `isUnbroken` reports a gap.
    lease.#timer = setInterval(() => void lease.#renew().catch(() => undefined), timing.renewMs).unref();
    return lease;
  }

  /** False if others may, at some time, have taken this lease for ended. */
  async isUnbroken(): Promise<boolean> {
    if (Date.now() - this.#renewedAt > this.#timing.staleMs / 2 || !(await this.#isOwn())) await this.#renew();
    return !this.#hasLapsed;
  }

  /** A lease that cannot be released ends like that of a killed command. */
  async release(): Promise<void> {
    clearInterval(this.#timer);
    await this.#renewal?.catch(() => undefined);
    const store = this.#store;
    const isOnDisk = store.repository.kind === 'layout';
    try {
      if (!(await this.#isOwn())) return;
      // The id shows other commands that a prune has come and gone.
      if (this.#tag === PRUNE_TAG) await writeLease(store, PRUNE_TAG, { id: this.#id });
      else await (isOnDisk ? store.deleteTag(this.#tag) : writeLease(store, this.#tag, {}));
      for (const digest of isOnDisk ? this.#written : []) await store.deleteManifest(digest);
    } catch (error) {
      if (!(error instanceof ImgbuildError)) throw error;
    }
  }

  #renew(): Promise<void> {
    const renew = async (): Promise<void> => {
      if (await this.#isOwn()) await this.#write();
      else {
        this.#hasLapsed = true;
        if (this.#tag !== PRUNE_TAG) await this.#takeSlot();
      }
      if (Date.now() - this.#renewedAt >= this.#timing.staleMs) this.#hasLapsed = true;
      this.#renewedAt = Date.now();
    };
    return (this.#renewal ??= renew().finally(() => (this.#renewal = undefined)));
  }

  /** The choice widens with each miss, so the number of tags follows the number of commands that run at once. */
  async #takeSlot(): Promise<void> {
    for (let slots = FIRST_SLOTS; ; slots += FIRST_SLOTS) {
      this.#tag = formatLeaseTag(randomInt(slots));
      if (mayBeHeld(await readLease(this.#store, this.#tag))) continue;
      await this.#write();
      if (await this.#isOwn()) return;
    }
  }

  async #write(): Promise<void> {
    const holder = describeHolder(this.#command, this.#renewals);
    this.#written.add(await writeLease(this.#store, this.#tag, { id: this.#id, holder }));
    this.#renewals++;
  }

  async #isOwn(): Promise<boolean> {
    return (await readLease(this.#store, this.#tag))?.id === this.#id;
  }
}
