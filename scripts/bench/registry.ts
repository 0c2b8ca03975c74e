import assert from 'node:assert/strict';
import { runContext } from '../../src/base/events.js';
import { parseRepository } from '../../src/base/names/reference.js';
import { MANIFEST_TYPES } from '../../src/oci/parse-manifest.js';
import type { Store } from '../../src/oci/store.js';
import { Stores } from '../../src/oci/stores.js';

/** For putting a job's sources in place. */
export async function withStore<T>(repository: string, work: (store: Store) => Promise<T>): Promise<T> {
  const stores = new Stores(runContext());
  try {
    return await work(stores.open(parseRepository(repository, process.cwd())));
  } finally {
    stores.close();
  }
}

/** Results are read with no code of imgbuild's. `path` is `manifests/<name>` or `blobs/<digest>`. */
export async function read(repository: string, path: string, method = 'GET'): Promise<Response> {
  const url = `http://${repository.replace('/', '/v2/')}/${path}`;
  const response = await fetch(url, { method, headers: { accept: MANIFEST_TYPES.join(', ') } });
  assert.equal(response.status, 200, `${url} is missing`);
  return response;
}

export async function readManifest(repository: string, tagOrDigest: string): Promise<any> {
  return (await read(repository, `manifests/${tagOrDigest}`)).json();
}
