import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync, type Stats } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';

const BUSY_MS = 25;
/** A file written this recently could change again without its times showing it. */
const SETTLED_MS = 2000;

/**
 * Hashes files, each once while it stays unchanged.
 * The reads are synchronous, which is several times faster for many small files, and give way now and then.
 */
export class FileDigests {
  readonly #signal: AbortSignal;
  readonly #buffer = Buffer.allocUnsafe(1024 * 1024);
  readonly #known = new Map<string, string>();
  #busySince = performance.now();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async of(file: string, { ino, size, mtimeMs, ctimeMs }: Stats): Promise<string> {
    const stamp = `${ino} ${size} ${mtimeMs} ${ctimeMs} `;
    const known = this.#known.get(file);
    if (known?.startsWith(stamp)) return known.slice(stamp.length);
    const hash = createHash('sha256');
    const descriptor = openSync(file, 'r');
    try {
      for (let length; (length = readSync(descriptor, this.#buffer)) > 0;) {
        hash.update(this.#buffer.subarray(0, length));
        if (performance.now() - this.#busySince > BUSY_MS) await this.#giveWay();
      }
    } finally {
      closeSync(descriptor);
    }
    const digest = hash.digest('hex');
    if (Date.now() - ctimeMs > SETTLED_MS) this.#known.set(file, stamp + digest);
    return digest;
  }

  async #giveWay(): Promise<void> {
    await nextTurn();
    this.#signal.throwIfAborted();
    this.#busySince = performance.now();
  }
}
