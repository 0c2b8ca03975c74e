import pLimit from 'p-limit';
import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import { storedBlobs } from '../../oci/content.js';
import type { Descriptor, Manifest } from '../../oci/manifest.js';
import { MANIFEST_TYPES } from '../../oci/parse-manifest.js';
import type { Store } from '../../oci/store.js';

const AT_ONCE = 64;

/** A repository's tags and every manifest below them. Anything but a plain "not here" makes reading it throw. */
export class RepositoryScan {
  readonly store: Store;
  readonly tags = new Map<string, Digest>();
  readonly manifests = new Map<Digest, Manifest>();
  /** From the referrers API, where there is one. */
  readonly referrers = new Map<Digest, Digest[]>();
  readonly #reads = new Once<void>();
  #hasReferrersApi?: Promise<boolean>;

  constructor(store: Store) {
    this.store = store;
  }

  async readTags(names: readonly string[]): Promise<void> {
    await pLimit(AT_ONCE).map(names, async (name) => {
      const held = this.tags.has(name)
        ? await this.store.resolve(name)
        : (await this.store.getManifest(name))?.descriptor;
      const digest = held?.digest;
      if (digest) this.tags.set(name, digest);
      else this.tags.delete(name);
      if (digest) await this.read(digest);
    });
  }

  read(digest: Digest): Promise<void> {
    return this.#reads.run(digest, async () => {
      const manifest = await this.store.getManifest(digest);
      if (!manifest) return;
      this.manifests.set(digest, manifest);
      const hasApi = await (this.#hasReferrersApi ??= this.store
        .listReferrers(digest)
        .then((list) => list !== undefined));
      const referring =
        (hasApi ? await this.store.listReferrers(digest) : undefined)?.map((entry) => entry.digest) ?? [];
      if (referring.length > 0) this.referrers.set(digest, referring);
      await Promise.all(listChildren(manifest).map((child) => this.read(child.digest)));
      // Not through `read`: a referrer may be an index that lists its own subject.
      for (const referrer of referring) await this.#readReferrer(referrer);
    });
  }

  /** The roots and all that they name or that refers to them. Adds to `found`. */
  reach(
    roots: Iterable<Digest>,
    follows: (referrer: Manifest) => boolean = () => true,
    found = new Set<Digest>(),
  ): Set<Digest> {
    const pending = [...roots];
    for (let digest; (digest = pending.pop());) {
      const manifest = this.manifests.get(digest);
      if (!manifest || found.has(digest)) continue;
      found.add(digest);
      const referring = (this.referrers.get(digest) ?? []).filter((other) => {
        const referrer = this.manifests.get(other);
        return referrer !== undefined && follows(referrer);
      });
      pending.push(...listChildren(manifest).map((child) => child.digest), ...referring);
    }
    return found;
  }

  /** The manifests and their blobs. */
  listContent(digests: Iterable<Digest>): Map<Digest, Descriptor> {
    const manifests = [...digests].flatMap((digest) => this.manifests.get(digest) ?? []);
    const parts = manifests.flatMap((manifest) => [
      manifest.descriptor,
      ...storedBlobs(manifest),
      ...(manifest.body.manifests ?? []),
    ]);
    return new Map(parts.map((part) => [part.digest, part]));
  }

  /** The tags whose index names a manifest that is gone. */
  brokenTags(): string[] {
    return [...this.tags].flatMap(([tag, digest]) => {
      const manifest = this.manifests.get(digest);
      const lost = manifest ? listChildren(manifest).filter((child) => !this.manifests.has(child.digest)) : [];
      return lost.map(
        ({ platform, digest: child }) =>
          `${tag} lacks its ${platform ? `${platform.os}/${platform.architecture} ` : ''}manifest ${child}`,
      );
    });
  }

  async #readReferrer(digest: Digest): Promise<void> {
    const manifest = this.manifests.has(digest) ? undefined : await this.store.getManifest(digest);
    if (!manifest) return;
    this.manifests.set(digest, manifest);
    for (const child of listChildren(manifest)) await this.#readReferrer(child.digest);
  }
}

export function listChildren({ body }: Manifest): Descriptor[] {
  return (body.manifests ?? []).filter(({ mediaType }) => MANIFEST_TYPES.includes(mediaType));
}
