import type { IncomingMessage } from 'node:http';
import { finished, type Readable, type Writable } from 'node:stream';
import { blobMissing } from '../content.js';
import type { Descriptor } from '../manifest.js';
import { checkedName } from '../parse-manifest.js';
import { pause } from '../pause.js';
import { blobVerifier, BUFFERED_BYTES } from '../verify.js';
import { connectionError, protocolError, type Purpose } from './errors.js';
import type { Remote } from './remote.js';
import { backoffDelay } from './backoff.js';
import { ConnectionFault, header } from './http.js';

/** The part of a blob that one response holds. */
interface ByteRange {
  readonly response: IncomingMessage;
  readonly start: number;
}

/** A verified stream of the blob that resumes after a lost or stalled connection. */
export async function download(remote: Remote, blob: Descriptor): Promise<Readable> {
  const purpose = remote.purpose('read', `download ${blob.digest} from`);
  // A blob that fits the buffer never keeps its connection waiting for a reader, so it can starve no upload.
  const release = blob.size < BUFFERED_BYTES ? undefined : await remote.host.downloads.take();
  try {
    const first = await requestPart(remote, purpose, blob, 0);
    const output = blobVerifier(blob, remote.name);
    pump(remote, purpose, blob, first, output)
      .catch((error: unknown) => output.destroy(error as Error))
      .finally(release);
    return output;
  } catch (error) {
    release?.();
    throw error;
  }
}

async function requestPart(remote: Remote, purpose: Purpose, blob: Descriptor, offset: number): Promise<ByteRange> {
  const headers = offset > 0 ? { range: `bytes=${offset}-` } : {};
  const target = `blobs/${checkedName(blob.digest)}`;
  const response = await remote.find({ method: 'GET', target, purpose, headers, receive: 'stream' });
  if (!response?.stream) throw blobMissing(remote.name, blob);
  // A registry may ignore the range and start from the beginning.
  const start =
    response.status === 206 ? Number(/^bytes (\d+)-/.exec(header(response, 'content-range') ?? '')?.[1]) : 0;
  if (start <= offset) return { response: response.stream, start };
  response.stream.destroy();
  throw protocolError(purpose, 'the registry sent the wrong part of the blob');
}

async function pump(
  remote: Remote,
  purpose: Purpose,
  blob: Descriptor,
  first: ByteRange,
  output: Writable,
): Promise<void> {
  const { timing, context } = remote.host.config;
  let offset = 0;
  let failures = 0;
  for (let part = first; ; part = await requestPart(remote, purpose, blob, offset)) {
    const reached = await forward(part, offset, output);
    context.signal.throwIfAborted();
    if (output.destroyed) return;
    // With neither a length nor chunks, a lost connection looks like the end.
    const { complete, headers, statusCode } = part.response;
    const framed = 'content-length' in headers || 'transfer-encoding' in headers;
    if (reached >= blob.size || (complete && part.response.readableEnded && framed && statusCode !== 206)) {
      output.end();
      return;
    }
    failures = reached > offset ? 1 : failures + 1;
    offset = reached;
    if (failures >= timing.attempts)
      throw connectionError(purpose, new ConnectionFault('the download was interrupted too many times'));
    await pause(backoffDelay(timing, failures), context.signal);
  }
}

/** Writes what the part holds beyond `offset`, and resolves to the new offset however the part ends. */
function forward({ response, start }: ByteRange, offset: number, output: Writable): Promise<number> {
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
