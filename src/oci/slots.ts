/** A limit whose places can be held for the life of a stream, which p-limit's cannot. */
export class Slots {
  #free: number;
  readonly #waiting: { readonly priority: number; readonly start: () => void }[] = [];

  constructor(size: number) {
    this.#free = size;
  }

  /**
   * Resolves to the function that gives the slot back. Calling that twice does no harm.
   * Of those who wait, the highest priority goes first, and among equals the earliest.
   */
  async take(priority = 0): Promise<() => void> {
    if (this.#free > 0) this.#free--;
    else {
      const place = this.#waiting.findLastIndex((other) => other.priority >= priority) + 1;
      await new Promise<void>((start) => this.#waiting.splice(place, 0, { priority, start }));
    }
    let held = true;
    return () => {
      if (!held) return;
      held = false;
      const next = this.#waiting.shift();
      if (next) next.start();
      else this.#free++;
    };
  }

  async run<T>(operation: () => Promise<T>, priority = 0): Promise<T> {
    const release = await this.take(priority);
    try {
      return await operation();
    } finally {
      release();
    }
  }
}
