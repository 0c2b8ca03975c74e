import type { IncomingMessage } from 'node:http';
import type { Writable } from 'node:stream';
import type { Descriptor } from '../manifest.js';
import type { Purpose } from './errors.js';
import { header } from './http.js';
import { turnsSlow } from './pace.js';
import type { Remote } from './remote.js';

const RANGE_BYTES = 4 * 1024 * 1024;
const MAX_CONNECTIONS = 8;
const MIN_BYTES_LEFT = 2 * RANGE_BYTES;
const PIECE_BYTES = 64 * 1024;

/** The part of a blob that one response holds. */
export interface BlobPart {
  readonly response: IncomingMessage;
  /** After redirects, so that ranges go straight to the storage. */
  readonly url: URL;
  readonly start: number;
}

/** Takes a download over from a slow connection, and fetches the rest in ranges over several. */
export class RangeReader {
  readonly #remote: Remote;
  readonly #purpose: Purpose;
  readonly #blob: Descriptor;
  readonly #part: BlobPart;
  readonly #connections: number;
  readonly #responses = new Set<IncomingMessage>();
  #endTurn?: () => void;
  #hasTakenOver = false;
  #isClosed = false;

  constructor(remote: Remote, purpose: Purpose, blob: Descriptor, part: BlobPart) {
    this.#remote = remote;
    this.#purpose = purpose;
    this.#blob = blob;
    this.#part = part;
    this.#connections = Math.min(MAX_CONNECTIONS, remote.host.maxDownloads);
  }

  /** Whether this has ended the part's response, so that `read` must follow. */
  get hasTakenOver(): boolean {
    return this.#hasTakenOver;
  }

  /** The response flows on meanwhile, so nothing is lost where ranges do not work. Never rejects. */
  async watch(): Promise<void> {
    const { response, start } = this.#part;
    const { host } = this.#remote;
    let position = start;
    let latest: Buffer = Buffer.alloc(0);
    const isWorthwhile = (): boolean =>
      !this.#isClosed && !response.destroyed && this.#blob.size - position >= MIN_BYTES_LEFT;
    if (this.#connections < 2 || !isWorthwhile() || response.headers['accept-ranges'] === 'none') return;
    response.on('data', (chunk: Buffer) => (position += (latest = chunk).length));
    // The trial below needs some bytes to compare.
    do if (!(await turnsSlow(response, host.config.timing.paceMs))) return;
    while (latest.length < 2);
    if (!isWorthwhile()) return;

    this.#endTurn = await host.rangedDownloads.take(this.#blob.size - position);
    // Never from the first byte, which a server that ignores the range would get right.
    const known = latest.subarray(1);
    const trial = isWorthwhile() ? await this.#fetch(position - known.length, Buffer.alloc(known.length)) : undefined;
    this.#hasTakenOver = trial !== undefined && trial.equals(known) && isWorthwhile();
    if (this.#hasTakenOver) response.destroy();
    else this.close();
  }

  /** Writes the blob in order from `offset`, as far as the first range that fails, and resolves to the new offset. */
  async read(offset: number, output: Writable): Promise<number> {
    const { size } = this.#blob;
    const pending: Promise<Buffer | undefined>[] = [];
    let requested = offset;
    const requestNext = (buffer: Buffer): void => {
      if (requested >= size) return;
      pending.push(this.#fetch(requested, buffer.subarray(0, size - requested)));
      requested += buffer.length;
    };
    // Each buffer is used again and again, since the garbage collector is slow to free large ones.
    const { rangeBuffers } = this.#remote.host;
    for (let index = 0; index < this.#connections; index++)
      requestNext((rangeBuffers[index] ??= Buffer.allocUnsafe(RANGE_BYTES)));
    output.once('close', this.close);
    let position = offset;
    for (let range = await pending.shift(); range; range = await pending.shift()) {
      for (let at = 0; at < range.length && !output.destroyed; at += PIECE_BYTES) {
        if (!output.write(Buffer.from(range.subarray(at, at + PIECE_BYTES)))) await drained(output);
      }
      if (output.destroyed) break;
      position += range.length;
      requestNext(range);
    }
    output.off('close', this.close);
    return position;
  }

  /** Ends the open requests, and lets the host's next download have the buffers. */
  readonly close = (): void => {
    this.#isClosed = true;
    for (const response of this.#responses) response.destroy();
    this.#endTurn?.();
  };

  /** Fills `buffer` from `start`. Undefined after any fault: the plain download that follows retries, and reports. */
  async #fetch(start: number, buffer: Buffer): Promise<Buffer | undefined> {
    const span = `${start}-${start + buffer.length - 1}`;
    const request = { method: 'GET', target: this.#part.url, purpose: this.#purpose, singleTry: true };
    const answer = await this.#remote
      .request({ ...request, headers: { range: `bytes=${span}` }, receive: 'stream' })
      .catch(() => undefined);
    const response = answer?.stream;
    if (!response) return undefined;
    this.#responses.add(response);
    try {
      if (answer.status !== 206 || !header(answer, 'content-range')?.startsWith(`bytes ${span}/`)) return undefined;
      let filled = 0;
      for await (const chunk of response as AsyncIterable<Buffer>) {
        if (this.#isClosed || filled + chunk.length > buffer.length) return undefined;
        filled += chunk.copy(buffer, filled);
      }
      return filled === buffer.length ? buffer : undefined;
    } catch {
      return undefined;
    } finally {
      this.#responses.delete(response);
      response.destroy();
    }
  }
}

function drained(output: Writable): Promise<void> {
  return new Promise((resolve) => {
    const settle = (): void => {
      output.off('drain', settle).off('close', settle);
      resolve();
    };
    output.on('drain', settle).on('close', settle);
  });
}
