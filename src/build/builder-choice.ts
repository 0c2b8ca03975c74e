import { inspectBuilder } from '../adapters/docker/buildx.js';
import { startCacheBuilder } from '../adapters/docker/cache-builder.js';
import { ClassicStore } from '../adapters/docker/classic-store.js';
import { connectEngine, type Engine } from '../adapters/docker/engine.js';
import { ImgbuildError } from '../base/errors.js';
import { Once } from '../base/once.js';
import type { BuildContext } from './build-context.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import { listImages } from './image-contexts.js';
import type { BuildSettings } from './settings.js';

export interface ChosenBuilder {
  /** Undefined stands for Docker's current builder. */
  readonly name?: string;
  /** Set when it is the classic image store's builder, and the job needs something that this one lacks. */
  readonly classic?: ClassicStore;
  /** imgbuild started it for `build.cache`. */
  readonly isForCache?: boolean;
}

/** Decides which builder runs a job. Each is examined, and started, once a run. */
export class BuilderChoice {
  readonly #run: BuildContext;
  readonly #settings: BuildSettings;
  readonly #examined = new Once<ClassicStore | undefined>();
  readonly #engines = new Once<Engine | undefined>();
  readonly #classicStores: ClassicStore[] = [];
  #cacheBuilder?: Promise<string | undefined>;

  constructor(run: BuildContext, settings: BuildSettings) {
    this.#run = run;
    this.#settings = settings;
  }

  async choose(fingerprinted: FingerprintedBuild): Promise<ChosenBuilder> {
    const { builders, cache } = this.#settings;
    const name = builders.get(fingerprinted.job.arch);
    const stores = [this.#run.staging.own, ...listImages(fingerprinted).map(({ store }) => store)];
    if (!cache && stores.every(({ repository }) => repository.kind === 'registry')) return { name };
    const classic = await this.classicStoreOf(name);
    if (!classic || !cache) return { name, classic };
    if (name !== undefined) this.#warnOfNoCache(`build.builders names "${name}"`);
    const forCache = name === undefined ? await (this.#cacheBuilder ??= this.#startCacheBuilder()) : undefined;
    return forCache === undefined ? { name, classic } : { name: forCache, isForCache: true };
  }

  /** The classic image store, if this is its builder. */
  classicStoreOf(name: string | undefined): Promise<ClassicStore | undefined> {
    return this.#examined.run(name ?? '', () => this.#findClassicStore(name));
  }

  /** The engine, if this is its own builder. */
  engineOf(name: string | undefined): Promise<Engine | undefined> {
    const { context } = this.#run;
    return this.#engines.run(name ?? '', async () => {
      // buildx refuses the `docker` driver of any engine but the current one.
      if ((await inspectBuilder(name, context)).driver !== 'docker') return undefined;
      return connectEngine(context).catch((error: unknown) => {
        // buildx may still reach it, and otherwise says why not.
        if (error instanceof ImgbuildError) return undefined;
        throw error;
      });
    });
  }

  /** The images matter more than their cache, so later jobs go to the engine's own builder. */
  dropCacheBuilder(): void {
    this.#cacheBuilder = Promise.resolve(undefined);
    this.#warnOfNoCache("the docker-container builder lacks Docker's certificates and insecure registries");
  }

  async close(): Promise<void> {
    await Promise.all(this.#classicStores.map((store) => store.close()));
  }

  async #findClassicStore(name: string | undefined): Promise<ClassicStore | undefined> {
    const { context } = this.#run;
    const engine = await this.engineOf(name);
    if (engine?.imageStore !== 'classic') return undefined;
    const store = new ClassicStore(engine, context);
    this.#classicStores.push(store);
    return store;
  }

  async #startCacheBuilder(): Promise<string | undefined> {
    const started = await startCacheBuilder(this.#run.context);
    if (started.error === undefined) return started.name;
    this.#warnOfNoCache(`a docker-container builder did not start (${started.error})`);
    return undefined;
  }

  #warnOfNoCache(reason: string): void {
    this.#run.warn(
      `build.cache is not written, because Docker's classic image store cannot export one and ${reason}: turn on the containerd image store, or name another builder in build.builders`,
    );
  }
}
