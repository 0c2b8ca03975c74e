import type { Authenticator } from './auth.js';
import { parseChallenge, type Challenge } from './challenge.js';
import type { Endpoint } from './endpoint.js';
import { isExpiredLogin, isRateLimit, type LoginResponse } from './errors.js';
import { header, type HttpResponse } from './http.js';
import type { RegistryRequest, Transport } from './transport.js';

/** One for the challenge, one for a token that expired, and one for a scope that could not be foreseen. */
const MAX_LOGINS = 3;

/**
 * Adds the Authorization header, and logs in when the registry asks for it. No other origin gets the header.
 * `onChallenge` is called as soon as the way to log in is known.
 */
export function withLogin(
  next: Transport,
  auth: Authenticator,
  endpoint: Endpoint,
  onChallenge: () => void,
): Transport {
  // A registry that is set to plain HTTP may redirect to HTTPS.
  const isRegistry = ({ origin, host, protocol }: URL): boolean =>
    origin === endpoint.url.origin || (host === endpoint.url.host && protocol === 'https:');

  /** Some front ends send a challenge only for `/v2/`, where Docker always asks first, and some never send one. */
  async function challengeOf(request: RegistryRequest, response: HttpResponse): Promise<Challenge | undefined> {
    const own = challengeIn(response);
    if (own ?? auth.isChallenged) return own;
    const root = await next({ method: 'GET', target: './', purpose: request.purpose, scopes: [] });
    return root.status === 401 && isRegistry(root.url) ? (challengeIn(root) ?? { scheme: 'basic' }) : undefined;
  }

  /** A registry may send a read on to another registry, which wants a token of its own. */
  async function readElsewhere(request: RegistryRequest, refusal: HttpResponse): Promise<LoginResponse> {
    const isRead = request.method === 'GET' || request.method === 'HEAD';
    const token = isRead && refusal.status === 401 ? await auth.anonymousToken(request, refusal) : undefined;
    const authorize = ({ origin }: URL): string | undefined => (origin === refusal.url.origin ? token : undefined);
    const response = token ? await next({ ...request, target: refusal.url, authorize }) : refusal;
    return { ...auth.withoutSecrets(response, token), redirectedTo: refusal.url.host };
  }

  return async (request) => {
    for (let logins = 0, isRepeated = false; ; logins++) {
      let sent: string | undefined;
      const authorize = async (url: URL): Promise<string | undefined> =>
        isRegistry(url) ? (sent = await auth.authorization(request)) : undefined;
      const response = auth.withoutSecrets(await next({ ...request, authorize }), sent);
      if (!isRefusal(response)) return response;
      if (!isRegistry(response.url)) return readElsewhere(request, response);
      // Any other 403 is final: the registry knows who is asking.
      const mayRecover = response.status !== 403 || isExpiredLogin(response) || challengeIn(response) || !sent;
      if (!mayRecover || logins === MAX_LOGINS) return auth.explain(request, response);
      const challenge = await challengeOf(request, response);
      if (!(await auth.recover(request, { challenge, sent, isRepeated }))) return auth.explain(request, response);
      isRepeated = sent !== undefined;
      onChallenge();
    }
  };
}

function challengeIn(response: HttpResponse): Challenge | undefined {
  return parseChallenge(header(response, 'www-authenticate'));
}

function isRefusal(response: HttpResponse): boolean {
  return response.status === 401 || (response.status === 403 && !isRateLimit(response)) || isExpiredLogin(response);
}
