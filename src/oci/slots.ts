/** A first-come, first-served limit whose places can be held for the life of a stream, which p-limit's cannot. */
export class Slots {
  #free: number;
  readonly #waiting: (() => void)[] = [];

  constructor(size: number) {
    this.#free = size;
  }

  /** Resolves to the function that gives the slot back. Calling that twice does no harm. */
  async take(): Promise<() => void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let held = true;
    return () => {
      if (!held) return;
      held = false;
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    };
  }

  async run<T>(operation: () => Promise<T>): Promise<T> {
    const release = await this.take();
    try {
      return await operation();
    } finally {
      release();
    }
  }
}
