import type { Agent, ClientRequest, IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import type { SecureContext } from 'node:tls';
import type { RunContext } from '../../base/events.js';
import { Once } from '../../base/once.js';
import type { HostSettings, Vendor } from '../store.js';
import { loadCertificates, type Certificates } from './certificates.js';
import { proxyFor } from './proxy.js';
import type { Timing } from './backoff.js';
import { exchange, type HttpRequest } from './http.js';

const DEFAULT_CONNECTIONS = 64;

export interface HostConfig {
  readonly name: string;
  readonly context: RunContext;
  readonly settings: HostSettings;
  readonly timing: Timing;
  readonly vendor?: Vendor;
  /** Whether the command is going to write to this repository, which is named with its host. */
  readonly willWrite?: (repository: string) => boolean;
}

type Route = (url: URL, method: string, headers: OutgoingHttpHeaders) => ClientRequest;

export function apiHost(name: string): string {
  return name === 'docker.io' ? 'registry-1.docker.io' : name;
}

/** The kept-alive connections to one registry, and to the hosts that it refers to. */
export class Connections {
  /** At least two, since a copy within one host reads and writes at once. */
  readonly limit: number;
  readonly #config: HostConfig;
  readonly #routes = new Once<Route>();
  readonly #certificates = new Once<Certificates>();
  readonly #agents: Agent[] = [];

  constructor(config: HostConfig) {
    this.#config = config;
    this.limit = Math.max(2, config.settings.connections ?? DEFAULT_CONNECTIONS);
  }

  async send(url: URL, request: HttpRequest): Promise<IncomingMessage> {
    const { context, timing } = this.#config;
    const route = await this.#routes.run(url.origin, () => this.#route(url));
    context.signal.throwIfAborted();
    const clientRequest = route(url, request.method, { 'user-agent': 'imgbuild', ...request.headers });
    // Not the request's `signal` option, which stops listening once the request is sent.
    const abort = (): void => void clientRequest.destroy(new Error('aborted'));
    context.signal.addEventListener('abort', abort);
    clientRequest.once('close', () => context.signal.removeEventListener('abort', abort));
    return exchange(clientRequest, request, timing);
  }

  close(): void {
    for (const agent of this.#agents) agent.destroy();
  }

  async #route(destination: URL): Promise<Route> {
    const secure = destination.protocol === 'https:';
    const protocol = secure ? await import('node:https') : await import('node:http');
    const proxy = await proxyFor(destination, this.#config.context.env);
    const tls = secure ? { secureContext: await this.#secureContext(destination) } : {};
    const pool = { keepAlive: true, maxSockets: this.limit };
    let agent: Agent;
    if (!proxy) agent = new protocol.Agent(pool);
    else if (secure) agent = new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, pool);
    else agent = new (await import('http-proxy-agent')).HttpProxyAgent(proxy, pool);
    this.#agents.push(agent);
    return (url, method, headers) => protocol.request(url, { method, headers, agent, ...tls });
  }

  async #secureContext(destination: URL): Promise<SecureContext> {
    const { name, settings, context } = this.#config;
    const certificates = await this.#certificates.run('', () => loadCertificates(name, settings.caFile, context.env));
    const isRegistry = destination.hostname === new URL(`https://${apiHost(name)}`).hostname;
    return isRegistry ? certificates.registry : certificates.elsewhere;
  }
}
