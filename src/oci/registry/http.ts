import type { ClientRequest, IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import { systemCode } from '../../base/errors.js';
import type { TransferProgress } from '../progress.js';
import type { Timing } from './backoff.js';

const PIECE_BYTES = 256 * 1024;

/** A failure of the network, as opposed to one of the stream being sent. */
export class ConnectionFault extends Error {
  readonly code: string;

  constructor(cause: unknown, code = systemCode(cause) ?? 'ECONNRESET') {
    super((cause instanceof Error ? cause.message : String(cause)).trim() || code);
    this.code = code;
  }

  get isUnreachable(): boolean {
    return /^(ECONNREFUSED|ENOTFOUND|EAI_|EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL|CONNECT_)/.test(this.code);
  }

  get isTls(): boolean {
    return /CERT|^ERR_(TLS|SSL)|^UNABLE_TO_|^EPROTO$|^INVALID_(CA|PURPOSE)/.test(this.code);
  }

  /** The other side answered a TLS handshake with something else. */
  get isNotTls(): boolean {
    return /wrong version number|packet length too long/i.test(this.message);
  }
}

export interface HttpResponse {
  /** After redirects. */
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  /** In place of `body`, when the caller asked for it. */
  readonly stream?: IncomingMessage;
}

export interface HttpRequest {
  readonly method: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: Buffer | Readable;
  readonly progress?: TransferProgress;
  /** Replaces the host's `stallMs` for this request. */
  readonly stallMs?: number;
}

/** Sends one request, and resolves when the response's headers arrive. */
export function exchange(
  request: ClientRequest,
  { body, progress, stallMs }: HttpRequest,
  timing: Timing,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const fail = (error: Error): void => {
      clearTimeout(connectTimer);
      reject(error);
      request.destroy();
    };
    const connectTimer = setTimeout(
      () => fail(new ConnectionFault('connecting timed out', 'CONNECT_TIMEOUT')),
      timing.connectMs,
    );
    request.once('socket', (socket) => {
      if (socket.connecting) socket.once('connect', () => clearTimeout(connectTimer));
      else clearTimeout(connectTimer);
    });
    const silenceMs = stallMs ?? timing.stallMs;
    const stall = (): void => fail(new ConnectionFault('the connection stalled', 'ETIMEDOUT'));
    request.setTimeout(silenceMs, stall);
    request.on('error', (error) => fail(new ConnectionFault(error)));
    // The agent would pass a proxy's refusal off as the registry's answer, and a 404 would then mean "absent".
    request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
      if (statusCode !== 200) fail(new ConnectionFault(`the proxy answered ${statusCode}`, 'CONNECT_REFUSED'));
    });
    request.once('response', (response) => {
      // Readers see a lost connection in `complete`.
      response.on('error', () => undefined);
      // A refusal can arrive while the body is still going out.
      response.once('close', () => {
        if (!request.writableEnded) request.destroy();
      });
      resolve(response);
    });

    if (body === undefined || (Buffer.isBuffer(body) && body.length <= PIECE_BYTES)) return void request.end(body);
    if (Buffer.isBuffer(body)) request.setHeader('content-length', body.length);
    const stream = Buffer.isBuffer(body) ? Readable.from(inPieces(body)) : body;
    if (stream.errored) return fail(stream.errored);
    // While a write is stuck, Node lets the socket's timeout pass once, so that alone would take twice as long.
    const writeTimer = setTimeout(stall, silenceMs);
    for (const event of ['finish', 'response', 'close']) request.once(event, () => clearTimeout(writeTimer));
    stream.on('error', fail).on('data', () => writeTimer.refresh());
    sendStream(stream, request, progress);
  });
}

/** One long write would show no progress on a slow line. */
function* inPieces(body: Buffer): Generator<Buffer> {
  for (let start = 0; start < body.length; start += PIECE_BYTES) yield body.subarray(start, start + PIECE_BYTES);
}

/** Not `pipeline`, which would report a failure of the body as a failure of the connection too. */
function sendStream(body: Readable, request: ClientRequest, progress: TransferProgress | undefined): void {
  let sent = 0;
  request.once('close', () => body.destroy());
  body.on('data', (chunk: Buffer) => progress?.((sent += chunk.length))).pipe(request);
}

/** Uses events, which are much faster than an iterator for a small response. */
export function readResponse(url: URL, response: IncomingMessage, maxBytes: number): Promise<HttpResponse> {
  const { statusCode: status = 0, headers } = response;
  const chunks: Buffer[] = [];
  let size = 0;
  return new Promise((resolve, reject) => {
    const settle = (): void => {
      // A refusal is clear from its status alone.
      if (response.readableEnded || size > maxBytes || status >= 400) {
        resolve({ url, status, headers, body: Buffer.concat(chunks) });
      } else reject(new ConnectionFault(response.errored ?? 'the connection closed before the response was complete'));
    };
    if (response.destroyed) settle();
    response.on('close', settle).on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) response.destroy();
    });
  });
}

export function header({ headers }: Pick<HttpResponse, 'headers'>, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(', ') : value;
}

export function isSuccess({ status }: Pick<HttpResponse, 'status'>): boolean {
  return status >= 200 && status < 300;
}
