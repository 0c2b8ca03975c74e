import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { makeCertificate } from './proxy/certificate.js';
import { Faults, type Fault, type RandomFaults } from './proxy/faults.js';
import { Vendor, type Quirks } from './proxy/quirks.js';
import { callOf, matches, type Answer, type Call, type Match, type ProxyRequest } from './proxy/request.js';
import { basicAuthorization, TokenService, type Login, type TokenOptions } from './proxy/tokens.js';
import { connectUpstream, type UpstreamOptions } from './proxy/upstream.js';

export { registryError } from './proxy/request.js';
export type { Answer, Fault, Match, ProxyRequest };

/** May return a fault for the request. The proxy waits for it. */
type Hook = (request: ProxyRequest) => Fault | void | Promise<Fault | void>;

/** What can be changed while the proxy runs. */
export interface Behaviour extends Quirks {
  /** Runs before anything else looks at a request. */
  before?: Hook;
  /** Runs once the registry has acted, with `status` set, and before the client hears of it. */
  after?: Hook;
  random?: RandomFaults;
  /** May answer in place of the registry, unless a fault has answered already. */
  serve?: (request: ProxyRequest) => Answer | undefined;
  /** Added to every request, and on top of that to the first one of each connection. */
  latency?: { requestMs?: number; connectionMs?: number };
  /** Demands bearer tokens from the proxy's own token service. */
  tokens?: TokenOptions;
  /** What `forwardUrl` demands of a CONNECT. */
  forwardLogin?: Login;
}

export interface ProxyOptions extends Behaviour {
  tls?: boolean;
  upstream?: UpstreamOptions;
}

export interface Proxy {
  /** `127.0.0.1:<port>`, to use in place of the registry's. */
  readonly host: string;
  /** The certificate to trust, with `tls`. */
  readonly caFile?: string;
  /** For HTTP_PROXY and HTTPS_PROXY. Whatever host is asked for, the request ends up here. */
  readonly forwardUrl: string;
  /** In order of arrival, since the last `clearLog`. */
  requests(match?: Match): ProxyRequest[];
  /** To `host`, since the last `clearLog`. `peak` is the most that were open at once. */
  readonly connections: { readonly opened: number; readonly peak: number };
  clearLog(): void;
  /** Scripts a fault for the next `times` requests that match. Earlier scripts go first. */
  fail(match: Match, fault: Fault, times?: number): void;
  /** Drops the scripted and the random faults. */
  heal(): void;
  configure(behaviour: Behaviour): void;
  expireTokens(): void;
  stop(): Promise<void>;
}

/** Puts faults, latency and vendors' quirks in front of a registry. It holds bodies in memory, so keep blobs small. */
export async function startProxy(upstreamHost: string, options: ProxyOptions = {}): Promise<Proxy> {
  const behaviour: Behaviour = { ...options };
  const upstream = await connectUpstream(upstreamHost, options.upstream);
  const certificate = options.tls ? await makeCertificate() : undefined;
  const main = certificate ? https.createServer({ cert: certificate.cert, key: certificate.key }) : http.createServer();
  // Blob storage and the forward proxy.
  const side = http.createServer();
  const [host, sideHost] = await Promise.all([listen(main), listen(side)]);
  const vendor = new Vendor(upstream.forward, `http://${sideHost}`);
  const [faults, tokens] = [new Faults(), new TokenService()];
  const log: ProxyRequest[] = [];
  const connections = { opened: 0, peak: 0 };
  const sockets = new Set<Socket>();
  const usedSockets = new WeakSet<Socket>();

  async function answerOf(call: Call): Promise<Answer> {
    const { request } = call;
    if (!behaviour.tokens || request.kind === 'storage') return vendor.answer(call, behaviour);
    if (request.kind === 'token') return tokens.issue(call, behaviour.tokens);
    return tokens.challenge(request, behaviour.tokens) ?? vendor.answer(call, behaviour);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const call = callOf(incoming, 'encrypted' in incoming.socket ? 'https' : 'http');
    const { request } = call;
    log.push(request);
    const { requestMs = 0, connectionMs = 0 } = behaviour.latency ?? {};
    const delay = requestMs + (usedSockets.has(incoming.socket) ? 0 : connectionMs);
    usedSockets.add(incoming.socket);
    if (delay > 0) await setTimeout(delay);

    const early = (await behaviour.before?.(request)) ?? faults.next(request, behaviour.random);
    if (early === 'expire-tokens') tokens.expireAll();
    if (early === 'drop' || early === 'stall') return reply(response, request, { status: 0 }, early);
    const answer = scriptedAnswer(early) ?? behaviour.serve?.(request) ?? (await answerOf(call));
    request.status = answer.status;
    const late = (await behaviour.after?.(request)) ?? undefined;
    if (late === 'expire-tokens') tokens.expireAll();
    reply(response, request, scriptedAnswer(late) ?? answer, late ?? early);
  }

  for (const server of [main, side]) {
    server.keepAliveTimeout = 0;
    server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
      serve(incoming, response).catch((error: unknown) => {
        // A client that hangs up in mid-body is routine. Anything else is a mistake in a test, which must show.
        if (!incoming.socket.destroyed) reply(response, undefined, { status: 502, body: `proxy: ${error}` });
      });
    });
  }
  main.on('connection', (socket: Socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    connections.opened++;
    connections.peak = Math.max(connections.peak, sockets.size);
  });
  side.on('connect', ({ headers }: IncomingMessage, socket: Socket) => {
    const login = behaviour.forwardLogin;
    socket.on('error', () => undefined);
    if (login && headers['proxy-authorization'] !== basicAuthorization(login)) {
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n');
    } else socket.write('HTTP/1.1 200 OK\r\n\r\n', () => main.emit('connection', socket));
  });

  return {
    host,
    caFile: certificate?.file,
    forwardUrl: `http://${sideHost}`,
    requests: (match = {}) => log.filter((request) => matches(request, match)),
    connections,
    clearLog() {
      log.length = connections.opened = connections.peak = 0;
    },
    fail: (match, fault, times = 1) => faults.add(match, fault, times),
    heal() {
      faults.clear();
      behaviour.random = undefined;
    },
    configure: (changes) => void Object.assign(behaviour, changes),
    expireTokens: () => tokens.expireAll(),
    async stop() {
      const closed = [main, side].map((server) => new Promise((resolve) => server.close(resolve)));
      for (const socket of sockets) socket.destroy();
      side.closeAllConnections();
      upstream.close();
      await Promise.all([...closed, certificate?.remove()]);
    },
  };
}

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function scriptedAnswer(fault: Fault | void): Answer | undefined {
  return typeof fault === 'number' ? { status: fault } : typeof fault === 'object' ? fault : undefined;
}

function reply(response: ServerResponse, request: ProxyRequest | undefined, answer: Answer, fault?: Fault): void {
  const body = Buffer.from(answer.body ?? '');
  const breaksOff = fault === 'cut-reply' || fault === 'stall-reply';
  const silent = fault === 'drop' || fault === 'stall' || fault === 'drop-reply' || (breaksOff && body.length === 0);
  if (request) request.status = silent ? undefined : answer.status;
  const breakOff = () => {
    if (fault !== 'stall' && fault !== 'stall-reply') response.destroy();
  };
  if (silent) return breakOff();

  if (fault === 'corrupt-reply' && body.length > 0) body[body.length >> 1]! ^= 1;
  response.writeHead(answer.status, { 'content-length': body.length, ...answer.headers });
  if (breaksOff) response.write(body.subarray(0, body.length >> 1), breakOff);
  else response.end(body);
}
