import type { Readable } from 'node:stream';
import type { Descriptor } from '../manifest.js';
import type { TransferProgress } from '../progress.js';
import { parseErrorBody, protocolError, RegistryError, type Purpose } from './errors.js';
import type { Remote, RemoteRequest } from './remote.js';
import { header, isSuccess, type HttpResponse } from './http.js';

/** Before it answers, a registry may hash or move the whole blob, and our source may be recovering from a stall. */
const STREAM_TIMEOUT_FACTOR = 5;

export type UploadContent = Buffer | (() => Promise<Readable>);

/** `unknown` means that the registry answered, but did not say how much it holds. */
export type SessionState = 'kept' | 'gone' | 'unknown' | 'unreachable';

/**
 * How many bytes the `Range` of a session's status acknowledges. Undefined unless that lies between what the registry
 * has acknowledged before and what was sent.
 */
export function acknowledgedBytes(range: string | undefined, before: number, sent: number): number | undefined {
  const held = Number(/^(?:bytes[= ])?0-(-1|\d+)$/.exec(range ?? '')?.[1]) + 1;
  // "0-0" is also what an empty session says. Nothing more is far likelier than exactly one byte more.
  if (held === before + 1) return before;
  return held >= before && held <= sent ? held : undefined;
}

/** One upload in progress at the registry. */
export class UploadSession {
  /** The minimum size of every chunk except the last. */
  readonly minChunkBytes: number;
  readonly #remote: Remote;
  readonly #purpose: Purpose;
  #location: URL;
  #offset = 0;
  /** The end of the furthest bytes that may have arrived. */
  #sent = 0;

  constructor(remote: Remote, purpose: Purpose, opened: HttpResponse) {
    const location = header(opened, 'location');
    if (!location) throw protocolError(purpose, 'the registry did not send an address for the upload');
    this.#remote = remote;
    this.#purpose = purpose;
    this.#location = remote.address(opened, location);
    this.minChunkBytes = Number(header(opened, 'oci-chunk-min-length')) || 0;
  }

  static async open(remote: Remote, purpose: Purpose): Promise<UploadSession> {
    const request = { method: 'POST', target: 'blobs/uploads/', purpose, headers: { 'content-length': 0 } };
    return new UploadSession(remote, purpose, await remote.require(request));
  }

  /** The bytes that the registry has acknowledged. They are counted here, since ECR's `Range` stays at the first chunk. */
  get offset(): number {
    return this.#offset;
  }

  /** The whole blob in one PATCH. It has no range, or GHCR would hold it to its limit for a chunk. */
  stream(blob: Descriptor, body: UploadContent, progress: TransferProgress): Promise<void> {
    return this.#patch({ body, progress }, blob.size);
  }

  appendChunk(body: Buffer, { closeConnection }: { closeConnection: boolean }): Promise<void> {
    const range = `${this.#offset}-${this.#offset + body.length - 1}`;
    const headers = { 'content-range': range, ...(closeConnection ? { connection: 'close' } : {}) };
    return this.#patch({ body, headers }, body.length);
  }

  /**
   * Moves `offset` to what the registry holds after a request broke off. distribution 2 signs the offset into the
   * address, as `_state`, and drops a session that holds any other number of bytes, whatever the next request is.
   */
  async catchUp(): Promise<SessionState> {
    let response: HttpResponse;
    try {
      const request = { method: 'GET', target: this.#location, purpose: this.#purpose, singleTry: true };
      response = await this.#remote.request(request);
    } catch (error) {
      if (!(error instanceof RegistryError)) throw error;
      return error.status === undefined ? 'unreachable' : 'unknown';
    }
    if (!isSuccess(response))
      return parseErrorBody(response).codes.some((code) => code.startsWith('BLOB_UPLOAD_')) ? 'gone' : 'unknown';
    const held = acknowledgedBytes(header(response, 'range'), this.#offset, this.#sent);
    if (held === undefined) return 'unknown';
    this.#advance(response, held);
    return 'kept';
  }

  async commit(blob: Descriptor, body?: UploadContent, progress?: TransferProgress): Promise<void> {
    const target = new URL(this.#location);
    // Appended as text: the query may be signed, and URLSearchParams would encode it anew.
    target.search += `${target.search ? '&' : ''}digest=${encodeURIComponent(blob.digest)}`;
    await this.#send({ method: 'PUT', target, body, progress }, body ? blob.size : 0);
  }

  /** A failure is ignored, because registries drop idle sessions on their own. */
  async cancel(): Promise<void> {
    const request = { method: 'DELETE', target: this.#location, purpose: this.#purpose, singleTry: true };
    await this.#remote.request(request).catch(() => undefined);
  }

  async #patch(request: Pick<RemoteRequest, 'body' | 'headers' | 'progress'>, length: number): Promise<void> {
    const end = this.#offset + length;
    this.#sent = Math.max(this.#sent, end);
    this.#advance(await this.#send({ ...request, method: 'PATCH', target: this.#location }, length), end);
  }

  #advance(response: HttpResponse, offset: number): void {
    const location = header(response, 'location');
    if (location) this.#location = this.#remote.address(response, location);
    this.#offset = offset;
  }

  #send(request: Omit<RemoteRequest, 'purpose'>, length: number): Promise<HttpResponse> {
    const isPartOfLayer = typeof request.body === 'function' || request.headers?.['content-range'] !== undefined;
    return this.#remote.require({
      ...request,
      purpose: this.#purpose,
      headers: { 'content-type': 'application/octet-stream', 'content-length': length, ...request.headers },
      stallMs: this.#remote.host.config.timing.stallMs * (isPartOfLayer || !request.body ? STREAM_TIMEOUT_FACTOR : 1),
      singleTry: isPartOfLayer,
    });
  }
}
