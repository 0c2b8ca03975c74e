import { homedir } from 'node:os';
import path from 'node:path';
import { failure, systemCode } from '../base/errors.js';
import type { Environment } from '../base/events.js';
import { readText } from '../base/files/read.js';
import { isObject, parseObject } from './parse-manifest.js';

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;
const HUB_HOSTS = ['index.docker.io', 'registry-1.docker.io'];

/** Docker's `config.json`, or something else in its format. */
export interface LoginFile {
  readonly owner: 'variable' | 'docker' | 'podman';
  /** Safe to show. */
  readonly source: string;
  readonly config: Readonly<Record<string, unknown>>;
}

/** One entry of `auths` or `credHelpers`. */
export interface LoginEntry {
  readonly key: string;
  /** The path after the host, such as `red` in `example.com/red`. Empty for the whole host. */
  readonly namespace: string;
  readonly value: unknown;
}

export function dockerConfigFolder(env: Environment): string {
  return setting(env.DOCKER_CONFIG) ?? path.join(setting(env.HOME) ?? homedir(), '.docker');
}

/** The name under which Docker keeps the host's login. */
export function serverKey(host: string): string {
  return host === 'docker.io' ? 'https://index.docker.io/v1/' : host;
}

/** In the order in which they count. Each is read only when the ones before it did not do. */
export async function* loginFiles(env: Environment): AsyncGenerator<LoginFile> {
  yield parse('variable', 'DOCKER_AUTH_CONFIG', env.DOCKER_AUTH_CONFIG);
  const dockerFile = path.join(dockerConfigFolder(env), 'config.json');
  yield parse('docker', dockerFile, await readText(dockerFile, { maxBytes: MAX_CONFIG_BYTES }));
  for (const file of podmanFiles(env)) {
    const json = await readText(file, { maxBytes: MAX_CONFIG_BYTES }).catch((error: unknown) => {
      // After `su`, XDG_RUNTIME_DIR is still the other user's, and /run/containers is often closed to all but root.
      if (systemCode(error) === 'EACCES' && file !== env.REGISTRY_AUTH_FILE) return undefined;
      throw error;
    });
    yield parse('podman', file, json);
  }
}

/** Keys may be URLs, but the host must be exactly this one. Docker's own key for the host comes first. */
export function entriesFor(host: string, entries: unknown): LoginEntry[] {
  const isExact = ({ key }: LoginEntry): number => Number(key === serverKey(host));
  return Object.entries(isObject(entries) ? entries : {})
    .flatMap(([key, value]) => {
      const [name = '', ...segments] = key
        .toLowerCase()
        .replace(/^https?:\/\//, '')
        .split('/');
      if ((HUB_HOSTS.includes(name) ? 'docker.io' : name) !== host) return [];
      const rest = segments.filter(Boolean).join('/');
      return [{ key, namespace: /^v[12]$/.test(rest) ? '' : rest, value }];
    })
    .sort((left, right) => isExact(right) - isExact(left));
}

/** The entries that cover a repository, with the longest namespace first. */
export function entriesCovering(repositoryPath: string, entries: readonly LoginEntry[]): LoginEntry[] {
  return entries
    .filter(({ namespace }) => !namespace || `${repositoryPath}/`.startsWith(`${namespace}/`))
    .sort((left, right) => right.namespace.length - left.namespace.length);
}

function podmanFiles(env: Environment): string[] {
  if (env.REGISTRY_AUTH_FILE) return [env.REGISTRY_AUTH_FILE];
  const config = setting(env.XDG_CONFIG_HOME) ?? path.join(setting(env.HOME) ?? homedir(), '.config');
  const runtime = env.XDG_RUNTIME_DIR
    ? path.join(env.XDG_RUNTIME_DIR, 'containers')
    : `/run/containers/${process.getuid?.() ?? 0}`;
  return [runtime, path.join(config, 'containers')].map((folder) => path.join(folder, 'auth.json'));
}

function parse(owner: LoginFile['owner'], source: string, json: string | undefined): LoginFile {
  const config = json?.trim() ? parseObject(json) : {};
  if (config) return { owner, source, config };
  throw failure('credentials-unreadable', `${source} is not a JSON object`, { hint: 'Correct it or remove it.' });
}

function setting(value: string | undefined): string | undefined {
  return value === '' ? undefined : value;
}
