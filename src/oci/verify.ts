import { createHash } from 'node:crypto';
import { Transform } from 'node:stream';
import { failure } from '../base/errors.js';
import { digestAlgorithm, digestHex } from '../base/names/digest.js';
import type { Descriptor } from './manifest.js';

/** How much a verifier takes in before it waits for its reader. */
export const BUFFERED_BYTES = 256 * 1024;

/** Passes a blob through, and keeps its end back until size and digest are known to match. */
export function blobVerifier(blob: Descriptor, repository: string): Transform {
  const hash = createHash(digestAlgorithm(blob.digest));
  let received = 0;
  let last: Buffer | undefined;
  const mismatch = (reason: string): Error =>
    failure('digest-mismatch', `the blob ${blob.digest} from ${repository} ${reason}`, {
      hint: 'The stored copy is damaged, or a proxy changes it. Push the image again.',
    });

  const verifier = new Transform({
    highWaterMark: BUFFERED_BYTES,
    transform(chunk: Buffer, _encoding, done): void {
      received += chunk.length;
      hash.update(chunk);
      if (received > blob.size) done(mismatch(`is longer than ${blob.size} bytes`));
      else if (received < blob.size) done(null, chunk);
      else {
        last ??= chunk;
        done();
      }
    },
    flush(done): void {
      if (received < blob.size) done(mismatch(`has ${received} bytes, not ${blob.size}`));
      else if (hash.digest('hex') !== digestHex(blob.digest)) done(mismatch('does not match its digest'));
      else done(null, last);
    },
  });
  // It may fail before anything reads it. The reader then finds the error on the stream.
  return verifier.on('error', () => undefined);
}
