import { hash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startProxy, type Answer, type Proxy, type ProxyRequest } from './proxy.js';
import { jsonAnswer } from './proxy/request.js';
import { startRegistry, type Registry } from './registry.js';

/** The most that ECR and GHCR put on one page. */
const PAGE_SIZE = 1000;

export interface Seeded {
  readonly mediaType: string;
  readonly digest: string;
  readonly size: number;
}

/** What has been seeded, and is not yet in the registry's storage. */
interface Pending {
  readonly manifests: Set<string>;
  readonly tags: Map<string, string>;
  /** Every tag in order, those in the storage too. */
  listing?: string[];
}

/**
 * A real registry behind the counting proxy, which holds years of content within seconds. Writing it all would take
 * millions of files, so a manifest goes into the registry's storage, with all that it names, just before the first
 * request for it. The registry answers everything but tag lists, which it cannot page, and a HEAD for a tag that it does
 * not have yet. Writes and deletes work as usual.
 */
export class SeededRegistry {
  readonly #content = new Map<string, string | Buffer>();
  readonly #repositories = new Map<string, Pending>();
  readonly #registry: Registry;
  proxy!: Proxy;

  private constructor(registry: Registry) {
    this.#registry = registry;
  }

  static async start(): Promise<SeededRegistry> {
    const registry = await startRegistry();
    const seeded = new SeededRegistry(registry);
    seeded.proxy = await startProxy(registry.host, {
      serve: (request) => seeded.#prepare(request),
      after: ({ kind, isWrite, repository = '' }) => {
        if (kind === 'manifest' && isWrite) seeded.#open(repository).listing = undefined;
      },
    });
    return seeded;
  }

  async stop(): Promise<void> {
    await this.proxy.stop();
    await this.#registry.stop();
  }

  /** It is in every repository that has a manifest which names it. */
  addBlob(mediaType: string, value: object): Seeded {
    const content = Buffer.isBuffer(value) ? value : JSON.stringify(value);
    const digest = `sha256:${hash('sha256', content)}`;
    this.#content.set(digest, content);
    return { mediaType, digest, size: Buffer.byteLength(content) };
  }

  addManifest(mediaType: string, body: object): Seeded {
    return this.addBlob(mediaType, { schemaVersion: 2, mediaType, ...body });
  }

  /** Puts a manifest in a repository. An index's entries must be placed as well. */
  place(repository: string, { digest }: Seeded, ...tags: string[]): void {
    const pending = this.#open(repository);
    pending.manifests.add(digest);
    for (const tag of tags) pending.tags.set(tag, digest);
    pending.listing = undefined;
  }

  listTags(repository: string): string[] {
    const pending = this.#open(repository);
    const folder = this.#path('repositories', repository, '_manifests/tags');
    return (pending.listing ??= [
      ...new Set([...pending.tags.keys(), ...(existsSync(folder) ? readdirSync(folder) : [])]),
    ].sort());
  }

  /** A seeded manifest that no request has asked for yet. */
  peekManifest(repository: string, tagOrDigest: string): Buffer | undefined {
    const { tags, manifests } = this.#open(repository);
    return this.peekBlob(tags.get(tagOrDigest) ?? (manifests.has(tagOrDigest) ? tagOrDigest : ''));
  }

  peekBlob(digest: string): Buffer | undefined {
    const content = this.#content.get(digest);
    return content === undefined ? undefined : Buffer.from(content);
  }

  #prepare({ kind, method, url, repository = '', reference = '', tag }: ProxyRequest): Answer | undefined {
    if (kind === 'tags') return this.#page(repository, url);
    if (kind !== 'manifest') return undefined;
    const { tags } = this.#open(repository);
    const digest = method === 'HEAD' ? tags.get(reference) : undefined;
    if (digest !== undefined) {
      const body = this.#content.get(digest)!;
      const type: string = JSON.parse(String(body)).mediaType;
      const length = Buffer.byteLength(body);
      return {
        status: 200,
        headers: { 'content-type': type, 'content-length': length, 'docker-content-digest': digest },
        body,
      };
    }
    if (tag !== undefined) this.#storeTag(repository, tag);
    else this.#storeManifest(repository, reference);
    // The registry removes a manifest's tags with it.
    if (method === 'DELETE') for (const [name, held] of tags) if (held === reference) this.#storeTag(repository, name);
    return undefined;
  }

  #page(repository: string, url: URL): Answer {
    const all = this.listTags(repository);
    const last = url.searchParams.get('last') ?? '';
    const size = Math.min(Number(url.searchParams.get('n') ?? PAGE_SIZE), PAGE_SIZE);
    const start = all.findLastIndex((tag) => tag <= last) + 1;
    const tags = all.slice(start, start + size);
    const link = `<${url.pathname}?n=${size}&last=${tags.at(-1)}>; rel="next"`;
    return jsonAnswer(200, { name: repository, tags }, start + size < all.length ? { link } : {});
  }

  #storeTag(repository: string, tag: string): void {
    const { tags } = this.#open(repository);
    const digest = tags.get(tag);
    if (digest === undefined) return;
    tags.delete(tag);
    this.#storeManifest(repository, digest);
    const folder = this.#path('repositories', repository, '_manifests/tags', tag, 'current');
    // A later night may have moved the tag.
    rmSync(join(folder, 'link'), { force: true });
    this.#write(folder, 'link', digest);
  }

  #storeManifest(repository: string, digest: string): void {
    if (!this.#open(repository).manifests.delete(digest)) return;
    const { manifests = [], layers = [], config } = JSON.parse(String(this.#content.get(digest)));
    for (const entry of manifests) this.#storeManifest(repository, entry.digest);
    for (const blob of config ? [config, ...layers] : []) this.#storeBlob(repository, '_layers', blob.digest);
    this.#storeBlob(repository, '_manifests/revisions', digest);
  }

  #storeBlob(repository: string, links: string, digest: string): void {
    const hex = digest.slice('sha256:'.length);
    this.#write(this.#path('blobs/sha256', hex.slice(0, 2), hex), 'data', this.#content.get(digest)!);
    this.#write(this.#path('repositories', repository, links, 'sha256', hex), 'link', digest);
  }

  /** The registry may be reading a file that is there already. */
  #write(folder: string, name: string, content: string | Buffer): void {
    if (existsSync(join(folder, name))) return;
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, name), content);
  }

  #path(...parts: string[]): string {
    return join(this.#registry.dataDir, 'docker/registry/v2', ...parts);
  }

  #open(repository: string): Pending {
    const pending = this.#repositories.get(repository) ?? { manifests: new Set(), tags: new Map() };
    this.#repositories.set(repository, pending);
    return pending;
  }
}
