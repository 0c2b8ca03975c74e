import { finished, type Readable, type Writable } from 'node:stream';
import { blobMissing } from '../content.js';
import type { Descriptor } from '../manifest.js';
import { checkedName } from '../parse-manifest.js';
import { pause } from '../pause.js';
import type { ReadOptions } from '../store.js';
import { blobVerifier, BUFFERED_BYTES } from '../verify.js';
import { connectionError, protocolError, type Purpose } from './errors.js';
import type { Remote } from './remote.js';
import { backoffDelay } from './backoff.js';
import { ConnectionFault, header } from './http.js';
import { RangeReader, type BlobPart } from './ranges.js';

/** A verified stream of the blob that resumes after a lost or stalled connection, and spreads a slow one over several. */
export async function download(remote: Remote, blob: Descriptor, options: ReadOptions = {}): Promise<Readable> {
  const purpose = remote.purpose('read', `download ${blob.digest} from`);
  // A blob that fits the buffer never keeps its connection waiting for a reader, so it can starve no upload.
  const release = blob.size < BUFFERED_BYTES ? undefined : await remote.host.downloads.take(blob.size);
  try {
    const first = await requestPart(remote, purpose, blob, 0);
    const output = blobVerifier(blob, remote.name);
    pump(remote, purpose, blob, first, output, options)
      .catch((error: unknown) => output.destroy(error as Error))
      .finally(release);
    return output;
  } catch (error) {
    release?.();
    throw error;
  }
}

async function requestPart(remote: Remote, purpose: Purpose, blob: Descriptor, offset: number): Promise<BlobPart> {
  const headers = offset > 0 ? { range: `bytes=${offset}-` } : {};
  const target = `blobs/${checkedName(blob.digest)}`;
  const response = await remote.find({ method: 'GET', target, purpose, headers, receive: 'stream' });
  if (!response?.stream) throw blobMissing(remote.name, blob);
  // A registry may ignore the range and start from the beginning.
  const start =
    response.status === 206 ? Number(/^bytes (\d+)-/.exec(header(response, 'content-range') ?? '')?.[1]) : 0;
  if (start <= offset) return { response: response.stream, url: response.url, start };
  response.stream.destroy();
  throw protocolError(purpose, 'the registry sent the wrong part of the blob');
}

async function pump(
  remote: Remote,
  purpose: Purpose,
  blob: Descriptor,
  first: BlobPart,
  output: Writable,
  { singleConnection }: ReadOptions,
): Promise<void> {
  const { timing, context } = remote.host.config;
  let offset = 0;
  let failures = 0;
  let triesRanges = !singleConnection;
  let rangesHaveWorked = false;
  for (let part = first; ;) {
    const ranges = new RangeReader(remote, purpose, blob, part);
    if (triesRanges) void ranges.watch();
    const forwarded = await forward(part, offset, output);
    const reached = await (ranges.hasTakenOver ? ranges.read(forwarded, output) : Promise.resolve(forwarded)).finally(
      ranges.close,
    );
    context.signal.throwIfAborted();
    if (output.destroyed) return;
    // With neither a length nor chunks, a lost connection looks like the end.
    const { complete, headers, statusCode } = part.response;
    const framed = 'content-length' in headers || 'transfer-encoding' in headers;
    if (reached >= blob.size || (complete && part.response.readableEnded && framed && statusCode !== 206)) {
      output.end();
      return;
    }
    rangesHaveWorked ||= reached > forwarded;
    // A server that passed the trial and then failed the first real range is not asked for a range again.
    const startsOver = ranges.hasTakenOver && !rangesHaveWorked;
    if (startsOver) triesRanges = false;
    failures = reached > offset ? 1 : failures + 1;
    offset = reached;
    if (failures >= timing.attempts)
      throw connectionError(purpose, new ConnectionFault('the download was interrupted too many times'));
    await pause(backoffDelay(timing, failures), context.signal);
    part = await requestPart(remote, purpose, blob, startsOver ? 0 : offset);
  }
}

/** Writes what the part holds beyond `offset`, and resolves to the new offset however the part ends. */
function forward({ response, start }: BlobPart, offset: number, output: Writable): Promise<number> {
  return new Promise((resolve) => {
    let position = start;
    const resume = (): void => void response.resume();
    const stop = (): void => void response.destroy();
    const write = (chunk: Buffer): void => {
      const known = Math.max(0, offset - position);
      position += chunk.length;
      if (known < chunk.length && !output.write(known > 0 ? chunk.subarray(known) : chunk)) response.pause();
    };
    output.on('drain', resume).on('close', stop);
    response.on('data', write);
    finished(response, () => {
      output.off('drain', resume).off('close', stop);
      response.off('data', write);
      resolve(Math.max(offset, position));
    });
    if (output.destroyed) stop();
  });
}
