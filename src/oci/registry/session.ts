import type { Readable } from 'node:stream';
import type { Descriptor } from '../manifest.js';
import type { TransferProgress } from '../progress.js';
import { protocolError, type Purpose } from './errors.js';
import type { Remote, RemoteRequest } from './remote.js';
import { header, type HttpResponse } from './http.js';

/** Before it answers, a registry may hash or move the whole blob, and our source may be recovering from a stall. */
const STREAM_TIMEOUT_FACTOR = 5;

export type UploadContent = Buffer | (() => Promise<Readable>);

/** One upload in progress at the registry. */
export class UploadSession {
  /** The minimum size of every chunk except the last. */
  readonly minChunkBytes: number;
  readonly #remote: Remote;
  readonly #purpose: Purpose;
  #location: URL;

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

  /** The whole blob in one PATCH. It has no range, or GHCR would hold it to its limit for a chunk. */
  stream(blob: Descriptor, body: UploadContent, progress: TransferProgress): Promise<void> {
    return this.#patch({ body, progress }, blob.size);
  }

  /** The caller counts the offset, since ECR's `Range` stays at the first chunk. */
  appendChunk(body: Buffer, offset: number): Promise<void> {
    return this.#patch({ body, headers: { 'content-range': `${offset}-${offset + body.length - 1}` } }, body.length);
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
    const response = await this.#send({ ...request, method: 'PATCH', target: this.#location }, length);
    const location = header(response, 'location');
    if (location) this.#location = this.#remote.address(response, location);
  }

  #send(request: Omit<RemoteRequest, 'purpose'>, length: number): Promise<HttpResponse> {
    return this.#remote.require({
      ...request,
      purpose: this.#purpose,
      headers: { 'content-type': 'application/octet-stream', 'content-length': length, ...request.headers },
      stallMs: this.#remote.host.config.timing.stallMs * (Buffer.isBuffer(request.body) ? 1 : STREAM_TIMEOUT_FACTOR),
      singleTry: typeof request.body === 'function',
    });
  }
}
