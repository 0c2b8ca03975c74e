import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';

const ACCEPT = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** Reads a registry with none of imgbuild's code, and quickly enough to check after every kill. */
export class RegistryReader {
  readonly #origin: string;
  readonly #options: https.RequestOptions;

  constructor({ host, caFile }: { host: string; caFile?: string }, login?: { user: string; password: string }) {
    this.#origin = `${caFile ? 'https' : 'http'}://${host}`;
    this.#options = {
      headers: { accept: ACCEPT },
      ca: caFile && readFileSync(caFile),
      auth: login && `${login.user}:${login.password}`,
    };
  }

  /** From each tag to its digest. */
  async tags(repository: string): Promise<Record<string, string>> {
    const listing = await this.#get(`${repository}/tags/list`);
    const names: string[] = (listing && JSON.parse(String(listing)).tags) ?? [];
    const held = await Promise.all(names.map((name) => this.#get(`${repository}/manifests/${name}`)));
    // distribution lists a tag while its first write is still under way.
    return Object.fromEntries(held.flatMap((bytes, index) => (bytes ? [[names[index], digestOf(bytes)]] : [])));
  }

  async bytes(repository: string, reference: string, kind = 'manifests'): Promise<Buffer> {
    const bytes = await this.#get(`${repository}/${kind}/${reference}`);
    if (!bytes) throw new Error(`${repository} lacks ${reference}`);
    if (reference.includes(':') && digestOf(bytes) !== reference) throw new Error(`${reference} is damaged`);
    return bytes;
  }

  async manifest(repository: string, reference: string): Promise<any> {
    return JSON.parse(String(await this.bytes(repository, reference)));
  }

  /** As `tags`, after fetching and hashing everything below every tag. */
  async wholeTags(repository: string): Promise<Record<string, string>> {
    const seen = new Set<string>();
    const visit = async (digest: string, isBlob = false): Promise<unknown> => {
      if (seen.has(digest)) return;
      seen.add(digest);
      if (isBlob) return this.bytes(repository, digest, 'blobs');
      const { manifests = [], layers = [], config = [] } = await this.manifest(repository, digest);
      return Promise.all([
        ...manifests.map((child: any) => visit(child.digest)),
        ...layers.concat(config).map((blob: any) => visit(blob.digest, true)),
      ]);
    };
    const tags = await this.tags(repository);
    await Promise.all(Object.values(tags).map((digest) => visit(digest)));
    return tags;
  }

  async #get(path: string): Promise<Buffer | undefined> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      (this.#options.ca ? https : http).get(`${this.#origin}/v2/${path}`, this.#options, resolve).on('error', reject);
    });
    const body = await buffer(response);
    if (response.statusCode === 404) return undefined;
    if (response.statusCode !== 200) throw new Error(`${path}: ${response.statusCode} ${body}`);
    return body;
  }
}
