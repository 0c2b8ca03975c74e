import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import { storedBlobs } from '../../oci/content.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import type { DigestMap } from './digest-map.js';
import { blobKey, listBlobKeys, listChildren, outlineOf, type Outline } from './outline.js';

const AT_ONCE = 64;

/** A repository's tags and every manifest below them. Anything but a plain "not here" makes reading it throw. */
export class RepositoryScan {
  readonly store: Store;
  readonly tags: Map<string, Digest>;
  /** A remembered one is taken to be there still, until it is read afresh. */
  readonly manifests: DigestMap<Outline>;
  /** From the referrers API, where there is one. */
  readonly referrers = new Map<Digest, Digest[]>();
  readonly #remembered: DigestMap<Outline>;
  readonly #freshTags = new Set<string>();
  readonly #freshManifests = new Set<Digest>();
  readonly #reads = new Once<void>();
  #hasReferrersApi?: Promise<boolean>;

  /** It takes over the map of `settled` tags, which it does not ask the store for. */
  constructor(store: Store, remembered: DigestMap<Outline>, settled = new Map<string, Digest>()) {
    this.store = store;
    this.tags = settled;
    this.manifests = remembered.makeSibling();
    this.#remembered = remembered;
  }

  /** The first reading, with the names of all the store's tags. */
  async start(names: readonly string[]): Promise<void> {
    for (const name of this.tags.keys()) if (!(await this.store.tags.has(name))) this.tags.delete(name);
    await mapInTurns([...this.tags.values()], (digest) => this.read(digest));
    await this.readTags(names.filter((name) => !this.tags.has(name)));
  }

  async readTags(names: readonly string[]): Promise<void> {
    await mapInTurns(names, async (name) => {
      const digest = await this.#resolve(name);
      if (digest) this.tags.set(name, digest);
      else this.tags.delete(name);
      if (digest) await this.read(digest);
    });
  }

