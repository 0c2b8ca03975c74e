import { describeError, failure, ImgbuildError, systemCode } from '../base/errors.js';
import type { RunContext } from '../base/events.js';
import type { RegistryRepository } from '../base/names/reference.js';
import { runProgram } from '../base/process.js';
import { entriesCovering, entriesFor, loginFiles, serverKey } from './login-files.js';
import { isObject, parseObject } from './parse-manifest.js';

export { dockerConfigFolder } from './login-files.js';

type Target = Pick<RegistryRepository, 'host' | 'path'>;

export interface Credential {
  /** Where it was found. Safe to show. */
  readonly source: string;
  readonly username?: string;
  readonly password?: string;
  /** An OAuth refresh token, to exchange at the registry's token service. */
  readonly identityToken?: string;
  /** A bearer token, ready to send. */
  readonly registryToken?: string;
}

/** A place that may hold a repository's login. */
interface Candidate {
  /** Whether Docker looks there too. It knows one login for each host, and older versions know only `config.json`. */
  readonly isDockers: boolean;
  read(): Promise<Credential | undefined> | Credential | undefined;
}

/** The stored login for a repository. Undefined means anonymous. */
export async function findCredential(target: Target, context: RunContext): Promise<Credential | undefined> {
  for await (const candidate of candidates(target, context)) {
    const credential = await candidate.read();
    if (credential) return credential;
  }
  return undefined;
}

/** The stored login for a repository, if Docker would not find it by itself. */
export async function findCredentialForDocker(target: Target, context: RunContext): Promise<Credential | undefined> {
  const all: Candidate[] = [];
  await unlessUnreadable(async () => {
    for await (const candidate of candidates(target, context)) all.push(candidate);
  });
  // A credential helper is run only if its answer matters.
  for (const candidate of all.slice(0, all.findLastIndex(({ isDockers }) => !isDockers) + 1)) {
    const credential = await unlessUnreadable(() => candidate.read());
    if (credential) return candidate.isDockers ? undefined : credential;
  }
  return undefined;
}

/** The longest part of a repository's path that has a login of its own. Repositories that agree in it have one login. */
export async function loginNamespace({ host, path }: Target, { env }: RunContext): Promise<string> {
  let longest = '';
  await unlessUnreadable(async () => {
    for await (const { config } of loginFiles(env)) {
      const namespace = entriesCovering(path, entriesFor(host, config.auths))[0]?.namespace ?? '';
      if (namespace.length > longest.length) longest = namespace;
    }
  });
  return longest;
}

/** For looking ahead. `findCredential` reports the fault if a login is ever needed from there. */
async function unlessUnreadable<T>(read: () => Promise<T> | T): Promise<T | undefined> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof ImgbuildError || systemCode(error)) return undefined;
    throw error;
  }
}

async function* candidates({ host, path }: Target, context: RunContext): AsyncGenerator<Candidate> {
  const lastResorts: Candidate[] = [];
  for await (const { owner, source, config } of loginFiles(context.env)) {
    const entries = entriesFor(host, config.auths);
    const covering = entriesCovering(path, entries);
    // An empty entry in credHelpers turns credsStore off for its host.
    const named = entriesFor(host, config.credHelpers)[0]?.value ?? config.credsStore;
    const helper = owner === 'variable' ? undefined : text(named);
    if (helper) {
      const ask = (key: string) => () => fromHelper(helper, key, context);
      for (const { key, namespace } of covering) if (namespace) yield { isDockers: false, read: ask(key) };
      yield { isDockers: owner === 'docker', read: ask(owner === 'docker' ? serverKey(host) : host) };
      continue;
    }
    for (const { value, namespace } of covering)
      yield { isDockers: owner === 'docker' && !namespace, read: () => fromAuths(value, source) };
    // Docker takes a key with any path for the whole host. Among several it picks at random, which is not copied.
    if (owner !== 'podman' && entries.length === 1 && covering.length === 0)
      lastResorts.push({ isDockers: owner === 'docker', read: () => fromAuths(entries[0]?.value, source) });
  }
  yield* lastResorts;
}

function fromAuths(entry: unknown, source: string): Credential | undefined {
  if (!isObject(entry)) return undefined;
  const auth = text(entry.auth);
  const pair = /^([^:]*):(.*)$/s.exec(Buffer.from(auth ?? '', 'base64').toString());
  if (auth && !pair) {
    throw failure('credentials-unreadable', `an "auth" value in ${source} is not "user:password" encoded in base64`, {
      hint: 'Run "docker login" again.',
    });
  }
  const password = text(pair?.[2] ?? entry.password);
  const identityToken = text(entry.identitytoken);
  const registryToken = text(entry.registrytoken);
  if (!password && !identityToken && !registryToken) return undefined;
  return { source, username: text(pair?.[1] ?? entry.username), password, identityToken, registryToken };
}

async function fromHelper(name: string, key: string, { env, signal }: RunContext): Promise<Credential | undefined> {
  const source = `docker-credential-${name}`;
  const broken = (reason: string): Error =>
    failure('credential-helper-failed', `cannot get the login for ${key} from ${source}: ${reason}`, {
      hint: 'Repair the credential helper, or remove it from "credsStore" and "credHelpers" in Docker\'s config.json.',
    });
  const result = await runProgram(source, ['get'], { env, signal, input: key }).catch((error: unknown) => {
    signal.throwIfAborted();
    throw broken(error instanceof Error ? error.message : describeError(error));
  });
  const reply = parseObject(result.stdout);
  if (result.exitCode !== 0) {
    if (/credentials not found/i.test(result.stdout + result.stderr)) return undefined;
    // Helpers explain themselves on stdout, but anything like JSON there may hold the secret.
    const said = result.stderr.trim() || (result.stdout.includes('{') ? '' : result.stdout.trim());
    throw broken(said.replace(/\n.*/s, '').slice(0, 200) || `exit code ${result.exitCode}`);
  }
  if (!reply) throw broken('its answer is not JSON');
  const [username, secret] = [text(reply.Username), text(reply.Secret)];
  if (!secret) return undefined;
  return username === '<token>' ? { source, identityToken: secret } : { source, username, password: secret };
}

function text(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}
