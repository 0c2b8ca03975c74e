import { runContext, type RunContext } from '../base/events.js';
import { formatRepository, type Repository } from '../base/names/reference.js';
import { LayoutStore } from './layout/store.js';
import { DEFAULT_TIMING, type Timing } from './registry/backoff.js';
import { RegistryHost } from './registry/host.js';
import { RegistryStore } from './registry/store.js';
import type { HostSettings, Store, Vendor } from './store.js';

export interface StoresOptions {
  readonly hosts?: Readonly<Record<string, HostSettings>>;
  readonly vendor?: Vendor;
  readonly timing?: Partial<Timing>;
}

/** The stores of one run. They share connections, logins and the memory of what was already sent. */
export class Stores {
  readonly #closing = new AbortController();
  readonly #context: RunContext;
  readonly #options: StoresOptions;
  readonly #hosts = new Map<string, RegistryHost>();
  readonly #written = new Set<string>();
  readonly #stores = new Map<string, Store>();

  constructor(context: RunContext, options: StoresOptions = {}) {
    const signal = AbortSignal.any([context.signal, this.#closing.signal]);
    this.#context = runContext({ env: context.env, signal, onEvent: context.emit });
    this.#options = options;
  }

  open(repository: Repository): Store {
    const name = formatRepository(repository);
    const store =
      this.#stores.get(name) ??
      (repository.kind === 'layout'
        ? new LayoutStore(repository, this.#context)
        : new RegistryStore(repository, this.#host(repository.host)));
    this.#stores.set(name, store);
    return store;
  }

  /** Call this before the first read. Quay lets a new repository be read only after a request that creates it. */
  expectWrites(repository: Repository): void {
    this.#written.add(formatRepository(repository));
  }

  /** Makes a request only for a loopback host that has no setting and has not been heard from. */
  isPlainHttp(host: string): Promise<boolean> {
    return this.#host(host).isPlainHttp();
  }

  /** For a step that must see what other writers have done since an earlier step listed the tags. */
  expireTags(): void {
    for (const store of this.#stores.values()) store.tags.expire();
  }

  /** For a step that starts again because another command has deleted content. */
  forget(): void {
    for (const store of this.#stores.values()) store.forget();
  }

  /** Ends whatever is still under way, and drops the connections. */
  close(): void {
    this.#closing.abort();
    for (const host of this.#hosts.values()) host.close();
  }

  #host(name: string): RegistryHost {
    const { hosts, vendor, timing } = this.#options;
    const host =
      this.#hosts.get(name) ??
      new RegistryHost({
        name,
        context: this.#context,
        settings: hosts?.[name] ?? {},
        timing: { ...DEFAULT_TIMING, ...timing },
        vendor,
        willWrite: (repository) => this.#written.has(repository),
      });
    this.#hosts.set(name, host);
    return host;
  }
}