  async read(digest: Digest): Promise<void> {
    const remembered = this.#freshManifests.has(digest) ? undefined : this.#remembered.get(digest);
    if (remembered && !(await this.#asksForReferrers(digest))) {
      if (this.manifests.has(digest)) return;
      this.manifests.set(digest, remembered);
      for (const child of remembered.children) await this.read(child);
      return;
    }
    return this.#reads.run(digest, async () => {
      const outline = remembered ?? (await this.#fetch(digest));
      if (!outline) return;
      this.manifests.set(digest, outline);
      const listed = (await this.#asksForReferrers(digest)) ? await this.store.listReferrers(digest) : undefined;
      const referring = listed?.map((entry) => entry.digest) ?? [];
      if (referring.length > 0) this.referrers.set(digest, referring);
      await Promise.all(outline.children.map((child) => this.read(child)));
      // Not through `read`: a referrer may be an index that lists its own subject.
      for (const referrer of referring) await this.#readReferrer(referrer);
    });
  }

  /** Reads these tags and all below them without the memory. False if that had been done before. */
  async readAfresh(names: readonly string[]): Promise<boolean> {
    const unread = this.#remembered.size > 0 ? names.filter((name) => !this.#freshTags.has(name)) : [];
    for (const name of unread) this.#freshTags.add(name);
    await this.readTags(unread);
    const below = [...this.reach(unread.flatMap((name) => this.tags.get(name) ?? [])).keys()];
    await mapInTurns(below, async (digest) => {
      if (!this.#remembered.has(digest) || this.#freshManifests.has(digest)) return;
      this.#freshManifests.add(digest);
      const outline = await this.#fetch(digest);
      if (outline) this.manifests.set(digest, outline);
      else this.manifests.delete(digest);
    });
    return unread.length > 0;
  }

  listTags(isWanted: (name: string, manifest: Outline | undefined) => boolean): string[] {
    const names: string[] = [];
    for (const [name, digest] of this.tags) if (isWanted(name, this.manifests.get(digest))) names.push(name);
    return names;
  }

  /** The roots and all that they name or that refers to them. Adds to `found`. */
  reach(
    roots: Iterable<Digest>,
    follows: (referrer: Outline) => boolean = () => true,
    found = this.manifests.makeSibling(),
  ): DigestMap<Outline> {
    const pending: Digest[] = [];
    for (const root of roots) {
      for (let digest: Digest | undefined = root; digest; digest = pending.pop()) {
        const manifest = this.manifests.get(digest);
        if (!manifest || found.has(digest)) continue;
        found.set(digest, manifest);
        const referring = (this.referrers.get(digest) ?? []).filter((other) => {
          const referrer = this.manifests.get(other);
          return referrer !== undefined && follows(referrer);
        });
        pending.push(...manifest.children, ...referring);
      }
    }
    return found;
  }

  /** Each manifest with its blobs and entries, from the store. */
  async readContent(digests: readonly Digest[]): Promise<Map<Digest, Descriptor[]>> {
    const content = new Map<Digest, Descriptor[]>();
    await mapInTurns(digests, async (digest) => {
      const manifest = await this.store.getManifest(digest);
      if (manifest)
        content.set(digest, [manifest.descriptor, ...storedBlobs(manifest), ...(manifest.body.manifests ?? [])]);
    });
    return content;
  }

  /** Those of the parts that nothing but the deleted manifests names. */
  listUnused(parts: readonly Descriptor[], deleted: ReadonlySet<Digest>): Descriptor[] {
    const unused = new Map(parts.map((part) => [blobKey(part.digest), part]));
    for (const [digest, outline] of this.manifests) {
      if (deleted.has(digest)) continue;
      for (const named of [digest, ...outline.children]) unused.delete(blobKey(named));
      for (const key of listBlobKeys(outline)) unused.delete(key);
    }
    return [...unused.values()];
  }

  /** The manifests that are gone although an index names them. */
  listLost(): Digest[] {
    const lost: Digest[] = [];
    for (const [, { children }] of this.manifests)
      for (const child of children) if (!this.manifests.has(child)) lost.push(child);
    return lost;
  }

  /** The tags whose index names a manifest that is gone. */
  async brokenTags(): Promise<string[]> {
    const faults: string[] = [];
    for (const [tag, digest] of this.tags) {
      if (!this.manifests.get(digest)?.children.some((child) => !this.manifests.has(child))) continue;
      const manifest = await this.store.getManifest(digest);
      for (const { platform, digest: child } of manifest ? listChildren(manifest) : []) {
        const kind = platform ? `${platform.os}/${platform.architecture} ` : '';
        if (!this.manifests.has(child)) faults.push(`${tag} lacks its ${kind}manifest ${child}`);
      }
    }
    return faults;
  }

  async #resolve(name: string): Promise<Digest | undefined> {
    const isLikelyKnown = this.tags.has(name) || this.#remembered.size > 0;
    return (isLikelyKnown ? await this.store.resolve(name) : (await this.store.getManifest(name))?.descriptor)?.digest;
  }

  async #fetch(digest: Digest): Promise<Outline | undefined> {
    const manifest = await this.store.getManifest(digest);
    return manifest && outlineOf(manifest);
  }

  #asksForReferrers(digest: Digest): Promise<boolean> {
    return (this.#hasReferrersApi ??= this.store.listReferrers(digest).then((list) => list !== undefined));
  }

  async #readReferrer(digest: Digest): Promise<void> {
    if (this.manifests.has(digest)) return;
    const outline = this.#remembered.get(digest) ?? (await this.#fetch(digest));
    if (!outline) return;
    this.manifests.set(digest, outline);
    for (const child of outline.children) await this.#readReferrer(child);
  }
}

/** Unlike p-limit, this queues nothing: a waiting promise for each item would take more memory than the scan. */
export async function mapInTurns<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results = new Array<R>(items.length);
  let next = 0;
  const takeTurns = async (): Promise<void> => {
    try {
      for (let index; (index = next++) < items.length;) results[index] = await work(items[index] as T);
    } finally {
      // After a fault, the others start nothing more.
      next = items.length;
    }
  };
  await Promise.all(Array.from({ length: Math.min(AT_ONCE, items.length) }, takeTurns));
  return results;
}
