import { randomUUID } from 'node:crypto';
import { jsonAnswer, registryError, type Answer, type Call, type ProxyRequest } from './request.js';

export interface Login {
  user: string;
  password: string;
}

export interface TokenOptions {
  /** With neither this nor `identityToken`, anyone gets a token. */
  login?: Login;
  /** A refresh token to accept by POST. */
  identityToken?: string;
  /** Seconds. Default: 300. */
  expiresIn?: number;
  /** Repositories that tokens grant nothing for. */
  denied?: readonly string[];
  /** Further logins, each of which is granted only the repositories under its path. */
  teams?: Readonly<Record<string, Login>>;
  /**
   * The repositories that exist, on a service like Quay's. It grants nothing for another one, until a token to push
   * creates it. It answers 400 to the action `delete`, and lets a token to push delete.
   */
  quay?: string[];
}

export function basicAuthorization({ user, password }: Login): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

/** Bearer authentication: the token service, and the check of each request's scope. */
export class TokenService {
  readonly #tokens = new Map<string, { grants: Set<string>; expiresAt: number }>();

  expireAll(): void {
    this.#tokens.clear();
  }

  async issue({ request, body }: Call, options: TokenOptions): Promise<Answer> {
    const { login, identityToken, expiresIn = 300, denied = [], teams = {}, quay } = options;
    const form = request.method === 'POST' ? new URLSearchParams((await body()).toString()) : undefined;
    if (form && !identityToken) return { status: 404 };
    if (form && (form.get('grant_type') !== 'refresh_token' || form.get('refresh_token') !== identityToken)) {
      return jsonAnswer(400, { error: 'invalid_grant' });
    }
    const team = Object.keys(teams).find((path) => basicAuthorization(teams[path]!) === request.headers.authorization);
    if (!form && !team && (login ? request.headers.authorization !== basicAuthorization(login) : identityToken)) {
      return registryError(401, 'UNAUTHORIZED', 'incorrect username or password');
    }
    const scopes = form ? (form.get('scope') ?? '').split(' ') : request.url.searchParams.getAll('scope');
    if (quay && scopes.some((scope) => /[:,]delete\b/.test(scope))) {
      return registryError(400, 'INVALID_REQUEST', 'Unable to decode repository and actions');
    }
    const grants = scopes.flatMap((scope) => {
      const [, name = '', actions = ''] = scope.split(':');
      const pushes = actions.includes('push');
      if (pushes && quay && !quay.includes(name)) quay.push(name);
      if (denied.includes(name) || (quay && !quay.includes(name)) || (team && !name.startsWith(`${team}/`))) return [];
      return actions.split(',').map((action) => `${name}:${action}`);
    });
    const token = `token-${randomUUID()}`;
    this.#tokens.set(`Bearer ${token}`, { grants: new Set(grants), expiresAt: Date.now() + expiresIn * 1000 });
    return jsonAnswer(200, { [form ? 'access_token' : 'token']: token, expires_in: expiresIn });
  }

  /** Undefined when the request may pass. */
  challenge(
    { method, url, kind, repository, headers, isWrite }: ProxyRequest,
    options: TokenOptions,
  ): Answer | undefined {
    const deletes = method === 'DELETE' && kind !== 'upload' && !options.quay;
    const actions = deletes ? ['delete'] : isWrite ? ['pull', 'push'] : ['pull'];
    const needs = repository ? [{ name: repository, actions }] : [];
    const from = url.searchParams.get('from');
    if (from) needs.push({ name: from, actions: ['pull'] });

    const token = this.#tokens.get(headers.authorization ?? '');
    const granted = needs.every(({ name, actions }) => actions.every((each) => token?.grants.has(`${name}:${each}`)));
    if (token && Date.now() < token.expiresAt && granted) return undefined;
    const scope = needs.map(({ name, actions }) => `repository:${name}:${actions.join(',')}`).join(' ');
    return registryError(401, 'UNAUTHORIZED', 'authentication required', {
      'www-authenticate': `Bearer realm="${url.origin}/token",service="proxy"${scope && `,scope="${scope}"`}`,
    });
  }
}
