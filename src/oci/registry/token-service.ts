import type { Credential } from '../credentials.js';
import { isLoopback, resolveAddress } from './addresses.js';
import { HostBackoff } from './backoff.js';
import type { Challenge } from './challenge.js';
import type { Connections, HostConfig } from './connections.js';
import { protocolError, type Purpose } from './errors.js';
import type { HttpRequest, HttpResponse } from './http.js';
import { followRedirects } from './redirects.js';
import { retry } from './retry.js';
import { requestToken } from './token.js';

const MAX_TOKEN_BYTES = 1024 * 1024;

export interface TokenQuestion {
  readonly purpose: Purpose;
  /** The address that sent the challenge. */
  readonly challenger: URL;
  readonly challenge: Challenge;
  readonly scopes: readonly string[];
  readonly credential?: Credential;
}

/** Asks the token service that a challenge names. It takes no slot, because the request that needs the token holds one. */
export class TokenService {
  readonly #config: HostConfig;
  readonly #connections: Connections;
  readonly #withoutSecrets: (response: HttpResponse) => HttpResponse;
  readonly #backoff = new HostBackoff();
  #refusesDelete = false;

  constructor(config: HostConfig, connections: Connections, withoutSecrets: (response: HttpResponse) => HttpResponse) {
    this.#config = config;
    this.#connections = connections;
    this.#withoutSecrets = withoutSecrets;
  }

  async ask(question: TokenQuestion): Promise<HttpResponse> {
    const { purpose, challenger, challenge, scopes, credential } = question;
    if (!challenge.realm) throw protocolError(purpose, 'the registry asks for a token but names no token service');
    const realm = resolveAddress(challenge.realm, challenger, challenger);
    const askFor = (wanted: readonly string[]): Promise<HttpResponse> =>
      requestToken({ realm, service: challenge.service, scopes: [...new Set(wanted)], credential }, (url, request) =>
        this.#send(question, url, request),
      );
    const withoutDelete = scopes.map((scope) => scope.replace(/,delete$/, ''));
    const response = await askFor(this.#refusesDelete ? withoutDelete : scopes);
    if (response.status !== 400 || withoutDelete.join() === scopes.join()) return response;
    // Quay does not know the action "delete", and lets whoever may push delete too. Others insist on it.
    const second = await askFor(withoutDelete);
    if (second.status !== 400) this.#refusesDelete = true;
    return second;
  }

  #send({ purpose, challenger }: TokenQuestion, url: URL, request: HttpRequest): Promise<HttpResponse> {
    const { authorization, ...headers } = request.headers ?? {};
    const body = Buffer.isBuffer(request.body) ? request.body : undefined;
    const authorize = (hop: URL): string | undefined => {
      if (hop.protocol === 'http:' && challenger.protocol === 'https:' && !isLoopback(hop)) {
        throw protocolError(purpose, `its token service at ${hop.host} does not use TLS`);
      }
      if (hop.origin === url.origin) return authorization;
      // The body holds the refresh token.
      if (body) throw protocolError(purpose, `its token service redirects the login to another host, ${hop.host}`);
      return undefined;
    };
    const repeatable = { method: request.method, purpose, headers, body, receive: MAX_TOKEN_BYTES, authorize };
    return retry(this.#config, { purpose, backoff: this.#backoff, repeatable: true }, async () => {
      await this.#backoff.wait(this.#config.context.signal);
      return this.#withoutSecrets(await followRedirects(this.#connections, challenger, url, repeatable));
    });
  }
}
