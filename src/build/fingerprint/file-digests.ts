import { createHash, hash as hashAtOnce } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { formatMode, SPECIAL } from './summary.js';

const BUSY_MS = 25;
/** Opening a file that has just become a pipe must not wait for a writer. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK;

/**
 * Hashes files. The reads are synchronous, which is several times faster for many small files, and give way now and then.
 * For the same reason a result is a promise only when there was something to wait for.
 */
export class FileDigests {
  readonly #signal: AbortSignal;
  readonly #buffer = Buffer.allocUnsafe(1024 * 1024);
  /** By folder and then by name, since keeping and looking up every whole path is a large part of the work. */
  readonly #known = new Map<string, Map<string, string>>();
  #busySince = performance.now();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /**
   * A plain file's mode and content when it was first asked for, so that all images of a run agree on it.
   * `folder` ends in a separator.
   */
  summarise(folder: string, name: string): string | Promise<string> {
    let known = this.#known.get(folder);
    if (!known) this.#known.set(folder, (known = new Map<string, string>()));
    const summary = known.get(name) ?? this.summariseNow(folder + name);
    return typeof summary === 'string'
      ? keepFirst(known, name, summary)
      : summary.then((late) => keepFirst(known, name, late));
  }

  summariseNow(file: string): string | Promise<string> {
    return this.#isOverdue() ? this.#giveWay().then(() => this.#summariseFile(file)) : this.#summariseFile(file);
  }

  #summariseFile(file: string): string | Promise<string> {
    const descriptor = openSync(file, READ_FLAGS);
    let rest: Promise<string> | undefined;
    try {
      const stats = fstatSync(descriptor);
      const mode = formatMode(stats);
      if (!stats.isFile()) return `${mode} ${SPECIAL}`;
      const first = this.#read(descriptor);
      // Most files fit in one read, and then need neither a second one nor a Hash object.
      if (first.length === stats.size && stats.size < this.#buffer.length)
        return `${mode} ${hashAtOnce('sha256', first)}`;
      rest = this.#hashAndClose(first, descriptor);
      return rest.then((hash) => `${mode} ${hash}`);
    } finally {
      if (!rest) closeSync(descriptor);
    }
  }

  async #hashAndClose(first: Buffer, descriptor: number): Promise<string> {
    try {
      const hash = createHash('sha256');
      for (let piece = first; piece.length > 0; piece = this.#read(descriptor)) {
        hash.update(piece);
        if (this.#isOverdue()) await this.#giveWay();
      }
      return hash.digest('hex');
    } finally {
      closeSync(descriptor);
    }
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

function keepFirst(known: Map<string, string>, name: string, summary: string): string {
  const earlier = known.get(name);
  if (earlier === undefined) known.set(name, summary);
  return earlier ?? summary;
}
