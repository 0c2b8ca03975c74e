import { Once } from '../../base/once.js';
import type { Credential } from '../credentials.js';
import { parseChallenge, type Challenge } from './challenge.js';
import type { Connections, HostConfig } from './connections.js';
import type { Endpoint } from './endpoint.js';
import { protocolError, responseError, type LoginResponse, type Purpose } from './errors.js';
import { HostCredentials } from './host-credentials.js';
import { header, isSuccess, type HttpResponse } from './http.js';
import { TokenService } from './token-service.js';
import { basicAuthorization, parseToken, type Token } from './token.js';

/** Anything shorter is as likely to be a part of an ordinary word. */
const MIN_SECRET_LENGTH = 6;

export interface TokenScope {
  readonly purpose: Purpose;
  /** Such as `repository:acme/jax:pull,push`. */
  readonly scopes: readonly string[];
}

interface Refusal {
  readonly challenge?: Challenge;
  /** The Authorization header. */
  readonly sent?: string;
  /** The request was refused with an earlier header too, so this is no token that has expired. */
  readonly isRepeated: boolean;
}

/** One host's logins and tokens. Nothing is looked up until the registry asks for it. */
export class Authenticator {
  readonly #config: HostConfig;
  readonly #endpoint: Endpoint;
  readonly #credentials: HostCredentials;
  readonly #service: TokenService;
  readonly #tokens = new Map<string, Token>();
  readonly #tokenRequests = new Once<Token>();
  /** From the scopes that the specification calls for, to those together with what the registry demanded. */
  readonly #scopes = new Map<string, string[]>();
  #challenge?: Challenge;

  constructor(config: HostConfig, endpoint: Endpoint, connections: Connections) {
    this.#config = config;
    this.#endpoint = endpoint;
    this.#credentials = new HostCredentials(config);
    this.#service = new TokenService(config, connections, (response) => this.withoutSecrets(response));
  }

  get isChallenged(): boolean {
    return this.#challenge !== undefined;
  }

  async authorization(access: TokenScope): Promise<string | undefined> {
    const challenge = this.#challenge;
    if (!challenge) return undefined;
    const credential = await this.#credentials.get(pathOf(access));
    if (credential?.registryToken) return `Bearer ${credential.registryToken}`;
    if (challenge.scheme === 'basic') return basicAuthorization(credential);

    const key = this.#scopesFor(access).join(' ');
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

  /** Learns from a refusal. True when another try could go better. */
  async recover(access: TokenScope, { challenge, sent, isRepeated }: Refusal): Promise<boolean> {
    // nvcr.io answers an expired token with a realm that does not work, so the first one is kept.
    if (challenge && (!sent || challenge.scheme !== this.#challenge?.scheme)) this.#challenge = challenge;
    if (!this.#challenge) return false;

    const credential = await this.#credentials.get(pathOf(access));
    if (this.#challenge.scheme === 'bearer' && !credential?.registryToken) {
      if (sent) this.#demand(access, challenge?.scope?.split(' ') ?? []);
      // Quay refuses to read a repository that does not exist, and creates it when a token to push to it is asked for.
      if (isRepeated && credential && this.#config.willWrite?.(access.purpose.repository))
        this.#demand(access, [`repository:${pathOf(access)}:pull,push`]);
      const key = this.#scopesFor(access).join(' ');
      if (this.#tokens.get(key)?.authorization === sent) this.#tokens.delete(key);
      return true;
    }
    if ((await this.authorization(access)) !== sent) return true;
    if (!credential) return false;
    await this.#credentials.renew(pathOf(access), credential);
    return (await this.authorization(access)) !== sent;
  }

  /** For a host that a read was redirected to. It is asked anonymously, since the login is not its own. */
  async anonymousToken({ purpose }: TokenScope, refusal: HttpResponse): Promise<string | undefined> {
    const challenge = parseChallenge(header(refusal, 'www-authenticate'));
    if (!challenge?.realm) return undefined;
    const scopes = challenge.scope?.split(' ') ?? [];
    const response = await this.#service.ask({ purpose, challenger: refusal.url, challenge, scopes });
    return isSuccess(response) ? parseToken(response.body, Date.now())?.authorization : undefined;
  }

  /** Adds what a hint needs to name the cause of a refusal. */
  async explain(access: TokenScope, response: HttpResponse, isRejected = false): Promise<LoginResponse> {
    const credential = this.#challenge && (await this.#credentials.get(pathOf(access)));
    const { isGithubActions } = this.#config.context.ci;
    return { ...response, login: { source: credential?.source, isRejected, isGithubActions } };
  }

  /** Some servers quote what they were sent, and error bodies end up in logs. */
  withoutSecrets(response: HttpResponse, sent?: string): HttpResponse {
    if (isSuccess(response) || response.body.length === 0) return response;
    const credentials = this.#credentials.known();
    const encoded = [sent, ...credentials.map(basicAuthorization)].map((value) => value?.replace(/^\w+ /, ''));
    let text = response.body.toString();
    for (const secret of [...encoded, ...credentials.flatMap((each) => [each.identityToken, each.password])]) {
      if (!secret || secret.length < MIN_SECRET_LENGTH) continue;
      text = text.replaceAll(secret, '***').replaceAll(JSON.stringify(secret).slice(1, -1), '***');
    }
    return { ...response, body: Buffer.from(text) };
  }

  /** New scopes go first, because some servers read only the first. */
  #demand(access: TokenScope, scopes: readonly string[]): void {
    const known = this.#scopesFor(access);
    this.#scopes.set(access.scopes.join(' '), [...scopes.filter((scope) => !known.includes(scope)), ...known]);
  }

  #scopesFor({ scopes }: TokenScope): readonly string[] {
    return this.#scopes.get(scopes.join(' ')) ?? scopes;
  }

  async #fetchToken(challenge: Challenge, access: TokenScope, known: Credential | undefined): Promise<Token> {
    const { purpose } = access;
    const scopes = this.#scopesFor(access);
    const ask = (credential: Credential | undefined): Promise<HttpResponse> =>
      this.#service.ask({ purpose, challenger: this.#endpoint.url, challenge, scopes, credential });

    let credential = known;
    let response = await ask(credential);
    if (credential && [400, 401, 403].includes(response.status)) {
      credential = await this.#credentials.renew(pathOf(access), credential);
      if (JSON.stringify(credential) !== JSON.stringify(known)) response = await ask(credential);
    }
    const service = `its token service at ${response.url.host}`;
    // OAuth refuses a grant with 400. A 404 from here must never pass for a missing repository.
    if (response.status === 404) throw protocolError(purpose, `${service} answered 404`);
    if (!isSuccess(response)) {
      const refusal = response.status === 400 ? { ...response, status: 401 } : response;
      throw responseError(purpose, await this.explain(access, refusal, response.status === 401));
    }
    const token = parseToken(response.body, Date.now());
    if (!token) throw protocolError(purpose, `${service} sent no token`);
    if (credential?.identityToken && token.refreshToken) {
      await this.#credentials.replace(pathOf(access), { ...credential, identityToken: token.refreshToken });
    }
    return token;
  }
}

function pathOf({ purpose }: TokenScope): string {
  return purpose.repository.slice(purpose.host.length + 1);
}
