import { Readable } from 'node:stream';
import { formatBytes } from '../../base/text.js';
import { readAll } from '../content.js';
import type { Descriptor } from '../manifest.js';
import { pause } from '../pause.js';
import { transferProgress, type TransferProgress } from '../progress.js';
import type { BlobSource } from '../store.js';
import { backoffDelay } from './backoff.js';
import { ChunkReader } from './chunk-reader.js';
import { discardedUploadError, RegistryError, type Purpose } from './errors.js';
import type { Remote } from './remote.js';
import { UploadSession, type SessionState, type UploadContent } from './session.js';
import { isChunked, UploadStyles, type UploadStyle } from './upload-styles.js';

const MAX_BUFFERED_BYTES = 1024 * 1024;
const FAILURES_BEFORE_SMALLER_CHUNKS = 3;
/** When this many discarded tries all ended in the blob's first half, more would only waste the line. */
const HOPELESS_DISCARDS = 4;

interface UploadJob {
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
    new Upload({ remote, purpose, blob, content, progress }).finish(session);
  if (blob.size > MAX_BUFFERED_BYTES) return host.streamedUploads.run(() => openEarly(source, send), blob.size);
  return host.bufferedUploads.run(async () => send(await readAll(await source.open())));
}

/** Opens the source while the registry opens the session, since each takes a round trip or more. */
async function openEarly(source: BlobSource, send: (open: () => Promise<Readable>) => Promise<void>): Promise<void> {
  // A fault that comes before the first read stays on the stream.
  const unused = [source.open().then((stream) => stream.on('error', () => undefined))];
  const opened = Promise.allSettled(unused);
  try {
    await send(() => unused.pop() ?? source.open());
  } finally {
    if (unused.length > 0) void opened.then(([first]) => first?.status === 'fulfilled' && first.value.destroy());
  }
}

/** One blob on its way, through as many sessions and styles as it takes. */
class Upload {
  readonly #job: UploadJob;
  readonly #styles: UploadStyles;
  readonly #chunks: ChunkReader;
  /** Since the registry last acknowledged a byte. */
  #failures = 0;
  #restarts = 0;
  /** Sessions that the registry dropped after a broken connection, and the most bytes that one of them held. */
  #discards = 0;
  #furthest = 0;
  #wasInterrupted = false;
  /** The last session that a connection broke in. */
  #cutSession?: UploadSession;

