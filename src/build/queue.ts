/** Runs a limited number of tasks at once, the most urgent first. */
export class PriorityQueue {
  readonly #waiting: { urgency: number; start: () => void }[] = [];
  #free: number;

  constructor(limit: number) {
    this.#free = limit;
  }

  async run<T>(urgency: number, task: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      this.#waiting.push({ urgency, start });
      this.#dispatchSoon();
    });
    try {
      return await task();
    } finally {
      this.#free++;
      this.#dispatchSoon();
    }
  }

  /** Not at once: the tasks that a finished one unblocks must get to compete for its place. */
  #dispatchSoon(): void {
    setImmediate(() => {
      this.#waiting.sort((left, right) => right.urgency - left.urgency);
      for (const { start } of this.#waiting.splice(0, this.#free)) {
        this.#free--;
        start();
      }
    });
  }
}
