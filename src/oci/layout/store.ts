import { readFile, rm } from 'node:fs/promises';
import path from 'node:path';
import { Readable } from 'node:stream';
import { failure, ImgbuildError, systemCode } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { statIfExists } from '../../base/files/read.js';
import { writeAtomically } from '../../base/files/write.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { formatRepository, type LayoutRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { compareText } from '../../base/text.js';
import { StoreCache } from '../cache.js';
import { manifestName, storedBlobs } from '../content.js';
import type { Descriptor, Manifest } from '../manifest.js';
import {
  checkedName,
  MANIFEST_TYPES,
  manifestTooLarge,
  MAX_MANIFEST_BYTES,
  parseManifest,
  parseStoredEntry,
} from '../parse-manifest.js';
import { transferProgress } from '../progress.js';
import { Referrers } from '../referrers.js';
import { Slots } from '../slots.js';
import type { BlobDelivery, BlobSource, Store, TagWrite } from '../store.js';
import { TagIndex } from '../tag-index.js';
import { blobPath, hasBlobFile, linkBlobFile, openBlobFile, removeStaleTempFiles, writeBlobFile } from './blobs.js';
import { IndexFile, LAYOUT_MARKER } from './index-file.js';

/** An OCI image layout on disk. Only tagged manifests are listed in its index; the rest are found by digest. */
export class LayoutStore implements Store {
  readonly repository: LayoutRepository;
  readonly tags = new TagIndex(() => this.listTags());
  readonly referrers: Referrers = new Referrers(this);
  readonly cache = new StoreCache();
  readonly #context: RunContext;
  readonly #index: IndexFile;
  readonly #creation = new Once<void>();
  readonly #deliveries = new Once<BlobDelivery>();
  readonly #completeManifests = new Once<void>();
  readonly #manifests = new Map<Digest, Manifest>();
  readonly #transfers = new Slots(8);
  readonly #openFiles = new Slots(32);

  constructor(repository: LayoutRepository, context: RunContext) {
    this.repository = repository;
    this.#context = context;
    this.#index = new IndexFile(repository.path, context.signal);
  }

