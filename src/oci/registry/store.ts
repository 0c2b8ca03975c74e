import type { Readable } from 'node:stream';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { isTag, type RegistryRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { compareText } from '../../base/text.js';
import { StoreCache } from '../cache.js';
import { manifestName } from '../content.js';
import { MediaType, type Descriptor, type Manifest } from '../manifest.js';
import {
  checkedName,
  isDescriptor,
  MANIFEST_TYPES,
  MAX_MANIFEST_BYTES,
  parseManifest,
  parseUnknownManifest,
} from '../parse-manifest.js';
import { pause } from '../pause.js';
import { Referrers } from '../referrers.js';
import type { BlobDelivery, BlobSource, DeliveryOptions, ReadOptions, Store, TagWrite } from '../store.js';
import { TagIndex } from '../tag-index.js';
import { backoffDelay } from './backoff.js';
import { deliverBlob } from './deliver.js';
import { download } from './download.js';
import { parseErrorBody, protocolError, responseError } from './errors.js';
import type { RegistryHost } from './host.js';
import { Remote } from './remote.js';
import { listAllTags, refuseDoubtfulList } from './tag-list.js';
import { header, isSuccess, type HttpResponse } from './http.js';

const ACCEPT = { accept: MANIFEST_TYPES.join(', ') };
const UNKNOWN_BLOB_ATTEMPTS = 5;

/** One repository of a registry that speaks the OCI distribution API. */
export class RegistryStore implements Store {
  readonly repository: RegistryRepository;
  readonly tags = new TagIndex(() => this.#listTags());
  readonly referrers: Referrers = new Referrers(this);
  readonly cache = new StoreCache();
  readonly #remote: Remote;
  readonly #manifests = new Map<string, Manifest>();
  readonly #fetches = new Once<Manifest | undefined>();
  readonly #deliveries = new Once<BlobDelivery>();
  #lacksReferrersApi = false;

  constructor(repository: RegistryRepository, host: RegistryHost) {
    this.repository = repository;
    this.#remote = new Remote(repository, host);
  }

  async resolve(tagOrDigest: string): Promise<Descriptor | undefined> {
    const response = await this.#askForManifest('HEAD', tagOrDigest);
    if (!response) return undefined;
    const digest = isDigest(tagOrDigest) ? tagOrDigest : header(response, 'docker-content-digest');
    const known = this.#manifests.get(digest ?? '');
    if (known) return known.descriptor;
    const [mediaType, size] = [contentType(response), Number(header(response, 'content-length'))];
    if (isDigest(digest) && MANIFEST_TYPES.includes(mediaType) && size > 0) return { mediaType, digest, size };
    return (await this.#fetchManifest(tagOrDigest))?.descriptor;
  }

  async getManifest(tagOrDigest: string): Promise<Manifest | undefined> {
    if (!isDigest(tagOrDigest)) return this.#fetchManifest(tagOrDigest);
    return (
      this.#manifests.get(tagOrDigest) ??
      this.#fetches.run(tagOrDigest, () =>
        this.#fetchManifest(tagOrDigest).finally(() => this.#fetches.forget(tagOrDigest)),
      )
    );
  }

  async getUnknownManifest(entry: Descriptor): Promise<Manifest | undefined> {
    const { digest, mediaType } = entry;
    const purpose = this.#remote.purpose('read', `read ${digest} from`);
    const headers = {
      accept: [ACCEPT.accept, ...(/^[\w.+-]+\/[\w.+-]+$/.test(mediaType) ? [mediaType] : [])].join(', '),
    };
    const target = `manifests/${checkedName(digest)}`;
    // Asked for a blob as a manifest, distribution 2 fails with a 500.
    if (entry.size > MAX_MANIFEST_BYTES || (await this.hasBlob(entry))) return undefined;
    const response = await this.#remote.find({ method: 'GET', target, purpose, headers, receive: MAX_MANIFEST_BYTES });
    return response && parseUnknownManifest(response.body, manifestName(this, digest), entry);
  }

  async putManifest(manifest: Manifest, write?: TagWrite): Promise<void> {
    const { mediaType, digest, size } = manifest.descriptor;
    const { timing, context } = this.#remote.host.config;
    const name = checkedName(write?.tag ?? digest);
    const purpose = this.#remote.purpose('manifest-write', `write ${write ? 'the tag ' : ''}${name} to`);
    let replaces = write?.replaces;
    for (let attempt = 1; ; attempt++) {
      const headers = { 'content-type': mediaType, ...(replaces ? { 'if-match': `"${replaces}"` } : {}) };
      const request = { method: 'PUT', target: `manifests/${name}`, purpose, headers, body: manifest.bytes };
      const response = await this.#remote.request(request);
      if (isSuccess(response)) break;
      const error = responseError(purpose, response);
      if (error.code === 'tag-immutable' || error.code === 'tag-moved') {
        // ECR refuses even the digest that the tag holds, and an earlier try of ours may have succeeded although its response was lost.
        const current = (await this.resolve(name))?.digest;
        if (current === digest) break;
        // The tag has not moved, so this registry's ETags are not digests.
        if (error.code === 'tag-immutable' || !replaces || current !== replaces) throw error;
        replaces = undefined;
      } else if (attempt < UNKNOWN_BLOB_ATTEMPTS && error.registryCodes.join().includes('BLOB_UNKNOWN')) {
        // distribution reports a blob as unknown for a moment while another client links it too.
        await pause(backoffDelay(timing, attempt), context.signal);
      } else throw error;
    }
    if (write) this.tags.noteWritten(write.tag);
    const stored = { ...manifest, descriptor: { mediaType, digest, size } };
    this.#manifests.set(digest, stored);
    this.#remote.host.pulls.noteManifest(stored);
  }

  hasBlob(blob: Descriptor): Promise<boolean> {
    return this.#remote.hasBlob(blob);
  }

  openBlob(blob: Descriptor, options?: ReadOptions): Promise<Readable> {
    return download(this.#remote, blob, options);
  }

  putBlob(blob: Descriptor, source: BlobSource, options: DeliveryOptions = {}): Promise<BlobDelivery> {
    return this.#deliveries.run(blob.digest, () => deliverBlob(this.#remote, blob, source, options));
  }

  async listTags(): Promise<string[]> {
    const tags = await this.#listTags();
    refuseDoubtfulList(this.#remote, tags);
    return tags;
  }

  async #listTags(): Promise<string[]> {
    return [...new Set((await listAllTags(this.#remote)).filter(isTag))].sort(compareText);
  }

  async listReferrers(subject: Digest): Promise<Descriptor[] | undefined> {
    if (this.#lacksReferrersApi) return undefined;
    const purpose = this.#remote.purpose('read', `list the referrers of ${subject} in`);
    const first = await this.#remote.firstPage(purpose, `referrers/${checkedName(subject)}`);
    // These say nothing about the API, and the fallback tag is as absent as the rest.
    if (first.status === 404 && parseErrorBody(first).codes.some((code) => /^(NAME|MANIFEST)_UNKNOWN$/.test(code))) {
      return undefined;
    }
    if (
      [400, 404, 405, 406, 501].includes(first.status) ||
      (isSuccess(first) && contentType(first) !== MediaType.ociIndex)
    ) {
      this.#lacksReferrersApi = true;
      return undefined;
    }
    const entries = (await this.#remote.readPages(purpose, first, 'manifests')).flat();
    if (entries.every(isDescriptor)) return entries;
    throw protocolError(purpose, 'the response is not a list of descriptors');
  }

  forget(): void {
    this.#manifests.clear();
    this.tags.noteDeleted();
  }

  deleteTag(tag: string): Promise<boolean> {
    return this.#delete(tag);
  }

  deleteManifest(digest: Digest): Promise<boolean> {
    this.#manifests.delete(digest);
    return this.#delete(digest);
  }

  async #delete(tagOrDigest: string): Promise<boolean> {
    const purpose = this.#remote.purpose('delete', `delete ${tagOrDigest} from`);
    const response = await this.#remote.request({
      method: 'DELETE',
      target: `manifests/${checkedName(tagOrDigest)}`,
      purpose,
    });
    this.tags.noteDeleted();
    if (isSuccess(response) || [400, 405, 501].includes(response.status)) return isSuccess(response);
    // Some registries have no such route, and say "not found" of something that is there.
    if (response.status === 404) return (await this.#askForManifest('HEAD', tagOrDigest)) === undefined;
    // Docker Hub, which shows itself by counting pulls, forbids this whatever the login.
    if (response.status === 403 && !isDigest(tagOrDigest) && this.#remote.host.pulls.areCounted) return false;
    throw responseError(purpose, response);
  }

  async #fetchManifest(tagOrDigest: string): Promise<Manifest | undefined> {
    const { pulls } = this.#remote.host;
    if (!pulls.areCounted) return this.#pullManifest(tagOrDigest);
    const response = await this.#askForManifest('HEAD', tagOrDigest);
    if (!response) return undefined;
    const digest = [tagOrDigest, header(response, 'docker-content-digest')].find(isDigest);
    if (!digest) return this.#pullManifest(tagOrDigest);
    const manifest = await pulls.read(digest, () => this.#pullManifest(digest));
    if (manifest) this.#manifests.set(digest, manifest);
    return manifest;
  }

  async #pullManifest(tagOrDigest: string): Promise<Manifest | undefined> {
    const response = await this.#askForManifest('GET', tagOrDigest);
    if (!response) return undefined;
    const digest = [tagOrDigest, header(response, 'docker-content-digest')].find(isDigest);
    const manifest = parseManifest(response.body, manifestName(this, tagOrDigest), digest);
    this.#manifests.set(manifest.descriptor.digest, manifest);
    this.#remote.host.pulls.noteManifest(manifest);
    return manifest;
  }

  async #askForManifest(method: 'GET' | 'HEAD', tagOrDigest: string): Promise<HttpResponse | undefined> {
    const target = `manifests/${checkedName(tagOrDigest)}`;
    const purpose = this.#remote.purpose('read', `read ${tagOrDigest} from`);
    const request = { method, target, purpose, headers: ACCEPT, receive: MAX_MANIFEST_BYTES, eager: true };
    const response = await this.#remote.find(request);
    if (response) this.#remote.host.pulls.noteResponse(response);
    return response;
  }
}

function contentType(response: HttpResponse): string {
  return (header(response, 'content-type') ?? '').replace(/;.*/, '').trim();
}
