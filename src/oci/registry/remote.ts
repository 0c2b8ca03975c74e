import { formatRepository, type RegistryRepository } from '../../base/names/reference.js';
import type { Descriptor } from '../manifest.js';
import { checkedName, parseObject } from '../parse-manifest.js';
import { nextLink, resolveAddress } from './addresses.js';
import { protocolError, responseError, type Purpose } from './errors.js';
import type { RegistryHost } from './host.js';
import { header, isSuccess, type HttpResponse } from './http.js';
import type { RegistryRequest } from './transport.js';

const MAX_PAGE_BYTES = 64 * 1024 * 1024;
const MAX_PAGES = 100_000;
const ACTIONS = { read: 'pull', write: 'pull,push', 'manifest-write': 'pull,push', delete: 'pull,push,delete' };

export interface RemoteRequest extends Omit<RegistryRequest, 'scopes'> {
  /** Another repository of the host, which the request reads. */
  readonly mountsFrom?: string;
}

/** Requests to one repository of a registry. Targets are relative to the repository. */
export class Remote {
  readonly host: RegistryHost;
  readonly path: string;
  readonly name: string;

  constructor(repository: RegistryRepository, host: RegistryHost) {
    this.host = host;
    this.path = repository.path;
    this.name = formatRepository(repository);
  }

  /** `action` ends in a preposition, and the repository's name follows it. */
  purpose(kind: Purpose['kind'], action: string): Purpose {
    return { host: this.host.config.name, repository: this.name, kind, action };
  }

  request({ target, mountsFrom, ...request }: RemoteRequest): Promise<HttpResponse> {
    const scopes = [`repository:${this.path}:${ACTIONS[request.purpose.kind]}`];
    if (mountsFrom) scopes.push(`repository:${mountsFrom}:pull`);
    return this.host.request({
      ...request,
      scopes,
      target: typeof target === 'string' ? `./${this.path}/${target}` : target,
    });
  }

  /** Throws unless the request succeeds. */
  async require(request: RemoteRequest): Promise<HttpResponse> {
    const response = await this.request(request);
    if (isSuccess(response)) return response;
    throw responseError(request.purpose, response);
  }

  /** Undefined for a 404, and for nothing else. */
  async find(request: RemoteRequest): Promise<HttpResponse | undefined> {
    const response = await this.request(request);
    if (isSuccess(response)) return response;
    if (response.status === 404) return undefined;
    throw responseError(request.purpose, response);
  }

  async hasBlob({ digest }: Descriptor): Promise<boolean> {
    const purpose = this.purpose('read', `look for ${digest} in`);
    return (await this.find({ method: 'HEAD', target: `blobs/${checkedName(digest)}`, purpose })) !== undefined;
  }

  address(response: HttpResponse, address: string): URL {
    return resolveAddress(address, response.url, this.host.endpoint.url);
  }

  firstPage(purpose: Purpose, target: string): Promise<HttpResponse> {
    return this.request({ method: 'GET', target, purpose, receive: MAX_PAGE_BYTES, eager: true });
  }

  /** The list under `key` on this page alone. */
  readPage(purpose: Purpose, response: HttpResponse, key: string): unknown[] {
    if (!isSuccess(response)) throw responseError(purpose, response);
    const page = parseObject(response.body);
    const items = page?.[key] ?? [];
    if (!page || page.errors || !Array.isArray(items)) throw protocolError(purpose, 'the response is not a list');
    return items;
  }

  /** The lists on this page and on all that its `Link` header leads to. It fails if one cannot be read. */
  async readPages(purpose: Purpose, first: HttpResponse, key: string): Promise<unknown[][]> {
    const pages: unknown[][] = [];
    const visited = new Set([first.url.href]);
    for (let response = first; ;) {
      pages.push(this.readPage(purpose, response, key));
      const link = nextLink(header(response, 'link'));
      if (link === undefined) return pages;
      const target = this.address(response, link);
      if (visited.has(target.href) || pages.length >= MAX_PAGES)
        throw protocolError(purpose, 'the list has too many pages, or its pages form a loop');
      visited.add(target.href);
      response = await this.require({ method: 'GET', target, purpose, receive: MAX_PAGE_BYTES });
    }
  }
}
