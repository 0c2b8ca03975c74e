import type { TokenScope } from './auth.js';
import type { Connections } from './connections.js';
import type { Endpoint } from './endpoint.js';
import { ConnectionFault, type HttpResponse } from './http.js';
import { followRedirects, type RepeatableRequest } from './redirects.js';

export interface RegistryRequest extends RepeatableRequest, TokenScope {
  /** Relative to `/v2/`, or an address that the registry gave. */
  readonly target: string | URL;
  /** Do not retry after a lost connection or a server error. */
  readonly singleTry?: boolean;
  /** Do not wait for the host's first response. For requests with no body, which cost little to send twice. */
  readonly eager?: boolean;
}

/** Sends a request to one registry. Each `with…` function wraps a transport and adds one behaviour. */
export type Transport = (request: RegistryRequest) => Promise<HttpResponse>;

/** The innermost transport. It switches to HTTPS when a loopback host turns out to need it. */
export function httpTransport(connections: Connections, endpoint: Endpoint): Transport {
  return async function send(request): Promise<HttpResponse> {
    const { url: registry, isSchemeKnown } = endpoint;
    const response = followRedirects(connections, registry, new URL(request.target, registry), request);
    if (isSchemeKnown) return response;
    const suspectsTls = await response.then(
      ({ status }) => status === 400,
      (error: unknown) => error instanceof ConnectionFault,
    );
    if (suspectsTls) await endpoint.tryTls();
    else endpoint.isSchemeKnown = true;
    return endpoint.url === registry ? response : send(request);
  };
}

/** Repeats a refused HEAD as a GET. Only the body says whether to wait, to log in again or to give up. */
export function withErrorBodies(next: Transport): Transport {
  return async (request) => {
    const response = await next(request);
    const needsBody = request.method === 'HEAD' && [400, 403, 405, 412].includes(response.status);
    return needsBody ? next({ ...request, method: 'GET', receive: 0 }) : response;
  };
}
