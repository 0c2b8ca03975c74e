import { createHash, hash as hashAtOnce } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatMode, SPECIAL } from './summary.js';

const BUSY_MS = 25;
/** Opening a file that has just become a pipe must not wait for a writer. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK;

/**
 * Hashes files. The reads are synchronous, which is several times faster for many small files, and give way now and then.
 */
export class FileDigests {
  readonly #signal: AbortSignal;
  readonly #buffer = Buffer.allocUnsafe(1024 * 1024);
  readonly #known = new Map<string, string>();
  #busySince = performance.now();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** A plain file's mode and content when it was first asked for, so that all images of a run agree on it. */
  async summarise(file: string): Promise<string> {
    const known = this.#known.get(file);
    if (known !== undefined) return known;
    const summary = await this.summariseNow(file);
    const earlier = this.#known.get(file);
    if (earlier === undefined) this.#known.set(file, summary);
    return earlier ?? summary;
  }

  async summariseNow(file: string): Promise<string> {
    if (this.#isOverdue()) await this.#giveWay();
    const descriptor = openSync(file, READ_FLAGS);
    try {
      const stats = fstatSync(descriptor);
      if (!stats.isFile()) return `${formatMode(stats)} ${SPECIAL}`;
      const first = this.#read(descriptor);
      // Most files fit in one read, and then need neither a second one nor a Hash object.
      const isWhole = first.length === stats.size && stats.size < this.#buffer.length;
      return `${formatMode(stats)} ${isWhole ? hashAtOnce('sha256', first) : await this.#hashFrom(first, descriptor)}`;
    } finally {
      closeSync(descriptor);
    }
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
