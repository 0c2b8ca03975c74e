import type { Readable } from 'node:stream';
import type { Digest } from '../base/names/digest.js';
import type { Repository } from '../base/names/reference.js';
import type { StoreCache } from './cache.js';
import type { Descriptor, Manifest } from './manifest.js';
import type { Referrers } from './referrers.js';
import type { TagIndex } from './tag-index.js';

/** A blob that can be read again when an upload has to start over. */
export interface BlobSource {
  /** Where the blob already is, so that a store can mount or link it instead of reading it. */
  readonly repository?: Repository;
  open(): Promise<Readable>;
}

export interface DeliveryOptions {
  /** The repository is new or empty, so do not ask what it holds. A wrong guess costs time, nothing else. */
  readonly assumeEmpty?: boolean;
}

export interface ReadOptions {
  /** Do not spread the download over several connections, however slow it is. */
  readonly singleConnection?: boolean;
}

export type BlobDelivery = 'present' | 'mounted' | 'sent';

export interface TagWrite {
  readonly tag: string;
  /** The digest that the tag held a moment ago. Stores that can, refuse the write if it has moved since. */
  readonly replaces?: Digest;
}

/**
 * One repository, in a registry or on disk.
 * `undefined`, `false` and `[]` mean that the store said "not here". Every other fault throws.
 */
export interface Store {
  readonly repository: Repository;
  readonly tags: TagIndex;
  readonly referrers: Referrers;
  readonly cache: StoreCache;
  /** Asks the store every time, without reading the manifest where it can. */
  resolve(tagOrDigest: string): Promise<Descriptor | undefined>;
  /** Checked against its digest. A digest is fetched once a run; a tag every time. */
  getManifest(tagOrDigest: string): Promise<Manifest | undefined>;
  /** For an entry of an index whose type is not known. Undefined also when it is a plain blob. */
  getUnknownManifest(entry: Descriptor): Promise<Manifest | undefined>;
  /** Everything that the manifest names must be there already. */
  putManifest(manifest: Manifest, write?: TagWrite): Promise<void>;
  hasBlob(blob: Descriptor): Promise<boolean>;
  /** The stream fails, before it hands over the last byte, unless size and digest match. */
  openBlob(blob: Descriptor, options?: ReadOptions): Promise<Readable>;
  /** Delivers each digest once a run, however many callers ask. */
  putBlob(blob: Descriptor, source: BlobSource, options?: DeliveryOptions): Promise<BlobDelivery>;
  /** Asks the store every time. Read `tags` instead, unless you are about to delete. */
  listTags(): Promise<string[]>;
  /** Undefined when the store has no referrers API. */
  listReferrers(subject: Digest): Promise<Descriptor[] | undefined>;
  /** These two give false when the store cannot delete that way, and true for what is gone already. */
  deleteTag(tag: string): Promise<boolean>;
  /** A registry removes every tag on it too. */
  deleteManifest(digest: Digest): Promise<boolean>;
  /** Drops the tags and manifests that were read so far. */
  forget(): void;
  /** Only for a store that has no garbage collector of its own. */
  deleteBlob?(blob: Descriptor): Promise<void>;
}

/** The `hosts` entry of one registry. */
export interface HostSettings {
  readonly plainHttp?: boolean;
  /** A PEM file of certificate authorities, trusted besides the system's. */
  readonly caFile?: string;
  /** The most connections open at once. */
  readonly connections?: number;
  /** Upload in chunks of this many bytes. Default: one request a blob, and chunks only if that is refused. */
  readonly chunkSize?: number;
}

export interface Login {
  readonly username: string;
  readonly password: string;
  /** An OAuth refresh token, in place of the password. */
  readonly identityToken?: string;
  /** When to ask the vendor for a new one, by this machine's clock. */
  readonly renewAt?: number;
}

/** What a registry's vendor offers besides the distribution API. */
export interface Vendor {
  /** Undefined where the stored login counts. `refused` is a password that the registry has stopped accepting. */
  login(host: string, refused?: string): Promise<Login | undefined>;
}
