import { createHash, hash as hashAtOnce } from 'node:crypto';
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
    if (this.#isOverdue()) await this.#giveWay();
    const descriptor = openSync(file, 'r');
    let digest: string;
    try {
      const first = this.#read(descriptor);
      // Most files fit in one read, and then need neither a second one nor a Hash object.
      const isWhole = first.length === size && size < this.#buffer.length;
      digest = isWhole ? hashAtOnce('sha256', first) : await this.#hashFrom(first, descriptor);
    } finally {
      closeSync(descriptor);
    }
    if (Date.now() - ctimeMs > SETTLED_MS) this.#known.set(file, stamp + digest);
    return digest;
  }

  async #hashFrom(first: Buffer, descriptor: number): Promise<string> {
    const hash = createHash('sha256');
    for (let piece = first; piece.length > 0; piece = this.#read(descriptor)) {
      hash.update(piece);
      if (this.#isOverdue()) await this.#giveWay();
    }
    return hash.digest('hex');
  }

  /** Valid until the next read of any file. */
  #read(descriptor: number): Buffer {
    return this.#buffer.subarray(0, readSync(descriptor, this.#buffer, 0, this.#buffer.length, null));
  }

  #isOverdue(): boolean {
    return performance.now() - this.#busySince > BUSY_MS;
  }

  async #giveWay(): Promise<void> {
    await nextTurn();
    this.#signal.throwIfAborted();
    this.#busySince = performance.now();
  }
}
