import type * as Sdk from '@aws-sdk/client-ecr';
import type { ApiClient } from '../api-client.js';

interface SdkRequest {
  readonly method: string;
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
}

/** Sends the SDK's requests. Those that fetch credentials go to other hosts than ECR, and each gets its own proxy. */
export function requestHandler(api: ApiClient): Sdk.ECRClientConfig['requestHandler'] {
  return {
    async handle({ method, protocol, hostname, port, path, query, headers, body }: SdkRequest) {
      const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}`);
      url.search = new URLSearchParams(query).toString();
      // Buffer.from would call valueOf on the SDK's own kind of array, which then prints a warning.
      const bytes = typeof body === 'string' ? Buffer.from(body) : body && Buffer.concat([body]);
      const incoming = await api.send(url, { method, headers, body: bytes });
      return { response: { statusCode: incoming.statusCode, headers: incoming.headers, body: incoming } };
    },
  };
}
