import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { hashJson } from '../../base/canonical-json.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { isAlive } from '../../base/process.js';
import type { Store } from '../../oci/store.js';
import { manifestName } from '../../oci/content.js';
import type { Lease, StoredLease } from './lease.js';

const EXPIRY_STEP_MS = 15 * 60_000;

/** Two beats and a coarse time, so that hours of renewals leave only a few manifests behind. */
export function describeHolder(command: string, renewals: number): Lease['holder'] {
  const expires = new Date((Math.floor(Date.now() / EXPIRY_STEP_MS) + 2) * EXPIRY_STEP_MS).toISOString();
  return { command, machine: identifyMachine(), pid: process.pid, beat: renewals % 2, expires };
}

/** False if that is plain at first sight. */
export function mayBeHeld({ holder }: Pick<Lease, 'holder'> = {}): boolean {
  if (!holder || Date.parse(holder.expires) < Date.now()) return false;
  return holder.machine !== identifyMachine() || isAlive(holder.pid);
}

/** Tells running holders from killed ones, by whether their leases change while this process watches. */
export class LeaseWatch {
  readonly #staleMs: number;
  readonly #seen = new Map<string, { readonly digest: Digest; readonly since: number }>();

  constructor(staleMs: number) {
    this.#staleMs = staleMs;
  }

  isHeld(store: Store, tag: string, lease: StoredLease | undefined): boolean {
    if (!lease || !mayBeHeld(lease)) return false;
    const name = manifestName(store, tag);
    const seen = this.#seen.get(name);
    if (seen?.digest === lease.digest) return performance.now() - seen.since < this.#staleMs;
    this.#seen.set(name, { digest: lease.digest, since: performance.now() });
    return true;
  }
}

/** Equal for processes that can see each other's ids. Containers may share a host name, but not a process namespace. */
function identifyMachine(): string {
  try {
    const kernel = [readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'), readlinkSync('/proc/self/ns/pid')];
    return shortDigest(hashJson([hostname(), ...kernel]));
  } catch {
    // Without /proc, nothing proves that another process is on this machine.
    return shortDigest(hashJson([hostname(), process.pid]));
  }
}
