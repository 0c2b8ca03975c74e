import type { Authenticator } from './auth.js';
import type { Endpoint } from './endpoint.js';
import type { HttpResponse } from './http.js';
import type { Transport } from './transport.js';

/** One for the challenge, one for a token that expired, and one for a scope that we could not foresee. */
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
  const isRegistry = (url: URL): boolean => url.origin === endpoint.url.origin;
  return async (request) => {
    for (let logins = 0; ; logins++) {
      let sent: string | undefined;
      const authorize = async (url: URL): Promise<string | undefined> =>
        isRegistry(url) ? (sent = await auth.authorization(request)) : undefined;
      const response = auth.withoutSecrets(await next({ ...request, authorize }), sent);
      if (!needsLogin(response) || !isRegistry(response.url) || logins === MAX_LOGINS) return response;
      if (!(await auth.recover(request, response, sent))) return response;
      onChallenge();
    }
  };
}

function needsLogin({ status, body }: HttpResponse): boolean {
  // ECR reports an expired login with 403, and its public registry with 400.
  return status === 401 || ([400, 403].includes(status) && /token.{0,20}expired/i.test(body.toString()));
}