  resolve(tagOrDigest: string): Promise<Descriptor | undefined> {
    return this.#onDisk(async () => {
      if (!isDigest(tagOrDigest)) return (await this.#index.tags()).get(checkedName(tagOrDigest));
      const exists = await statIfExists(blobPath(this.repository.path, tagOrDigest));
      return exists && (await this.getManifest(tagOrDigest))?.descriptor;
    });
  }

  getManifest(tagOrDigest: string): Promise<Manifest | undefined> {
    return this.#onDisk(async () => {
      const digest = isDigest(tagOrDigest) ? tagOrDigest : (await this.resolve(tagOrDigest))?.digest;
      return digest && (this.#manifests.get(digest) ?? this.#readManifest(digest));
    });
  }

  getUnknownManifest(entry: Descriptor): Promise<Manifest | undefined> {
    return this.#onDisk(async () => {
      if (entry.size > MAX_MANIFEST_BYTES || !(await this.hasBlob(entry))) return undefined;
      const bytes = await this.#openFiles.run(() => readFile(blobPath(this.repository.path, entry.digest)));
      return parseStoredEntry(bytes, manifestName(this, entry.digest), entry);
    });
  }

  putManifest(manifest: Manifest, write?: TagWrite): Promise<void> {
    return this.#onDisk(async () => {
      const { mediaType, digest, size } = manifest.descriptor;
      if (write) checkedName(write.tag);
      await this.#requireComplete(manifest);
      await this.#create();
      if (!(await this.hasBlob(manifest.descriptor))) {
        const open = (): Promise<Readable> => Promise.resolve(Readable.from([manifest.bytes]));
        await this.#openFiles.run(() => writeBlobFile(this.repository.path, manifest.descriptor, open, this.#context));
      }
      if (!write) return;
      await this.#index.setTag(write, { mediaType, digest, size });
      this.tags.noteWritten(write.tag);
    });
  }

  hasBlob(blob: Descriptor): Promise<boolean> {
    return this.#onDisk(() => hasBlobFile(this.repository.path, blob));
  }

  openBlob(blob: Descriptor): Promise<Readable> {
    return this.#onDisk(() => openBlobFile(this.repository.path, blob, this.#context.signal));
  }

  putBlob(blob: Descriptor, source: BlobSource): Promise<BlobDelivery> {
    return this.#deliveries.run(blob.digest, () => this.#onDisk(() => this.#deliver(blob, source)));
  }

  listTags(): Promise<string[]> {
    return this.#onDisk(async () => [...(await this.#index.tags()).keys()].sort(compareText));
  }

  listReferrers(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  forget(): void {
    this.#manifests.clear();
    this.tags.noteDeleted();
  }

  deleteTag(tag: string): Promise<boolean> {
    return this.#onDisk(async () => {
      await this.#index.setTag({ tag }, undefined);
      this.tags.noteDeleted();
      return true;
    });
  }

  deleteManifest(digest: Digest): Promise<boolean> {
    this.#manifests.delete(digest);
    return this.deleteBlob({ digest }).then(() => true);
  }

  deleteBlob({ digest }: Pick<Descriptor, 'digest'>): Promise<void> {
    return this.#onDisk(() => rm(blobPath(this.repository.path, digest), { force: true }));
  }

  async #deliver(blob: Descriptor, source: BlobSource): Promise<BlobDelivery> {
    const folder = this.repository.path;
    if (await this.hasBlob(blob)) return 'present';
    await this.#create();
    if (source.repository?.kind === 'layout' && (await linkBlobFile(source.repository.path, folder, blob))) {
      return 'mounted';
    }
    const progress = transferProgress(this.#context, formatRepository(this.repository), blob);
    const { signal } = this.#context;
    await this.#transfers.run(() => writeBlobFile(folder, blob, () => source.open(), { signal, progress }), blob.size);
    return 'sent';
  }

  async #readManifest(digest: Digest): Promise<Manifest | undefined> {
    const file = blobPath(this.repository.path, digest);
    const stats = await statIfExists(file);
    // An empty file is what a power cut leaves, and the next write replaces it.
    if (!stats?.size) return undefined;
    const name = manifestName(this, digest);
    if (stats.size > MAX_MANIFEST_BYTES) throw manifestTooLarge(name);
    const manifest = parseManifest(await this.#openFiles.run(() => readFile(file)), name, digest);
    this.#manifests.set(digest, manifest);
    return manifest;
  }

  /** Goes all the way down: a builder that was killed may have left a manifest without its layers. */
  #requireComplete(manifest: Manifest): Promise<void> {
    const requirePart = async (part: Descriptor): Promise<void> => {
      if (await this.hasBlob(part)) return;
      const name = manifestName(this, manifest.descriptor.digest);
      throw failure('manifest-rejected', `cannot write ${name}: it refers to ${part.digest}, which is missing`, {
        hint: 'Build or copy the image again.',
      });
    };
    const requireChild = async (entry: Descriptor): Promise<void> => {
      await requirePart(entry);
      const child = MANIFEST_TYPES.includes(entry.mediaType) ? await this.getManifest(entry.digest) : undefined;
      if (child) await this.#requireComplete(child);
    };
    return this.#completeManifests.run(manifest.descriptor.digest, async () => {
      await Promise.all([
        ...storedBlobs(manifest).map(requirePart),
        ...(manifest.body.manifests ?? []).map(requireChild),
      ]);
    });
  }

  #create(): Promise<void> {
    return this.#creation.run('', async () => {
      const marker = path.join(this.repository.path, 'oci-layout');
      if (!(await statIfExists(marker))) await writeAtomically(marker, LAYOUT_MARKER);
      await this.#index.create();
      await removeStaleTempFiles(this.repository.path);
    });
  }

  async #onDisk<T>(operation: () => Promise<T>): Promise<T> {
    this.#context.signal.throwIfAborted();
    try {
      return await operation();
    } catch (cause) {
      this.#context.signal.throwIfAborted();
      if (cause instanceof ImgbuildError || !(cause instanceof Error) || !systemCode(cause)) throw cause;
      throw failure('layout-failed', `cannot use ${formatRepository(this.repository)}: ${cause.message}`, {
        hint: 'Check that it is a folder, that you can write to it, and that the disk is not full.',
        cause,
      });
    }
  }
}
