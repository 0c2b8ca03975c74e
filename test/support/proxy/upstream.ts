import { readFile } from 'node:fs/promises';
import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import type { Handler } from './request.js';
import { basicAuthorization, type Login } from './tokens.js';

const HOP_HEADERS = ['connection', 'keep-alive', 'transfer-encoding', 'expect', 'proxy-authorization'];

export interface UpstreamOptions {
  /** The registry speaks TLS, with this certificate. */
  caFile?: string;
  /** Sent in place of the client's own `Authorization`, so that `tokens` can front a registry with htpasswd. */
  login?: Login;
}

export async function connectUpstream(
  host: string,
  { caFile, login }: UpstreamOptions = {},
): Promise<{ forward: Handler; close(): void }> {
  const agent = caFile
    ? new https.Agent({ keepAlive: true, ca: await readFile(caFile), servername: 'localhost' })
    : new http.Agent({ keepAlive: true });

  const forward: Handler = async ({ request: { method, url, headers: given }, body }) => {
    const content = await body();
    // With the client's Host and scheme, the registry hands out addresses that lead back to the proxy.
    const headers = {
      ...endToEnd(given),
      'content-length': content.length,
      'x-forwarded-proto': url.protocol.slice(0, -1),
      ...(login && { authorization: basicAuthorization(login) }),
    };
    const target = `${caFile ? 'https' : 'http'}://${host}${url.pathname}${url.search}`;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      (caFile ? https : http).request(target, { method, headers, agent }, resolve).on('error', reject).end(content);
    });
    return { status: response.statusCode ?? 502, headers: endToEnd(response.headers), body: await buffer(response) };
  };
  return { forward, close: () => agent.destroy() };
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_HEADERS.includes(name)));
}
