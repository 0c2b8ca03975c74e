import { Readable } from 'node:stream';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { formatRepository, type LayoutRepository } from '../../base/names/reference.js';
import { compareText } from '../../base/text.js';
import { StoreCache } from '../cache.js';
import { blobMissing, manifestName, readBlob } from '../content.js';
import type { Descriptor, Manifest } from '../manifest.js';
import { MAX_MANIFEST_BYTES, parseManifest, parseStoredEntry } from '../parse-manifest.js';
import { Referrers } from '../referrers.js';
import { Slots } from '../slots.js';
import type { BlobDelivery, BlobSource, Store, TagWrite } from '../store.js';
import { TagIndex } from '../tag-index.js';

export interface ArchivedBlob extends BlobSource {
  readonly descriptor: Descriptor;
}

/**
 * The content of an OCI archive, which is a layout in a tar file. The store knows only where each blob can be read:
 * in the file, or in the repository that it was copied from. `writeArchive` is what moves the bytes.
 */
export class ArchiveStore implements Store {
  readonly repository: LayoutRepository;
  readonly tags = new TagIndex(() => this.listTags());
  readonly referrers: Referrers = new Referrers(this);
  readonly cache = new StoreCache();
  readonly #blobs = new Map<Digest, ArchivedBlob>();
  readonly #tagged: Map<string, Descriptor>;
  readonly #manifests = new Map<Digest, Manifest>();
  readonly #openFiles = new Slots(32);

  constructor(file: string, blobs: readonly ArchivedBlob[] = [], tagged: ReadonlyMap<string, Descriptor> = new Map()) {
    this.repository = { kind: 'layout', path: file };
    this.#tagged = new Map(tagged);
    for (const blob of blobs) this.#blobs.set(blob.descriptor.digest, blob);
  }

  /** Manifests too, in the order of their digests. */
  listBlobs(): ArchivedBlob[] {
    return [...this.#blobs].sort(([left], [right]) => compareText(left, right)).map(([, blob]) => blob);
  }

  /** In the order of the tags. */
  listTagged(): [string, Descriptor][] {
    return [...this.#tagged].sort(([left], [right]) => compareText(left, right));
  }

  async resolve(tagOrDigest: string): Promise<Descriptor | undefined> {
    return isDigest(tagOrDigest) ? (await this.getManifest(tagOrDigest))?.descriptor : this.#tagged.get(tagOrDigest);
  }

  async getManifest(tagOrDigest: string): Promise<Manifest | undefined> {
    const digest = isDigest(tagOrDigest) ? tagOrDigest : this.#tagged.get(tagOrDigest)?.digest;
    const blob = digest && this.#blobs.get(digest);
    if (!digest || !blob) return undefined;
    const manifest =
      this.#manifests.get(digest) ??
      parseManifest(await this.#readSmall(blob.descriptor), manifestName(this, digest), digest);
    this.#manifests.set(digest, manifest);
    return manifest;
  }

  async getUnknownManifest(entry: Descriptor): Promise<Manifest | undefined> {
    if (entry.size > MAX_MANIFEST_BYTES || !(await this.hasBlob(entry))) return undefined;
    return parseStoredEntry(await this.#readSmall(entry), manifestName(this, entry.digest), entry);
  }

  async putManifest({ descriptor: { mediaType, digest, size }, bytes }: Manifest, write?: TagWrite): Promise<void> {
    const descriptor = { mediaType, digest, size };
    await this.putBlob(descriptor, { open: () => Promise.resolve(Readable.from([bytes], { objectMode: false })) });
    if (!write) return;
    this.#tagged.set(write.tag, descriptor);
    this.tags.noteWritten(write.tag);
  }

  hasBlob({ digest, size }: Descriptor): Promise<boolean> {
    return Promise.resolve(this.#blobs.get(digest)?.descriptor.size === size);
  }

  async openBlob(blob: Descriptor): Promise<Readable> {
    const held = (await this.hasBlob(blob)) ? this.#blobs.get(blob.digest) : undefined;
    if (!held) throw blobMissing(formatRepository(this.repository), blob);
    return held.open();
  }

  putBlob(descriptor: Descriptor, source: BlobSource): Promise<BlobDelivery> {
    if (this.#blobs.has(descriptor.digest)) return Promise.resolve('present');
    this.#blobs.set(descriptor.digest, { descriptor, open: () => source.open() });
    return Promise.resolve('mounted');
  }

  listTags(): Promise<string[]> {
    return Promise.resolve(this.listTagged().map(([tag]) => tag));
  }

  listReferrers(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  deleteTag(): Promise<boolean> {
    return Promise.resolve(false);
  }

  deleteManifest(): Promise<boolean> {
    return Promise.resolve(false);
  }

  forget(): void {
    this.#manifests.clear();
  }

  #readSmall(blob: Descriptor): Promise<Buffer> {
    return this.#openFiles.run(() => readBlob(this, blob, MAX_MANIFEST_BYTES));
  }
}
