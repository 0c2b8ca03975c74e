import type { Digest } from '../../base/names/digest.js';
import { Slots } from '../slots.js';
import { Authenticator } from './auth.js';
import { HostBackoff } from './backoff.js';
import { Connections, type HostConfig } from './connections.js';
import { Endpoint } from './endpoint.js';
import { FirstResponse, withBackoff, withSlots } from './limits.js';
import { withLogin } from './login.js';
import { CountedPulls } from './pulls.js';
import { withRetry } from './retry.js';
import { httpTransport, withErrorBodies, type Transport } from './transport.js';
import { withWarnings } from './warnings.js';

/** Many registries limit the speed of each connection. Each upload may hold a chunk in memory. */
const MAX_STREAMED_UPLOADS = 6;
/** Uploads that share a line each take longer, and GHCR ends one at ten minutes. */
const MAX_GHCR_UPLOADS = 3;

/** What the repositories of one registry share. */
export class RegistryHost {
  readonly config: HostConfig;
  readonly endpoint: Endpoint;
  /** Returns any response except a rate limit or a server error. Those are retried, and thrown if they go on. */
  readonly request: Transport;
  /** Large downloads and streamed uploads wait for each other, so neither may take over half of the connections. */
  readonly downloads: Slots;
  readonly maxDownloads: number;
  /** One download at a time is fetched in ranges, and has the use of `rangeBuffers`. */
  readonly rangedDownloads = new Slots(1);
  readonly rangeBuffers: Buffer[] = [];
  readonly streamedUploads: Slots;
  readonly bufferedUploads: Slots;
  /** The repository that this run first pushed each blob to. Undefined if that failed. */
  readonly blobRepositories = new Map<Digest, Promise<string | undefined>>();
  /** Ways of uploading that the registry refused when another one worked. */
  readonly refusedUploadStyles = new Set<string | number>();
  readonly pulls: CountedPulls;
  readonly #connections: Connections;

  constructor(config: HostConfig) {
    this.config = config;
    this.pulls = new CountedPulls(config.name);
    this.#connections = new Connections(config);
    this.endpoint = new Endpoint(config, this.#connections);
    this.request = createTransport(config, this.#connections, this.endpoint);
    const { limit } = this.#connections;
    const half = Math.floor(limit / 2);
    this.maxDownloads = half;
    this.downloads = new Slots(half);
    const uploads = config.name === 'ghcr.io' ? MAX_GHCR_UPLOADS : MAX_STREAMED_UPLOADS;
    this.streamedUploads = new Slots(Math.min(uploads, half));
    this.bufferedUploads = new Slots(limit);
  }

  async isPlainHttp(): Promise<boolean> {
    if (!this.endpoint.isSchemeKnown) await this.endpoint.tryTls();
    this.config.context.signal.throwIfAborted();
    return this.endpoint.url.protocol === 'http:';
  }

  close(): void {
    this.#connections.close();
  }
}

/** The wrappers are listed from the innermost to the outermost. */
function createTransport(config: HostConfig, connections: Connections, endpoint: Endpoint): Transport {
  const auth = new Authenticator(config, endpoint, connections);
  const backoff = new HostBackoff();
  const firstResponse = new FirstResponse();

  let transport = httpTransport(connections, endpoint);
  transport = withErrorBodies(transport);
  transport = withWarnings(transport, config);
  transport = withLogin(transport, auth, endpoint, () => firstResponse.markArrived());
  // Inside the slots, so that a pause also stops the requests that were already waiting for a slot.
  transport = withBackoff(transport, backoff, config.context.signal);
  transport = withSlots(transport, new Slots(connections.limit));
  transport = withRetry(transport, config, backoff);
  return firstResponse.wrap(transport);
}
