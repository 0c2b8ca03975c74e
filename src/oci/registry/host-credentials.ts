import { Once } from '../../base/once.js';
import { findCredential, loginNamespace, type Credential } from '../credentials.js';
import type { HostConfig } from './connections.js';

export const VENDOR_SOURCE = 'the AWS credentials';

interface Found {
  readonly credential: Credential | undefined;
  readonly renewAt?: number;
}

/** The logins of one host. Repositories that have the same one share one lookup. */
export class HostCredentials {
  readonly #config: HostConfig;
  readonly #namespaces = new Once<string>();
  readonly #lookups = new Once<Credential | undefined>();
  /** By namespace. */
  readonly #found = new Map<string, Found>();

  constructor(config: HostConfig) {
    this.#config = config;
  }

  async get(path: string): Promise<Credential | undefined> {
    const namespace = await this.#namespaceOf(path);
    const found = this.#found.get(namespace);
    return found && Date.now() < (found.renewAt ?? Infinity) ? found.credential : this.#lookUp(namespace);
  }

  /** Looks again, because the registry has refused this one. */
  async renew(path: string, refused: Credential): Promise<Credential | undefined> {
    return this.#lookUp(await this.#namespaceOf(path), refused);
  }

  async replace(path: string, credential: Credential): Promise<void> {
    this.#found.set(await this.#namespaceOf(path), { credential });
  }

  /** All that were looked up so far. */
  known(): Credential[] {
    return [...this.#found.values()].flatMap(({ credential }) => credential ?? []);
  }

  #namespaceOf(path: string): Promise<string> {
    const { name, context } = this.#config;
    return this.#namespaces.run(path, () => loginNamespace({ host: name, path }, context));
  }

  #lookUp(namespace: string, refused?: Credential): Promise<Credential | undefined> {
    const { name, vendor, context } = this.#config;
    return this.#lookups.run(namespace, async () => {
      const login = await vendor?.login(name, refused?.password);
      const credential = login
        ? { source: VENDOR_SOURCE, username: login.username, password: login.password }
        : await findCredential({ host: name, path: namespace }, context);
      this.#found.set(namespace, { credential, renewAt: login?.renewAt });
      this.#lookups.forget(namespace);
      return credential;
    });
  }
}
