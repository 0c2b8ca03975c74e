import { Once } from '../../base/once.js';
import { findCredential, type Credential } from '../credentials.js';
import { isLoopback, resolveAddress } from './addresses.js';
import { HostBackoff } from './backoff.js';
import { parseChallenge, type Challenge } from './challenge.js';
import type { Connections, HostConfig } from './connections.js';
import type { Endpoint } from './endpoint.js';
import { protocolError, responseError, type Purpose } from './errors.js';
import { basicAuthorization, parseToken, requestToken, type Token } from './token.js';
import { header, isSuccess, readResponse, type HttpRequest, type HttpResponse } from './http.js';
import { followRedirects } from './redirects.js';
import { retry } from './retry.js';

/** Anything shorter is as likely to be a part of an ordinary word. */
const MIN_SECRET_LENGTH = 6;
const MAX_TOKEN_BYTES = 1024 * 1024;

export interface TokenScope {
  readonly purpose: Purpose;
  /** Such as `repository:acme/jax:pull,push`. */
  readonly scopes: readonly string[];
}

/** One host's login and tokens. Nothing is looked up until the registry asks for it. */
export class Authenticator {
  readonly #config: HostConfig;
  readonly #endpoint: Endpoint;
  readonly #connections: Connections;
  readonly #backoff = new HostBackoff();
  readonly #tokens = new Map<string, Token>();
  readonly #tokenRequests = new Once<Token>();
  /** What the registry demanded on top of the scopes that the specification calls for. */
  readonly #demandedScopes = new Map<string, string[]>();
  readonly #lookup = new Once<Credential | undefined>();
  #credential?: { readonly value: Credential | undefined };
  #challenge?: Challenge;

  constructor(config: HostConfig, endpoint: Endpoint, connections: Connections) {
    this.#config = config;
    this.#endpoint = endpoint;
    this.#connections = connections;
  }

  async authorization(access: TokenScope): Promise<string | undefined> {
    const challenge = this.#challenge;
    if (!challenge) return undefined;
    const credential = this.#credential ? this.#credential.value : await this.#lookUp();
    if (credential?.registryToken) return `Bearer ${credential.registryToken}`;
    if (challenge.scheme === 'basic') return basicAuthorization(credential);

    const key = access.scopes.join(' ');
    const known = this.#tokens.get(key);
    if (known && Date.now() < known.renewAt) return known.authorization;
    const token = await this.#tokenRequests.run(key, async () => {
      const fresh = await this.#fetchToken(challenge, access, credential);
      this.#tokens.set(key, fresh);
      this.#tokenRequests.forget(key);
      return fresh;
    });
    return token.authorization;
  }

  /** Learns from a refusal of `sent`. True when another try could go better. */
  async recover(access: TokenScope, response: HttpResponse, sent: string | undefined): Promise<boolean> {
    const challenge = parseChallenge(header(response, 'www-authenticate'));
    // nvcr.io answers an expired token with a realm that does not work, so the first one is kept.
    if (challenge && (!sent || challenge.scheme !== this.#challenge?.scheme)) this.#challenge = challenge;
    if (!this.#challenge) return false;

    if (this.#challenge.scheme === 'bearer' && !this.#credential?.value?.registryToken) {
      const key = access.scopes.join(' ');
      if (sent && challenge?.scope) this.#demandedScopes.set(key, challenge.scope.split(' '));
      if (this.#tokens.get(key)?.authorization === sent) this.#tokens.delete(key);
      return true;
    }
    if ((await this.authorization(access)) !== sent) return true;
    if (!sent) return false;
    await this.#lookUp();
    return (await this.authorization(access)) !== sent;
  }

  /** Some servers quote what they were sent, and error bodies end up in logs. */
  withoutSecrets(response: HttpResponse, sent?: string): HttpResponse {
    const credential = this.#credential?.value;
    if (isSuccess(response) || response.body.length === 0) return response;
    const encoded = [sent, basicAuthorization(credential)].map((value) => value?.replace(/^\w+ /, ''));
    let text = response.body.toString();
    for (const secret of [...encoded, credential?.identityToken, credential?.password]) {
      if (!secret || secret.length < MIN_SECRET_LENGTH) continue;
      text = text.replaceAll(secret, '***').replaceAll(JSON.stringify(secret).slice(1, -1), '***');
    }
    return { ...response, body: Buffer.from(text) };
  }

  #lookUp(): Promise<Credential | undefined> {
    const { name, vendor, context } = this.#config;
    return this.#lookup.run('', async () => {
      const login = await vendor?.login(name);
      const value = login ? { source: 'the vendor', ...login } : await findCredential(name, context);
      this.#credential = { value };
      this.#lookup.forget('');
      return value;
    });
  }

  async #fetchToken(challenge: Challenge, access: TokenScope, known: Credential | undefined): Promise<Token> {
    const { purpose } = access;
    const registry = this.#endpoint.url;
    if (!challenge.realm) throw protocolError(purpose, 'the registry asks for a token but names no token service');
    const realm = resolveAddress(challenge.realm, registry, registry);
    if (realm.protocol === 'http:' && registry.protocol === 'https:' && !isLoopback(realm)) {
      throw protocolError(purpose, `its token service at ${realm.host} does not use TLS`);
    }
    // Some servers read only the first scope.
    const scopes = [...new Set([...(this.#demandedScopes.get(access.scopes.join(' ')) ?? []), ...access.scopes])];
    const ask = (credential: Credential | undefined): Promise<HttpResponse> =>
      requestToken({ realm, service: challenge.service, scopes, credential }, (url, request) =>
        this.#askTokenService(purpose, url, request),
      );

    let credential = known;
    let response = await ask(credential);
    if (credential && [400, 401, 403].includes(response.status)) {
      credential = await this.#lookUp();
      if (JSON.stringify(credential) !== JSON.stringify(known)) response = await ask(credential);
    }
    // OAuth refuses a grant with 400. A 404 from here must never pass for a missing repository.
    if (response.status === 404) throw protocolError(purpose, `its token service at ${realm.host} answered 404`);
    if (!isSuccess(response))
      throw responseError(purpose, response.status === 400 ? { ...response, status: 401 } : response);
    const token = parseToken(response.body, Date.now());
    if (!token) throw protocolError(purpose, `its token service at ${realm.host} sent no token`);
    if (credential?.identityToken && token.refreshToken) {
      this.#credential = { value: { ...credential, identityToken: token.refreshToken } };
    }
    return token;
  }

  /** Takes no slot, because the request that needs the token holds one. */
  #askTokenService(purpose: Purpose, url: URL, request: HttpRequest): Promise<HttpResponse> {
    const send = async (): Promise<HttpResponse> => {
      // A redirected POST would take the refresh token along.
      if (request.body) return readResponse(url, await this.#connections.send(url, request), MAX_TOKEN_BYTES);
      const authorize = (hop: URL): string | undefined =>
        hop.origin === url.origin ? request.headers?.authorization : undefined;
      const get = { method: 'GET', purpose, receive: MAX_TOKEN_BYTES, authorize };
      return followRedirects(this.#connections, this.#endpoint.url, url, get);
    };
    return retry(this.#config, { purpose, backoff: this.#backoff, repeatable: true }, async () => {
      await this.#backoff.wait(this.#config.context.signal);
      return this.withoutSecrets(await send());
    });
  }
}