  constructor(job: UploadJob) {
    const { remote, content } = job;
    this.#job = job;
    this.#styles = new UploadStyles(remote.host, Buffer.isBuffer(content));
    this.#chunks = new ChunkReader(
      Buffer.isBuffer(content) ? () => Promise.resolve(Readable.from([content])) : content,
    );
  }

  async finish(opened: UploadSession | undefined): Promise<void> {
    const { remote, purpose, blob, progress } = this.#job;
    let session = opened ?? (await UploadSession.open(remote, purpose));
    while (!(await this.#complete(session))) session = await UploadSession.open(remote, purpose);
    this.#styles.rememberRefusals();
    progress(blob.size);
  }

  /** False when the blob needs a new session. */
  async #complete(session: UploadSession): Promise<boolean> {
    const { remote, blob } = this.#job;
    let error: RegistryError | undefined;
    try {
      error = await this.#sendAndResume(session);
    } catch (fatal) {
      await session.cancel();
      throw fatal;
    } finally {
      this.#chunks.close();
    }
    if (!error) return true;
    await session.cancel();
    // It may be only the answer to the commit that was lost.
    if (this.#wasInterrupted && (await remote.hasBlob(blob))) return true;
    remote.host.config.context.emit({ type: 'debug', message: `${error.message}; starting over` });
    return false;
  }

  /** Gives the error that made the session useless, and throws one that a new session would not mend. */
  async #sendAndResume(session: UploadSession): Promise<RegistryError | undefined> {
    const { remote, purpose } = this.#job;
    for (;;) {
      const [style, start] = [this.#styles.best, session.offset];
      try {
        await this.#send(style, session);
        return undefined;
      } catch (error) {
        // The source has had its own retries.
        if (!(error instanceof RegistryError) || error.purpose !== purpose) throw error;
        if (session.offset > start) this.#failures = 0;
        if (!(await this.#recover(error, style, session))) return error;
        // Only a chunk can follow other bytes.
        if (session.offset > 0 && session.offset < this.#job.blob.size && !isChunked(this.#styles.best)) {
          await this.#restart(error);
          return error;
        }
        const message = `${error.message}; going on from byte ${session.offset}`;
        remote.host.config.context.emit({ type: 'debug', message });
      }
    }
  }

  async #send(style: UploadStyle, session: UploadSession): Promise<void> {
    const { blob, content, progress } = this.#job;
    progress(session.offset);
    if (session.offset > 0 && session.offset === blob.size) return session.commit(blob);
    if (style === 'whole') return session.commit(blob, content, progress);
    if (style === 'stream') await session.stream(blob, content, progress);
    else {
      const size = Math.min(blob.size, Math.max(style, session.minChunkBytes));
      while (session.offset < blob.size) {
        const chunk = await this.#chunks.read(session.offset, size);
        if (chunk.length === 0) break;
        // Where one cut costs the whole upload, no connection may live to meet a limit on its age or its bytes.
        await session.appendChunk(chunk, { closeConnection: this.#discards > 0 });
        progress(session.offset);
      }
    }
    await session.commit(blob);
  }

  /** Whether the session can go on. */
  async #recover(error: RegistryError, style: UploadStyle, session: UploadSession): Promise<boolean> {
    if (isInterruption(error)) return this.#resume(error, style, session);
    const { status = 0, registryCodes } = error;
    // A request that is repeated after a lost connection finds its session gone, or filled twice.
    if (status === 404 && !registryCodes.includes('NAME_UNKNOWN')) return this.#restart(error, session);
    if (registryCodes.includes('DIGEST_INVALID')) return this.#restart(error);

    // GHCR answers 416 to a chunk that is too long. It is also the answer when more of a broken request arrived late.
    const offset = session.offset;
    const isKept = this.#wasInterrupted && [413, 416].includes(status) && (await this.#ask(error, session)) === 'kept';
    if (isKept && session.offset > offset) return true;
    if ([400, 405, 411, 413, 416, 501].includes(status) && this.#styles.refuse(style)) return isKept;
    if (status === 416) return this.#restart(error);
    throw error;
  }

  async #resume(error: RegistryError, style: UploadStyle, session: UploadSession): Promise<boolean> {
    const isCut = error.code === 'connection-lost';
    this.#wasInterrupted = true;
    if (isCut) this.#cutSession = session;
    if (!isChunked(style)) {
      this.#styles.preferChunks();
      // The request has had its own retries.
      if (Buffer.isBuffer(this.#job.content)) return this.#restart(error);
    }
    const state = await this.#ask(error, session);
    if (state === 'gone') return this.#restart(error, session);
    // A chunk that is sent twice costs little, and the registry refuses it or the digest.
    if (state === 'unknown' && !isChunked(style)) return this.#restart(error);
    if (isCut && isChunked(style) && this.#failures > 0 && this.#failures % FAILURES_BEFORE_SMALLER_CHUNKS === 0)
      this.#styles.preferSmallerThan(style);
    return true;
  }

  /** Waits, and asks what the registry holds. It throws `error` after too many failures with no progress. */
  async #ask(error: RegistryError, session: UploadSession): Promise<SessionState> {
    const { timing, context } = this.#job.remote.host.config;
    const offset = session.offset;
    for (;;) {
      await pause(backoffDelay(timing, ++this.#failures), context.signal);
      const state = await session.catchUp();
      // A session that is gone counts as a restart.
      if (state === 'gone' || session.offset > offset) this.#failures = 0;
      if (this.#failures >= timing.attempts) throw error;
      if (state !== 'unreachable') return state;
    }
  }

  /** Counts a lost session, and throws when there were too many. `gone` is one that the registry no longer knows. */
  async #restart(error: RegistryError, gone?: UploadSession): Promise<false> {
    const { remote, purpose, blob } = this.#job;
    const { name, timing, context } = remote.host.config;
    this.#wasInterrupted = true;
    this.#restarts++;
    const discarded = gone === this.#cutSession ? gone : undefined;
    if (discarded) {
      this.#discards++;
      this.#furthest = Math.max(this.#furthest, discarded.offset);
    }
    const isHopeless = this.#discards >= HOPELESS_DISCARDS && this.#furthest > 0 && this.#furthest < blob.size / 2;
    if (this.#restarts >= timing.attempts || isHopeless)
      throw discarded ? discardedUploadError(purpose, this.#discards) : error;
    if (discarded && this.#discards === 1) {
      const message = `the connection broke and ${name} discarded the unfinished upload; sending all ${formatBytes(blob.size)} again`;
      context.emit({ type: 'notice', message });
    }
    await pause(backoffDelay(timing, this.#restarts), context.signal);
    return false;
  }
}

function isInterruption({ code }: RegistryError): boolean {
  return ['connection-lost', 'registry-unavailable', 'registry-unreachable'].includes(code);
}
