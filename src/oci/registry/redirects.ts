import type { Readable } from 'node:stream';
import { resolveAddress } from './addresses.js';
import type { Connections, HttpRequest } from './connections.js';
import { protocolError, type Purpose } from './errors.js';
import { header, isSuccess, readResponse, type HttpResponse } from './http.js';

const MAX_REDIRECTS = 10;
const SMALL_BODY_BYTES = 64 * 1024;

export interface RepeatableRequest extends Omit<HttpRequest, 'body'> {
  readonly purpose: Purpose;
  /** A function is called again for each time that the body has to be sent. */
  readonly body?: Buffer | (() => Promise<Readable>);
  /** The most bytes of a successful response to read, or `stream` to have it unread. */
  readonly receive?: number | 'stream';
}

export interface Journey {
  readonly connections: Connections;
  readonly registry: URL;
  /** Called just before each hop, so that a token is as fresh as can be. */
  readonly authorize: (url: URL) => Promise<string | undefined> | string | undefined;
}

/** One try of a request, with the redirects that it meets. */
export async function followRedirects(start: URL, message: RepeatableRequest, journey: Journey): Promise<HttpResponse> {
  const { method, purpose, progress, stallMs, receive = SMALL_BODY_BYTES } = message;
  let url = start;
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    const body = typeof message.body === 'function' ? await message.body() : message.body;
    let response: HttpResponse;
    try {
      const authorization = await journey.authorize(url);
      const headers = { ...message.headers, ...(authorization ? { authorization } : {}) };
      const incoming = await journey.connections.send(url, { method, headers, body, progress, stallMs });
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
    url = resolveAddress(location, url, journey.registry);
  }
  throw protocolError(purpose, `it redirects more than ${MAX_REDIRECTS} times`);
}
