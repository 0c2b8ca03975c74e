import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import type { Manifest } from '../manifest.js';
import { header, type HttpResponse } from './http.js';

/** Docker Hub counts each GET of a manifest against a quota, and no HEAD. This keeps a run to one GET for each digest. */
export class CountedPulls {
  /** Of all the host's repositories. Whether one of them holds a digest now is for a HEAD to say. */
  readonly #manifests = new Once<Manifest | undefined>();
  #areCounted: boolean;

  constructor(host: string) {
    this.#areCounted = host === 'docker.io';
  }

  get areCounted(): boolean {
    return this.#areCounted;
  }

  /** A mirror of Docker Hub shows itself by passing on this header. */
  noteResponse(response: HttpResponse): void {
    this.#areCounted ||= header(response, 'ratelimit-limit')?.includes(';w=') ?? false;
  }

  noteManifest(manifest: Manifest): void {
    if (this.#areCounted) void this.#manifests.run(manifest.descriptor.digest, () => Promise.resolve(manifest));
  }

  async read(digest: Digest, pull: () => Promise<Manifest | undefined>): Promise<Manifest | undefined> {
    const manifest = await this.#manifests.run(digest, pull);
    if (manifest) return manifest;
    // The repository that was asked first has just lost it, which says nothing about this one.
    this.#manifests.forget(digest);
    return pull();
  }
}
