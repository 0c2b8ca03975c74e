import type { Registries } from '../adapters/registries.js';
import { unique } from '../base/collections.js';
import { ImgbuildError } from '../base/errors.js';
import type { Repository } from '../base/names/reference.js';
import type { Store } from '../oci/store.js';

/** The staging repositories of one run. A mock run writes its own, and also reads the real one. */
export class Staging {
  /** The one that this run writes. */
  readonly own: Store;
  /** The real one comes first. */
  readonly readable: readonly Store[];
  readonly #registries: Registries;

  constructor(registries: Registries, real: Repository, own: Repository) {
    this.#registries = registries;
    this.own = registries.open(own);
    this.readable = unique([registries.open(real), this.own]);
  }

  get mock(): boolean {
    return this.readable.length > 1;
  }

  /** Call this before the first write. */
  prepare(): Promise<void> {
    return this.#registries.prepare(this.own.repository);
  }

  /** The answers of the readable stores. A mock run may well have no access to the real one. */
  async askEach<T>(ask: (store: Store) => Promise<T | undefined>): Promise<T[]> {
    const answers = await Promise.all(
      this.readable.map((store) =>
        ask(store).catch((error: unknown) => {
          if (store === this.own || !(error instanceof ImgbuildError) || error.code !== 'unauthorized') throw error;
          return undefined;
        }),
      ),
    );
    return answers.filter((answer) => answer !== undefined);
  }
}
