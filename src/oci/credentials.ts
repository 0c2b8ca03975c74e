import { homedir } from 'node:os';
import path from 'node:path';
import { describeError, failure } from '../base/errors.js';
import type { Environment, RunContext } from '../base/events.js';
import { readText } from '../base/files/read.js';
import { runProgram } from '../base/process.js';
import { isObject, parseObject } from './parse-manifest.js';

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;
const HUB_KEY = 'https://index.docker.io/v1/';
const HUB_HOSTS = ['index.docker.io', 'registry-1.docker.io'];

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

export function dockerConfigFolder(env: Environment): string {
  return text(env.DOCKER_CONFIG) ?? path.join(text(env.HOME) ?? homedir(), '.docker');
}

/** The login that Docker would use for the host. Undefined means anonymous. */
export async function findCredential(host: string, context: RunContext): Promise<Credential | undefined> {
  const inline = parseConfig(context.env.DOCKER_AUTH_CONFIG, 'DOCKER_AUTH_CONFIG');
  const fromEnvironment = fromAuths(entryFor(host, inline.auths), 'DOCKER_AUTH_CONFIG');
  if (fromEnvironment) return fromEnvironment;

  const file = path.join(dockerConfigFolder(context.env), 'config.json');
  const config = parseConfig(await readText(file, { maxBytes: MAX_CONFIG_BYTES }), file);
  // An empty entry in credHelpers turns credsStore off for its host.
  const helper = text(entryFor(host, config.credHelpers) ?? config.credsStore);
  return helper ? fromHelper(helper, host, context) : fromAuths(entryFor(host, config.auths), file);
}

function parseConfig(json: string | undefined, source: string): Record<string, unknown> {
  const config = json?.trim() ? parseObject(json) : {};
  if (config) return config;
  throw failure('credentials-unreadable', `${source} is not a JSON object`, { hint: 'Correct it or remove it.' });
}

function serverKey(host: string): string {
  return host === 'docker.io' ? HUB_KEY : host;
}

/** Keys may be URLs, but the host must be exactly this one. */
function entryFor(host: string, entries: unknown): unknown {
  if (!isObject(entries)) return undefined;
  if (Object.hasOwn(entries, serverKey(host))) return entries[serverKey(host)];
  return Object.entries(entries).find(([key]) => {
    const bare = key.toLowerCase().replace(/^https?:\/\/|\/.*/g, '');
    return (HUB_HOSTS.includes(bare) ? 'docker.io' : bare) === host;
  })?.[1];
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

async function fromHelper(name: string, host: string, { env, signal }: RunContext): Promise<Credential | undefined> {
  const source = `docker-credential-${name}`;
  const broken = (reason: string): Error =>
    failure('credential-helper-failed', `cannot get the login for ${host} from ${source}: ${reason}`, {
      hint: 'Repair the credential helper, or remove it from "credsStore" and "credHelpers" in Docker\'s config.json.',
    });
  const result = await runProgram(source, ['get'], { env, signal, input: serverKey(host) }).catch((error: unknown) => {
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
