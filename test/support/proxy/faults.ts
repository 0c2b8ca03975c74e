import { createHash } from 'node:crypto';
import { matches, registryError, type Answer, type Match, type ProxyRequest } from './request.js';

/**
 * - An answer, or just its status, is given in place of the registry's.
 * - `drop` hangs up and `stall` goes silent, before the registry hears of the request.
 * - `drop-reply` hangs up after the registry has acted.
 * - `cut-reply` and `stall-reply` do so halfway through the reply's body, and `corrupt-reply` changes a byte of it.
 * - `expire-tokens` ends every token that was issued so far.
 */
export type Fault =
  Answer | number | 'drop' | 'stall' | 'drop-reply' | 'cut-reply' | 'stall-reply' | 'corrupt-reply' | 'expire-tokens';

export interface RandomFaults {
  seed: number;
  /** The share of requests that meet a fault, from 0 to 1. */
  rate: number;
  /** Default: drops, cuts, 429s, 5xxs and expiring tokens. */
  faults?: readonly Fault[];
}

const PASSING_FAULTS: readonly Fault[] = [
  'drop',
  'drop-reply',
  'cut-reply',
  'expire-tokens',
  registryError(429, 'TOOMANYREQUESTS', 'slow down', { 'retry-after': '0' }),
  500,
  502,
  503,
];

export class Faults {
  #script: { match: Match; fault: Fault; times: number }[] = [];
  readonly #tries = new Map<string, number>();

  add(match: Match, fault: Fault, times: number): void {
    this.#script.push({ match, fault, times });
  }

  clear(): void {
    this.#script = [];
    this.#tries.clear();
  }

  next(request: ProxyRequest, random: RandomFaults | undefined): Fault | undefined {
    const scripted = this.#script.find(({ match, times }) => times > 0 && matches(request, match));
    if (!scripted) return random && this.#draw(request, random);
    scripted.times--;
    return scripted.fault;
  }

  /** Drawn from what is asked and how often, so that a seed depends little on the order of parallel requests. */
  #draw(request: ProxyRequest, { seed, rate, faults = PASSING_FAULTS }: RandomFaults): Fault | undefined {
    const key = [seed, request.method, request.kind, request.repository, request.reference].join(' ');
    const tries = (this.#tries.get(key) ?? 0) + 1;
    this.#tries.set(key, tries);
    const hash = createHash('sha256').update(`${key} ${tries}`).digest();
    return hash.readUInt32BE(0) / 2 ** 32 < rate ? faults[hash.readUInt32BE(4) % faults.length] : undefined;
  }
}
