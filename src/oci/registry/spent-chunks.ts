import type { MessagePort } from 'node:worker_threads';

/** For anything smaller, the garbage collector is the cheaper way. */
const MIN_BYTES = 32 * 1024;

const singleUse = new WeakSet<Buffer>();
let closedPort: MessagePort | undefined;

/** Says that a downloaded chunk has one reader, who may free it. */
export function markSingleUse(chunk: Buffer): void {
  if (chunk.length >= MIN_BYTES && chunk.length === chunk.buffer.byteLength) singleUse.add(chunk);
}

/**
 * Frees a marked chunk at once, which leaves it empty. The next one then gets the same memory, still in the processor's
 * cache. Left to the garbage collector, the chunks of a large copy cost nearly as much time as hashing them.
 */
export function freeIfSingleUse(chunk: Buffer): void {
  if (!singleUse.delete(chunk)) return;
  // Node 20 has no ArrayBuffer.transfer, but what is transferred to a closed port is dropped.
  if (!closedPort) (closedPort = new MessageChannel().port1).close();
  closedPort.postMessage(undefined, [chunk.buffer as ArrayBuffer]);
}
