import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import type { ImgbuildError } from '../../../src/base/errors.js';
import { runContext, type Environment, type ImgbuildEvent } from '../../../src/base/events.js';
import { parseRepository } from '../../../src/base/names/reference.js';
import { readAll, requireManifest, storedBlobs } from '../../../src/oci/content.js';
import type { Store } from '../../../src/oci/store.js';
import { Stores, type StoresOptions } from '../../../src/oci/stores.js';
import { startProxy, type Proxy, type ProxyOptions } from '../../support/proxy.js';
import { startRegistry, type Registry, type RegistryOptions } from '../../support/registry.js';

export const MIB = 1024 * 1024;

export interface Client {
  stores: Stores;
  events: ImgbuildEvent[];
  open(repository: string): Store;
}

export function scratch(): string {
  const dir = mkdtempSync(join(tmpdir(), 'imgbuild-oci-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** One run's stores, with short waits and nothing of the user's own configuration. */
export function client(options: StoresOptions & { env?: Environment; signal?: AbortSignal } = {}): Client {
  const events: ImgbuildEvent[] = [];
  const env = { PATH: process.env.PATH, HOME: scratch(), ...options.env };
  const context = runContext({ env, signal: options.signal, onEvent: (event) => events.push(event) });
  const stores = new Stores(context, { ...options, timing: { firstDelayMs: 1, maxDelayMs: 20, ...options.timing } });
  onTestFinished(() => stores.close());
  return { stores, events, open: (repository) => stores.open(parseRepository(repository)) };
}

export interface RegistryFixture {
  proxy: Proxy;
  /** A repository of the test's own. */
  path: string;
  /** That repository, through the proxy. */
  name: string;
  /** The same repository, past the proxy, for setting up and checking. */
  direct: Store;
}

/** One registry for the file. Each call of the result gives a test a proxy and a repository of its own. */
export function useRegistry(options: RegistryOptions = {}): (behaviour?: ProxyOptions) => Promise<RegistryFixture> {
  let registry: Registry;
  beforeAll(async () => void (registry = await startRegistry(options)));
  afterAll(() => registry.stop());

  return async (behaviour = {}) => {
    const { host, caFile } = registry;
    const login = options.htpasswd;
    const proxy = await startProxy(host, { upstream: { caFile, login: behaviour.tokens && login }, ...behaviour });
    onTestFinished(() => proxy.stop());
    const path = `test/${randomUUID()}`;
    const vendor = { login: async () => login && { username: login.user, password: login.password } };
    const direct = client({ hosts: { [host]: { caFile } }, vendor }).open(`${host}/${path}`);
    return { proxy, path, name: `${proxy.host}/${path}`, direct };
  };
}

/** Reads every byte below the manifest, which checks each digest. */
export async function expectWhole(store: Store, tagOrDigest: string): Promise<void> {
  const manifest = await requireManifest(store, tagOrDigest);
  await Promise.all([
    ...storedBlobs(manifest).map(async (blob) => {
      expect((await readAll(await store.openBlob(blob))).length).toBe(blob.size);
    }),
    ...(manifest.body.manifests ?? []).map(({ digest }) => expectWhole(store, digest)),
  ]);
}

export function failureOf(operation: Promise<unknown>): Promise<ImgbuildError> {
  return operation.then(
    () => expect.unreachable('the operation succeeded'),
    (error: ImgbuildError) => error,
  );
}
