import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';

/** `storage` is the other origin that blob downloads are redirected to. */
export type Kind = 'manifest' | 'blob' | 'mount' | 'upload' | 'tags' | 'referrers' | 'token' | 'storage' | 'other';

export interface ProxyRequest {
  readonly method: string;
  readonly url: URL;
  readonly kind: Kind;
  readonly repository?: string;
  /** The tag or digest that the request is about. */
  readonly reference?: string;
  /** Set when a manifest is named by tag. */
  readonly tag?: string;
  readonly headers: IncomingHttpHeaders;
  /** The declared length of the body. */
  readonly size: number;
  /** Anything but a GET or HEAD to the registry. */
  readonly isWrite: boolean;
  /** Unset until it is answered, and for good when the connection is dropped. */
  status?: number;
}

export interface Answer {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
}

/** The body is read on demand, so that a refusal reaches a client that is still sending. */
export interface Call {
  readonly request: ProxyRequest;
  body(): Promise<Buffer>;
  /** In place of `body`: as much as arrives, even if the client hangs up. */
  partialBody?(): Promise<Buffer>;
}

export type Handler = (call: Call) => Promise<Answer>;

export type Match =
  | Partial<Pick<ProxyRequest, 'method' | 'kind' | 'repository' | 'reference' | 'tag' | 'isWrite' | 'status'>>
  | ((request: ProxyRequest) => boolean);

export function matches(request: ProxyRequest, match: Match): boolean {
  if (typeof match === 'function') return match(request);
  return Object.entries(match).every(([key, value]) => request[key as keyof ProxyRequest] === value);
}

const ROUTE = /^\/v2\/(.+)\/(manifests|blobs\/uploads|blobs|tags|referrers)\/([^/]*)$/;
const KINDS: Record<string, Kind> = {
  manifests: 'manifest',
  'blobs/uploads': 'upload',
  blobs: 'blob',
  tags: 'tags',
  referrers: 'referrers',
};

export function callOf(incoming: IncomingMessage, scheme: string): Call {
  const { method = 'GET', headers } = incoming;
  const url = new URL(incoming.url ?? '/', `${scheme}://${headers.host}`);
  const [, repository, route = '', last] = ROUTE.exec(url.pathname) ?? [];
  const own = /^\/(token|storage)\b/.exec(url.pathname)?.[1] as Kind | undefined;
  const kind = own ?? (url.searchParams.has('mount') ? 'mount' : (KINDS[route] ?? 'other'));
  const named = kind === 'manifest' || kind === 'blob' || kind === 'referrers';
  const reference = named ? last : (url.searchParams.get('mount') ?? url.searchParams.get('digest') ?? undefined);
  const tag = kind === 'manifest' && !reference?.includes(':') ? reference : undefined;
  const size = Number(headers['content-length'] ?? 0);
  const isWrite = kind !== 'token' && method !== 'GET' && method !== 'HEAD';
  let body: Promise<Buffer> | undefined;
  return {
    request: { method, url, kind, repository, reference, tag, headers, size, isWrite },
    body: () => (body ??= buffer(incoming)),
    partialBody: async () => {
      const pieces: Buffer[] = [];
      await finished(incoming.on('data', (piece: Buffer) => pieces.push(piece))).catch(() => undefined);
      return Buffer.concat(pieces);
    },
  };
}

/** A read of the proxy's own, with the client's login. */
export function readOf({ request }: Call, method: 'GET' | 'HEAD', path: string, accept = '*/*'): Call {
  const { host, authorization } = request.headers;
  const headers = { host, accept, ...(authorization && { authorization }) };
  return {
    request: { ...request, method, url: new URL(path, request.url), headers, size: 0, isWrite: false },
    body: () => Promise.resolve(Buffer.alloc(0)),
  };
}

export function jsonAnswer(status: number, value: unknown, headers?: OutgoingHttpHeaders): Answer {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) };
}

/** An error in the distribution API's format. */
export function registryError(status: number, code: string, message: string, headers?: OutgoingHttpHeaders): Answer {
  return jsonAnswer(status, { errors: [{ code, message }] }, headers);
}
