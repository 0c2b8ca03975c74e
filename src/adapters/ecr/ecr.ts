import type * as Sdk from '@aws-sdk/client-ecr';
import { describeError, failure } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { RegistryRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { findCredential } from '../../oci/credentials.js';
import { isPublicEcr } from '../../oci/registry/access-hints.js';
import type { Login } from '../../oci/store.js';
import { ApiClient } from '../api-client.js';
import { requestHandler } from './request-handler.js';
import { parseEcrHost, type EcrRegistry } from './host.js';

const DEFAULT_LIFE_MS = 12 * 60 * 60 * 1000;
/** The last hour of twelve is not used, so that a transfer which starts with a token can end with it. */
const USED_SHARE_OF_LIFE = 11 / 12;

type Call<T> = (client: Sdk.ECRClient, sdk: typeof Sdk, options: { abortSignal: AbortSignal }) => Promise<T>;

/** Amazon ECR's own API. The SDK is loaded, and looks for credentials, only when a host is one of ECR's. */
export class Ecr {
  readonly #context: RunContext;
  readonly #clients = new Map<string, Sdk.ECRClient>();
  readonly #creations = new Once<void>();
  readonly #api: ApiClient;
  /** By host. No login means that the stored one is used. */
  readonly #logins = new Map<string, Login | undefined>();
  readonly #loginRequests = new Once<Login | undefined>();

  constructor(context: RunContext) {
    this.#context = context;
    this.#api = new ApiClient(context);
  }

  serves(host: string): boolean {
    return parseEcrHost(host, this.#context.env) !== undefined;
  }

  /** Keeps a token until it nears its end or is refused. Undefined where the stored login has to do. */
  async login(host: string, refused?: string): Promise<Login | undefined> {
    const registry = parseEcrHost(host, this.#context.env);
    if (!registry) return undefined;
    const known = this.#logins.get(host);
    const isGood = known ? known.password !== refused && Date.now() < (known.renewAt ?? 0) : refused === undefined;
    if (this.#logins.has(host) && isGood) return known;
    return this.#loginRequests.run(host, async () => {
      const login = await this.#newLogin(registry, host).catch((error: unknown) => this.#fallBack(host, error));
      this.#logins.set(host, login);
      this.#loginRequests.forget(host);
      return login;
    });
  }

  async #newLogin(registry: EcrRegistry, host: string): Promise<Login> {
    const { authorizationData } = await this.#call(registry, `log in to ${host}`, (client, sdk, options) =>
      client.send(new sdk.GetAuthorizationTokenCommand({}), options),
    );
    const { authorizationToken = '', expiresAt } = authorizationData?.[0] ?? {};
    const [, username, password] = /^([^:]+):(.+)$/s.exec(Buffer.from(authorizationToken, 'base64').toString()) ?? [];
    if (!username || !password) throw failure('ecr-failed', `cannot log in to ${host}: ECR sent no token`);
    // A new token that seems to have ended shows only that the clocks differ.
    const lifeMs = (expiresAt?.getTime() ?? 0) - Date.now();
    return { username, password, renewAt: Date.now() + (lifeMs > 0 ? lifeMs : DEFAULT_LIFE_MS) * USED_SHARE_OF_LIFE };
  }

  async #fallBack(host: string, error: unknown): Promise<undefined> {
    this.#context.signal.throwIfAborted();
    const stored = await findCredential({ host, path: '' }, this.#context).catch(() => undefined);
    if (!stored) throw error;
    const message = `${describeError(error)}; using the login from ${stored.source}, which imgbuild cannot renew`;
    if (!this.#logins.has(host) || this.#logins.get(host)) this.#context.emit({ type: 'notice', message });
    return undefined;
  }

  /** Does nothing for a repository that exists, or that is not ECR's. */
  async createRepository({ host, path: repositoryName }: RegistryRepository): Promise<void> {
    const registry = parseEcrHost(host, this.#context.env);
    if (isPublicEcr(host)) {
      const message = `imgbuild cannot create repositories on ${host}. If one is missing, run "aws ecr-public create-repository"`;
      await this.#creations.run(host, () => {
        this.#context.emit({ type: 'warning', message });
        return Promise.resolve();
      });
    }
    if (!registry) return;
    const create: Call<void> = async (client, sdk, options) => {
      try {
        await client.send(new sdk.CreateRepositoryCommand({ registryId: registry.account, repositoryName }), options);
        this.#context.emit({ type: 'notice', message: `created the repository ${host}/${repositoryName}` });
      } catch (error) {
        if (!(error instanceof sdk.RepositoryAlreadyExistsException)) throw error;
      }
    };
    const name = `${host}/${repositoryName}`;
    await this.#creations.run(name, () => this.#call(registry, `create ${name}`, create));
  }

  /** By tag it only untags, unless that is the last one. Gives ECR's reason if the image stays. */
  async deleteImage(
    { host, path: repositoryName }: RegistryRepository,
    id: Sdk.ImageIdentifier,
  ): Promise<string | undefined> {
    const registry = parseEcrHost(host, this.#context.env);
    if (!registry) return `${host} is not ECR's`;
    const { failures = [] } = await this.#call(
      registry,
      `delete from ${host}/${repositoryName}`,
      (client, sdk, options) =>
        client.send(
          new sdk.BatchDeleteImageCommand({ registryId: registry.account, repositoryName, imageIds: [id] }),
          options,
        ),
    );
    const fault = failures.find(({ failureCode }) => failureCode !== 'ImageNotFound');
    return fault && `ECR says ${fault.failureCode ?? ''}: ${fault.failureReason ?? ''}`;
  }

  close(): void {
    for (const client of this.#clients.values()) client.destroy();
  }

  async #call<T>(registry: EcrRegistry, action: string, call: Call<T>): Promise<T> {
    const { signal } = this.#context;
    // On Node.js 20 the SDK prints a notice about its own future support, and reads only this variable.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const sdk = await import('@aws-sdk/client-ecr');
    const key = JSON.stringify(registry);
    const client = this.#clients.get(key) ?? new sdk.ECRClient(this.#settings(registry));
    this.#clients.set(key, client);
    try {
      return await call(client, sdk, { abortSignal: signal });
    } catch (cause) {
      signal.throwIfAborted();
      throw failure('ecr-failed', `cannot ${action}: ${describeError(cause) || String(cause)}`, {
        hint: 'Check the AWS credentials (AWS_PROFILE or AWS_ACCESS_KEY_ID) and their permissions.',
        cause,
      });
    }
  }

  /** The SDK reads `process.env`; a library caller's own environment has to be handed over. */
  #settings({ region, fips }: EcrRegistry): Sdk.ECRClientConfig {
    const { env } = this.#context;
    const {
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: sessionToken,
    } = env;
    const endpoint = env.AWS_ENDPOINT_URL_ECR ?? env.AWS_ENDPOINT_URL;
    const transport = { requestHandler: requestHandler(this.#api) };
    return {
      region,
      ...transport,
      // The SDK hands this on to the client that it makes for single sign-on.
      ...{ clientConfig: transport },
      ...(endpoint ? { endpoint } : fips ? { useFipsEndpoint: true } : {}),
      ...(env.AWS_PROFILE ? { profile: env.AWS_PROFILE } : {}),
      ...(accessKeyId && secretAccessKey ? { credentials: { accessKeyId, secretAccessKey, sessionToken } } : {}),
    };
  }
}
