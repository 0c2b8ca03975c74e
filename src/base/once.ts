/** Shares one run of an operation among all callers with the same key. A failed run is forgotten. */
export class Once<T> {
  readonly #runs = new Map<string, Promise<T>>();

  run(key: string, operation: () => Promise<T>): Promise<T> {
    const known = this.#runs.get(key);
    if (known) return known;
    const started = operation();
    this.#runs.set(key, started);
    started.catch(() => {
      if (this.#runs.get(key) === started) this.#runs.delete(key);
    });
    return started;
  }

  /** The run under this key, if there is one. Starts none. */
  started(key: string): Promise<T> | undefined {
    return this.#runs.get(key);
  }

  forget(key: string): void {
    this.#runs.delete(key);
  }
}
