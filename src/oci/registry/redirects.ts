import type { Readable } from 'node:stream';
import { resolveAddress } from './addresses.js';
import type { Connections } from './connections.js';
import { protocolError, type Purpose } from './errors.js';
import { header, isSuccess, readResponse, type HttpRequest, type HttpResponse } from './http.js';

const MAX_REDIRECTS = 10;
const SMALL_BODY_BYTES = 64 * 1024;

export interface RepeatableRequest extends Omit<HttpRequest, 'body'> {
  readonly purpose: Purpose;
  /** A function is called again for each time that the body has to be sent. */
  readonly body?: Buffer | (() => Promise<Readable>);
  /** The most bytes of a successful response to read, or `stream` to have it unread. */
  readonly receive?: number | 'stream';
  /** Gives the Authorization header. It is called before each redirect too, so that the token is fresh. */
  readonly authorize?: (url: URL) => Promise<string | undefined> | string | undefined;
}

/** Sends a request once, and follows its redirects. */
export async function followRedirects(
  connections: Connections,
  registry: URL,
  start: URL,
  request: RepeatableRequest,
): Promise<HttpResponse> {
  const { method, purpose, progress, stallMs, receive = SMALL_BODY_BYTES } = request;
  let url = start;
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    const body = typeof request.body === 'function' ? await request.body() : request.body;
    let response: HttpResponse;
    try {
      const authorization = await request.authorize?.(url);
      const headers = { ...request.headers, ...(authorization ? { authorization } : {}) };
      const incoming = await connections.send(url, { method, headers, body, progress, stallMs });
      const head = { url, status: incoming.statusCode ?? 0, headers: incoming.headers, body: Buffer.alloc(0) };
      if (!isSuccess(head)) response = await readResponse(url, incoming, SMALL_BODY_BYTES);
      else if (receive === 'stream') response = { ...head, stream: incoming };
      else response = await readResponse(url, incoming, receive);
    } finally {
      if (body && !Buffer.isBuffer(body)) body.destroy();
    }
    const location = header(response, 'location');
    const redirects = method === 'GET' || method === 'HEAD' ? [301, 302, 303, 307, 308] : [301, 302, 307, 308];
    if (!location || !redirects.includes(response.status)) return response;
    url = resolveAddress(location, url, registry);
  }
  throw protocolError(purpose, `it redirects more than ${MAX_REDIRECTS} times`);
}
