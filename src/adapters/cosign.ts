import { createPublicKey, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { failure, usageError, type Location } from '../base/errors.js';
import type { Environment, RunContext } from '../base/events.js';
import { unlessMissing } from '../base/files/read.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import type { Digest } from '../base/names/digest.js';
import { formatReference, type RegistryRepository, type Repository } from '../base/names/reference.js';
import { lastWords, runProgram, type ProgramResult } from '../base/process.js';
import { namesSecret, redactor } from '../base/redact.js';
import { findCredential } from '../oci/credentials.js';
import { serverKey } from '../oci/login-files.js';
import { findCertificateFiles, readAuthorities } from '../oci/registry/certificates.js';
import type { Registries } from './registries.js';

export const INSTALL_COSIGN = 'Install cosign 3.0.4 or later, and add it to PATH: https://github.com/sigstore/cosign';

export interface CosignSettings {
  /** An absolute path or a URI. Without one, signing is keyless. */
  readonly key?: string;
  readonly args: readonly string[];
  readonly cwd: string;
}

/** How cosign reaches one repository. */
interface Connection {
  readonly repository: RegistryRepository;
  readonly flags: readonly string[];
  readonly login?: Readonly<Record<string, string | undefined>>;
}

export class Cosign {
  readonly #settings: CosignSettings;
  readonly #registries: Registries;
  readonly #context: RunContext;

  constructor(settings: CosignSettings, registries: Registries, context: RunContext) {
    this.#settings = settings;
    this.#registries = registries;
    this.#context = context;
  }

  /** cosign 2 can only upload a signature itself. */
  async checkVersion(): Promise<void> {
    if (/--bundle\b/.test((await this.#run(['sign', '--help'])).stdout)) return;
    throw usageError('cannot-sign', 'this cosign is too old: its "sign" has no --bundle', { hint: INSTALL_COSIGN });
  }

  /** This also proves that the password, or the login of a key service, is right. */
  async readPublicKey(key: string, location: Location): Promise<KeyObject> {
    const result = await this.#run(['public-key', `--key=${key}`]);
    if (result.exitCode === 0 && result.stdout.includes('PUBLIC KEY-----')) return createPublicKey(result.stdout);
    throw usageError('cannot-sign', `cosign cannot open the signing key: ${this.#explain(result)}`, {
      hint: "Check that it is cosign's private key, and that COSIGN_PASSWORD holds its password.",
      location,
    });
  }

  /**
   * Gives the Sigstore bundle, which holds for the digest in any repository. cosign uploads nothing: its write to a
   * `sha256-HEX` index could replace one of ours.
   */
  sign(repository: Repository, digest: Digest): Promise<Buffer> {
    const { key, args } = this.#settings;
    return inTemporaryFolder(async (folder) => {
      const file = path.join(folder, 'bundle.json');
      const signAt = async ({ repository: remote, flags, login }: Connection): Promise<ProgramResult> => {
        const env = await privateLogin(folder, remote, login);
        const own = ['--yes', '--upload=false', `--bundle=${file}`, ...(key ? [`--key=${key}`] : []), ...flags];
        return this.#run(['sign', ...own, ...args, formatReference({ repository: remote, digest })], env);
      };
      const result = await (repository.kind === 'layout'
        ? withEmptyRegistry(signAt)
        : signAt(await this.#connect(repository, folder)));
      const bundle = result.exitCode === 0 ? await unlessMissing(readFile(file)) : undefined;
      if (bundle) return bundle;
      throw failure('cannot-sign', `cosign could not sign ${digest}: ${this.#explain(result)}`, {
        hint: 'Check sign.args, and run the command again. Without a signing config, cosign needs the public Sigstore services.',
      });
    });
  }

  async #connect(repository: RegistryRepository, folder: string): Promise<Connection> {
    const { host } = repository;
    const { env } = this.#context;
    const flags: string[] = [];
    if (await this.#registries.isPlainHttp(host)) flags.push('--allow-http-registry');
    const { authorities, client } = await findCertificateFiles(host, this.#registries.hosts[host]?.caFile, env);
    if (authorities.length > 0 || client || env.NODE_EXTRA_CA_CERTS) {
      const file = path.join(folder, 'authorities.pem');
      await writeFile(file, (await readAuthorities(authorities, env)).join('\n'));
      flags.push(`--registry-cacert=${file}`);
    }
    if (client) flags.push(`--registry-client-cert=${client.cert}`, `--registry-client-key=${client.key}`);
    const found = (await this.#registries.ecr.login(host)) ?? (await findCredential(repository, this.#context));
    const login = found && {
      auth: found.password && Buffer.from(`${found.username ?? ''}:${found.password}`).toString('base64'),
      identitytoken: found.identityToken,
      registrytoken: 'registryToken' in found ? found.registryToken : undefined,
    };
    return { repository, flags, login };
  }

  #run(args: readonly string[], extra: Environment = {}): Promise<ProgramResult> {
    const { env, signal } = this.#context;
    // Without the variable, cosign asks a terminal that it does not have.
    const all = { ...env, COSIGN_PASSWORD: env.COSIGN_PASSWORD ?? '', ...extra };
    return runProgram('cosign', args, { env: all, signal, cwd: this.#settings.cwd });
  }

  #explain(result: ProgramResult): string {
    const { env } = this.#context;
    const names = [...Object.keys(env).filter(namesSecret), this.#settings.key?.replace(/^env:\/\//, '') ?? ''];
    const stderr = redactor(names.map((name) => env[name]))(result.stderr);
    return lastWords({ ...result, stderr }).replace(/^error during command execution: /, '');
  }
}

/** A file keeps the login off the command line, where other users could read it. */
async function privateLogin(
  folder: string,
  { host }: RegistryRepository,
  login: Connection['login'],
): Promise<Environment> {
  const auths = login ? { [serverKey(host)]: login } : {};
  await writeFile(path.join(folder, 'config.json'), JSON.stringify({ auths }), { mode: 0o600 });
  return { DOCKER_CONFIG: folder };
}

/** cosign cannot name a layout. It asks a registry about the digest, and signs it even if the answer is "not here". */
async function withEmptyRegistry<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
  const server = createServer(({ url }, response) => void response.writeHead(url === '/v2/' ? 200 : 404).end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    return await work({ repository: { kind: 'registry', host, path: 'on-disk' }, flags: ['--allow-http-registry'] });
  } finally {
    server.close();
    server.closeAllConnections();
  }
}
