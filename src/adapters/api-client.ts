import type { IncomingMessage } from 'node:http';
import type { RunContext } from '../base/events.js';
import { DEFAULT_TIMING } from '../oci/registry/backoff.js';
import { Connections } from '../oci/registry/connections.js';
import { header, readResponse, type HttpRequest } from '../oci/registry/http.js';

const MAX_REDIRECTS = 5;

/** Requests to vendors' APIs, with the proxy settings and certificates that registries get. Their own clients read neither. */
export class ApiClient {
  readonly #context: RunContext;
  readonly #hosts = new Map<string, Connections>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  send(url: URL, request: HttpRequest): Promise<IncomingMessage> {
    const connections =
      this.#hosts.get(url.host) ??
      new Connections({ name: url.host, context: this.#context, settings: {}, timing: DEFAULT_TIMING });
    this.#hosts.set(url.host, connections);
    // Hours can pass between calls, and a POST cannot be repeated when it meets a connection that has gone stale.
    return connections.send(url, { ...request, headers: { ...request.headers, connection: 'close' } });
  }

  /** As much of `fetch` as Octokit uses. It follows redirects only within the origin, so the token stays there. */
  readonly fetch = async (
    address: string,
    { method, headers, body }: { method: string; headers: Record<string, string>; body?: string },
  ): Promise<Response> => {
    const request = { method, headers, body: body === undefined ? undefined : Buffer.from(body) };
    const redirects = method === 'GET' ? [301, 302, 307, 308] : [307, 308];
    for (let url = new URL(address), hop = 0; ; hop++) {
      const response = await readResponse(url, await this.send(url, request), Infinity);
      const { status } = response;
      if (redirects.includes(status)) {
        const target = new URL(header(response, 'location') ?? '', url);
        if (target.origin === url.origin && hop < MAX_REDIRECTS) {
          url = target;
          continue;
        }
      }
      // Octokit would take it for a success.
      if (status >= 300 && status < 400) throw new Error(`it answered ${status}, a redirect that cannot be followed`);
      return new Response(response.body.length > 0 ? response.body : null, {
        status,
        headers: Object.keys(response.headers).map((name): [string, string] => [name, header(response, name) ?? '']),
      });
    }
  };
}
