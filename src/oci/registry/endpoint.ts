import { isLoopback } from './addresses.js';
import { apiHost, type Connections, type HostConfig } from './connections.js';
import { ConnectionFault } from './http.js';

/** Where a registry answers. A loopback host is taken to speak plain HTTP until it shows otherwise. */
export class Endpoint {
  url: URL;
  /** False while the scheme is a guess. */
  isSchemeKnown: boolean;
  readonly #secureUrl: URL;
  readonly #connections: Connections;
  #probe?: Promise<void>;

  constructor({ name, settings }: HostConfig, connections: Connections) {
    this.#connections = connections;
    this.#secureUrl = new URL(`https://${apiHost(name)}/v2/`);
    const loopback = isLoopback(this.#secureUrl);
    this.url = (settings.plainHttp ?? loopback) ? new URL(`http://${apiHost(name)}/v2/`) : this.#secureUrl;
    this.isSchemeKnown = settings.plainHttp !== undefined || !loopback;
  }

  /** For when plain HTTP got a 400 or no answer, which is how TLS servers treat it. */
  async tryTls(): Promise<void> {
    if (this.isSchemeKnown) return;
    await (this.#probe ??= this.#handshake().finally(() => (this.#probe = undefined)));
  }

  async #handshake(): Promise<void> {
    try {
      (await this.#connections.send(this.#secureUrl, { method: 'GET' })).resume();
      this.url = this.#secureUrl;
    } catch (error) {
      if (!(error instanceof ConnectionFault)) throw error;
      if (!error.isTls) return;
      if (!error.isNotTls) this.url = this.#secureUrl;
    }
    this.isSchemeKnown = true;
  }
}
