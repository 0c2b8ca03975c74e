import type { Digest } from '../../base/names/digest.js';
import { Slots } from '../slots.js';
import { Authenticator, type TokenScope } from './auth.js';
import { Connections, type HostConfig, type HttpRequest } from './connections.js';
import { Endpoint } from './endpoint.js';
import { printable, type Purpose } from './errors.js';
import { retry } from './retry.js';
import { followRedirects, type RepeatableRequest } from './redirects.js';
import { HostBackoff } from './backoff.js';
import { ConnectionFault, header, readResponse, type HttpResponse } from './http.js';

/** As in oras and regclient. More share the same bandwidth, so each takes longer, and GHCR ends one at ten minutes. */
const MAX_STREAMED_UPLOADS = 3;
const MAX_TOKEN_BYTES = 1024 * 1024;
/** One for the challenge, one for a token that expired, and one for a scope that we could not foresee. */
const MAX_LOGINS = 3;

export interface RegistryRequest extends RepeatableRequest, TokenScope {
  /** Relative to `/v2/`, or an address that the registry handed out. */
  readonly target: string | URL;
  /** Cuts and server errors are thrown at once. */
  readonly singleTry?: boolean;
  /** Goes out before the host has been heard from. A challenge costs it little, and leaves its connection open. */
  readonly eager?: boolean;
}

/** One registry: all that its repositories share, and the way to ask it something. */
export class RegistryHost {
  readonly config: HostConfig;
  readonly endpoint: Endpoint;
  /** Large downloads and streamed uploads wait for each other, so neither may take over half of the connections. */
  readonly downloads: Slots;
  readonly streamedUploads: Slots;
  readonly bufferedUploads: Slots;
  /** The repository that this run first brought each blob to. Undefined if that failed. */
  readonly blobRepositories = new Map<Digest, Promise<string | undefined>>();
  /** Ways of uploading that the registry turned down when another one worked. */
  readonly refusedUploadStyles = new Set<string | number>();
  readonly #connections: Connections;
  readonly #requests: Slots;
  readonly #auth: Authenticator;
  readonly #backoff = new HostBackoff();
  readonly #tokenBackoff = new HostBackoff();
  readonly #warnings = new Set<string>();
  #firstContact?: Promise<void>;
  #contactMade = (): void => undefined;

  constructor(config: HostConfig) {
    this.config = config;
    this.#connections = new Connections(config);
    this.endpoint = new Endpoint(config, this.#connections);
    this.#auth = new Authenticator(config, this.endpoint, (...request) => this.#askTokenService(...request));
    const { limit } = this.#connections;
    const half = Math.floor(limit / 2);
    this.#requests = new Slots(limit);
    this.downloads = new Slots(half);
    this.streamedUploads = new Slots(Math.min(MAX_STREAMED_UPLOADS, half));
    this.bufferedUploads = new Slots(limit);
  }

  /** Any response but a rate limit or a server error, which are retried and at last thrown. */
  async request(request: RegistryRequest): Promise<HttpResponse> {
    // The first response shows the scheme and the way to log in, so that no body has to be sent twice.
    if (!this.#firstContact) this.#firstContact = new Promise((resolve) => (this.#contactMade = resolve));
    else if (!request.eager) await this.#firstContact;
    const { purpose, singleTry } = request;
    const retryOptions = { purpose, backoff: this.#backoff, repeatable: !singleTry };
    try {
      return await retry(this.config, retryOptions, () => this.#inSlot(request));
    } finally {
      this.#contactMade();
    }
  }

  async isPlainHttp(): Promise<boolean> {
    if (!this.endpoint.isSchemeKnown) await this.endpoint.tryTls();
    this.config.context.signal.throwIfAborted();
    return this.endpoint.url.protocol === 'http:';
  }

  close(): void {
    this.#connections.close();
  }

  async #inSlot(request: RegistryRequest): Promise<HttpResponse> {
    const release = await this.#requests.take();
    let response: HttpResponse | undefined;
    try {
      await this.#backoff.wait(this.config.context.signal);
      response = await this.#loggedIn(request);
      return response;
    } finally {
      if (response?.stream && !response.stream.closed) response.stream.once('close', release);
      else release();
    }
  }

  async #loggedIn(request: RegistryRequest): Promise<HttpResponse> {
    for (let logins = 0; ; logins++) {
      let sent: string | undefined;
      const authorize = async (url: URL): Promise<string | undefined> =>
        url.origin === this.endpoint.url.origin ? (sent = await this.#auth.authorization(request)) : undefined;
      const send = async (message: RegistryRequest): Promise<HttpResponse> =>
        this.#auth.withoutSecrets(await this.#inAnyScheme(message, authorize), sent);

      let response = await send(request);
      // The response to a HEAD has no body, and the reason decides whether to wait, log in again or give up.
      if (request.method === 'HEAD' && [400, 403, 405, 412].includes(response.status)) {
        response = await send({ ...request, method: 'GET', receive: 0 });
      }
      this.#passOnWarnings(response);
      // ECR reports an expired login with 403, and its public registry with 400.
      const expired = [400, 403].includes(response.status) && /token.{0,20}expired/i.test(response.body.toString());
      const refused = (response.status === 401 || expired) && response.url.origin === this.endpoint.url.origin;
      if (!refused || logins === MAX_LOGINS || !(await this.#auth.recover(request, response, sent))) return response;
      this.#contactMade();
    }
  }

  async #inAnyScheme(
    request: RegistryRequest,
    authorize: (url: URL) => Promise<string | undefined>,
  ): Promise<HttpResponse> {
    const { url: registry, isSchemeKnown } = this.endpoint;
    const sending = followRedirects(new URL(request.target, registry), request, {
      connections: this.#connections,
      registry,
      authorize,
    });
    if (isSchemeKnown) return sending;
    const suspectsTls = await sending.then(
      ({ status }) => status === 400,
      (error: unknown) => error instanceof ConnectionFault,
    );
    if (suspectsTls) await this.endpoint.tryTls();
    else this.endpoint.isSchemeKnown = true;
    return this.endpoint.url === registry ? sending : this.#inAnyScheme(request, authorize);
  }

  /** Takes no slot, since the request that needs the token holds one. */
  #askTokenService(purpose: Purpose, url: URL, request: HttpRequest): Promise<HttpResponse> {
    const ask = async (): Promise<HttpResponse> => {
      // A redirected POST would take the refresh token along.
      if (request.body) return readResponse(url, await this.#connections.send(url, request), MAX_TOKEN_BYTES);
      const authorize = (hop: URL): string | undefined =>
        hop.origin === url.origin ? request.headers?.authorization : undefined;
      const journey = { connections: this.#connections, registry: this.endpoint.url, authorize };
      return followRedirects(url, { method: 'GET', purpose, receive: MAX_TOKEN_BYTES }, journey);
    };
    return retry(this.config, { purpose, backoff: this.#tokenBackoff, repeatable: true }, async () => {
      await this.#tokenBackoff.wait(this.config.context.signal);
      return this.#auth.withoutSecrets(await ask());
    });
  }

  #passOnWarnings(response: HttpResponse): void {
    for (const [, quoted = ''] of header(response, 'warning')?.matchAll(/299 - "((?:[^"\\]|\\.)*)"/g) ?? []) {
      const message = `${this.config.name}: ${printable(quoted.replace(/\\(.)/g, '$1'))}`;
      if (!this.#warnings.has(message)) this.config.context.emit({ type: 'warning', message });
      this.#warnings.add(message);
    }
  }
}
