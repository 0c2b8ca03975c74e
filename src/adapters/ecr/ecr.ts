import type * as Sdk from '@aws-sdk/client-ecr';
import { describeError, failure } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { RegistryRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { parseEcrHost, type EcrRegistry } from './host.js';

type Call<T> = (client: Sdk.ECRClient, sdk: typeof Sdk, options: { abortSignal: AbortSignal }) => Promise<T>;

/** Amazon ECR's own API. The SDK is loaded, and looks for credentials, only when a host is one of ECR's. */
export class Ecr {
  readonly #context: RunContext;
  readonly #clients = new Map<string, Sdk.ECRClient>();
  readonly #creations = new Once<void>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  serves(host: string): boolean {
    return parseEcrHost(host, this.#context.env) !== undefined;
  }

  /** A new token on every call: each lasts 12 hours, and a build can take longer. */
  async login(host: string): Promise<{ username: string; password: string } | undefined> {
    const registry = parseEcrHost(host, this.#context.env);
    if (!registry) return undefined;
    const { authorizationData } = await this.#call(registry, `log in to ${host}`, (client, sdk, options) =>
      client.send(new sdk.GetAuthorizationTokenCommand({}), options),
    );
    const token = Buffer.from(authorizationData?.[0]?.authorizationToken ?? '', 'base64').toString();
    const [, username, password] = /^([^:]+):(.+)$/s.exec(token) ?? [];
    if (username && password) return { username, password };
    throw failure('ecr-failed', `cannot log in to ${host}: ECR sent no token`);
  }

  /** Does nothing for a repository that exists, or that is not ECR's. */
  async createRepository({ host, path: repositoryName }: RegistryRepository): Promise<void> {
    const registry = parseEcrHost(host, this.#context.env);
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
    return {
      region,
      ...(endpoint ? { endpoint } : fips ? { useFipsEndpoint: true } : {}),
      ...(env.AWS_PROFILE ? { profile: env.AWS_PROFILE } : {}),
      ...(accessKeyId && secretAccessKey ? { credentials: { accessKeyId, secretAccessKey, sessionToken } } : {}),
    };
  }
}
