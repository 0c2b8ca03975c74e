import type { Credential } from '../credentials.js';
import { parseObject } from '../parse-manifest.js';
import type { HttpRequest, HttpResponse } from './http.js';

const DEFAULT_LIFE_SECONDS = 60;
const RENEW_EARLY_MS = 10_000;

export interface Token {
  readonly authorization: string;
  /** By this machine's clock: `issued_at` is by the server's, which may be off. */
  readonly renewAt: number;
  readonly refreshToken?: string;
}

export interface TokenRequest {
  readonly realm: URL;
  readonly service?: string;
  readonly scopes: readonly string[];
  readonly credential?: Credential;
}

export function basicAuthorization(credential: Credential | undefined): string | undefined {
  if (credential?.password === undefined) return undefined;
  return `Basic ${Buffer.from(`${credential.username ?? ''}:${credential.password}`).toString('base64')}`;
}

export async function requestToken(
  { realm, service, scopes, credential }: TokenRequest,
  send: (url: URL, request: HttpRequest) => Promise<HttpResponse>,
): Promise<HttpResponse> {
  if (credential?.identityToken) {
    const form = new URLSearchParams({
      grant_type: 'refresh_token',
      refresh_token: credential.identityToken,
      client_id: 'imgbuild',
      ...(service ? { service } : {}),
      scope: scopes.join(' '),
    });
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    const response = await send(realm, { method: 'POST', headers, body: Buffer.from(form.toString()) });
    // A token service without OAuth has only the GET form.
    if (response.status !== 404 && response.status !== 405) return response;
  }
  const url = new URL(realm);
  if (service) url.searchParams.set('service', service);
  if (scopes.length > 0) url.searchParams.delete('scope');
  for (const scope of scopes) url.searchParams.append('scope', scope);
  const authorization = basicAuthorization(credential);
  return send(url, { method: 'GET', headers: authorization ? { authorization } : {} });
}

export function parseToken(body: Buffer, now: number): Token | undefined {
  const { token, access_token, expires_in, refresh_token } = parseObject(body) ?? {};
  const value = [token, access_token].find((text) => typeof text === 'string' && /^[ -~]+$/.test(text));
  if (typeof value !== 'string') return undefined;
  const lifeMs = (Number(expires_in) > 0 ? Number(expires_in) : DEFAULT_LIFE_SECONDS) * 1000;
  return {
    authorization: `Bearer ${value}`,
    renewAt: now + lifeMs - Math.min(RENEW_EARLY_MS, lifeMs / 4),
    refreshToken: typeof refresh_token === 'string' && refresh_token ? refresh_token : undefined,
  };
}
