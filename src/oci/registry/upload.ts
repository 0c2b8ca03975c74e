import { Readable } from 'node:stream';
import { inChunks, readAll } from '../content.js';
import type { Descriptor } from '../manifest.js';
import { pause } from '../pause.js';
import { transferProgress, type TransferProgress } from '../progress.js';
import type { BlobSource } from '../store.js';
import { RegistryError, type Purpose } from './errors.js';
import type { Remote } from './remote.js';
import { backoffDelay } from './backoff.js';
import { UploadSession, type UploadContent } from './session.js';

const MIB = 1024 * 1024;
const MAX_BUFFERED_BYTES = MIB;
/** ECR takes no chunk under 5 MB, GHCR none over 4 MiB, and nginx by default no body over 1 MiB. */
const CHUNK_SIZES = [8 * MIB, 4 * MIB, MIB];
const INTERRUPTIONS_BEFORE_CHUNKS = 3;

/**
 * `stream` is one PATCH and an empty PUT, so that a token which expires on the way costs only that PUT.
 * `whole` is one PUT. A number is the size of each chunk.
 */
type UploadStyle = 'stream' | 'whole' | number;

interface Upload {
  readonly remote: Remote;
  readonly purpose: Purpose;
  readonly blob: Descriptor;
  readonly content: UploadContent;
  readonly progress: TransferProgress;
}

/** Sends the blob's bytes, in `session` if one is open already. */
export function upload(
  remote: Remote,
  purpose: Purpose,
  blob: Descriptor,
  source: BlobSource,
  session?: UploadSession,
): Promise<void> {
  const { host } = remote;
  const progress = transferProgress(host.config.context, remote.name, blob);
  const send = (content: UploadContent): Promise<void> =>
    sendWithFallbacks({ remote, purpose, blob, content, progress }, session);
  if (blob.size > MAX_BUFFERED_BYTES) return host.streamedUploads.run(() => send(() => source.open()));
  return host.bufferedUploads.run(async () => send(await readAll(await source.open())));
}

async function sendWithFallbacks(job: Upload, opened: UploadSession | undefined): Promise<void> {
  const { remote, purpose, blob, progress } = job;
  const { timing, context } = remote.host.config;
  const refused = new Set<UploadStyle>();
  let interruptions = 0;
  for (let session = opened; ; session = undefined) {
    const [style = 'whole', ...others] = stylesFor(job, interruptions).filter((candidate) => !refused.has(candidate));
    session ??= await UploadSession.open(remote, purpose);
    try {
      progress(0);
      await sendAs(style, job, session);
      if (blob.size > MAX_BUFFERED_BYTES) for (const each of refused) remote.host.refusedUploadStyles.add(each);
      break;
    } catch (error) {
      await session.cancel();
      // The source has had its own retries.
      if (!(error instanceof RegistryError) || error.purpose !== purpose) throw error;
      // GHCR answers 416 to a chunk that is too long. It is also the answer to a chunk that was repeated after it had arrived.
      if (isInterruption(error) || (error.status === 416 && others.length === 0)) {
        if (++interruptions >= timing.attempts) throw error;
        await pause(backoffDelay(timing, interruptions), context.signal);
        // It may be only the answer to the commit that was lost.
        if (await remote.hasBlob(blob)) break;
      } else if (others.length > 0 && [400, 405, 411, 413, 416, 501].includes(error.status ?? 0)) refused.add(style);
      else throw error;
      context.emit({ type: 'debug', message: `${error.message}; starting over` });
    }
  }
  progress(blob.size);
}

function stylesFor({ remote: { host }, content }: Upload, interruptions: number): UploadStyle[] {
  const { chunkSize } = host.config.settings;
  if (chunkSize) return [chunkSize];
  if (Buffer.isBuffer(content)) return ['whole', 'stream', MIB / 4];
  const single: UploadStyle[] = ['stream', 'whole'];
  // A proxy may enforce its limit on size or time by hanging up.
  const styles =
    interruptions < INTERRUPTIONS_BEFORE_CHUNKS ? [...single, ...CHUNK_SIZES] : [...CHUNK_SIZES, ...single];
  const isRefused = (style: UploadStyle): number => Number(host.refusedUploadStyles.has(style));
  return styles.sort((left, right) => isRefused(left) - isRefused(right));
}

/** A request that is repeated after a lost connection finds its session gone, or filled twice. */
function isInterruption({ code, status, registryCodes }: RegistryError): boolean {
  if (['connection-lost', 'registry-unavailable', 'registry-unreachable'].includes(code)) return true;
  return registryCodes.includes('DIGEST_INVALID') || (status === 404 && !registryCodes.includes('NAME_UNKNOWN'));
}

async function sendAs(style: UploadStyle, { blob, content, progress }: Upload, session: UploadSession): Promise<void> {
  if (style === 'whole') return session.commit(blob, content, progress);
  if (style === 'stream') await session.stream(blob, content, progress);
  else {
    const stream = Buffer.isBuffer(content) ? Readable.from([content]) : await content();
    let offset = 0;
    for await (const chunk of inChunks(stream, Math.min(blob.size, Math.max(style, session.minChunkBytes)))) {
      await session.appendChunk(chunk, offset);
      progress((offset += chunk.length));
    }
  }
  await session.commit(blob);
}
