import type { Readable } from 'node:stream';

/** Reads a blob chunk by chunk. It keeps the last chunk, so that any part of that can be sent again without a new read. */
export class ChunkReader {
  readonly #open: () => Promise<Readable>;
  #source?: { readonly stream: Readable; readonly pieces: AsyncIterator<Buffer, undefined> };
  #buffer: Buffer = Buffer.alloc(0);
  /** The buffer holds the blob's bytes from `#start` up to `#end`, and `#unused` holds the next ones. */
  #start = 0;
  #end = 0;
  #unused: Buffer = Buffer.alloc(0);

  constructor(open: () => Promise<Readable>) {
    this.#open = open;
  }

  /** Shorter than `size` only at the blob's end, and valid until the next call. */
  async read(offset: number, size: number): Promise<Buffer> {
    if (offset < this.#start) this.close();
    const kept = this.#buffer.subarray(offset - this.#start, this.#end - this.#start);
    if (this.#buffer.length < size) this.#buffer = Buffer.allocUnsafe(size);
    kept.copy(this.#buffer);
    this.#start = offset;

    // Bytes before the offset are read too, so that the source can check the digest of the whole.
    while (this.#end < offset + size) {
      const piece = this.#unused.length > 0 ? this.#unused : await this.#nextPiece();
      if (!piece) break;
      const taken =
        this.#end < offset ? Math.min(piece.length, offset - this.#end) : piece.copy(this.#buffer, this.#end - offset);
      this.#end += taken;
      this.#unused = piece.subarray(taken);
    }
    return this.#buffer.subarray(0, Math.max(0, Math.min(size, this.#end - offset)));
  }

  /** A later `read` opens the blob again. */
  close(): void {
    this.#source?.stream.destroy();
    this.#source = undefined;
    this.#start = this.#end = 0;
    this.#unused = Buffer.alloc(0);
  }

  async #nextPiece(): Promise<Buffer | undefined> {
    if (!this.#source) {
      const stream = await this.#open();
      this.#source = { stream, pieces: stream[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined> };
    }
    return (await this.#source.pieces.next()).value;
  }
}
