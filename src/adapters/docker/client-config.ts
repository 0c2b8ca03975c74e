import { mkdir, symlink } from 'node:fs/promises';
import path from 'node:path';
import type { Environment } from '../../base/events.js';
import { listFolder, readJson } from '../../base/files/read.js';
import { writeAtomically } from '../../base/files/write.js';
import { dockerConfigFolder, serverKey } from '../../oci/login-files.js';
import { isObject } from '../../oci/parse-manifest.js';
import type { Login } from '../../oci/store.js';

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;

/**
 * The variables that give `docker` further logins without touching the user's own configuration.
 * Its plugins, contexts and builders stay available through symbolic links.
 */
export async function configWithLogins(
  privateFolder: string,
  logins: ReadonlyMap<string, Login>,
  env: Environment,
): Promise<Environment> {
  const original = path.resolve(dockerConfigFolder(env));
  const folder = path.join(privateFolder, 'docker');
  await mkdir(folder, { mode: 0o700 });
  for (const entry of await listFolder(original)) {
    if (entry !== 'config.json') await symlink(path.join(original, entry), path.join(folder, entry));
  }
  const config = await readConfig(env);
  const [auths, credHelpers] = [asObject(config.auths), asObject(config.credHelpers)];
  for (const [host, { username, password, identityToken }] of logins) {
    const auth = Buffer.from(`${username}:${password}`).toString('base64');
    auths[serverKey(host)] = { auth, identitytoken: identityToken };
    // An empty helper turns credsStore off for this host.
    credHelpers[serverKey(host)] = '';
  }
  await writeAtomically(path.join(folder, 'config.json'), JSON.stringify({ ...config, auths, credHelpers }), 0o600);
  return { DOCKER_CONFIG: folder };
}

/** The proxies that buildx adds to the args of every build. */
export async function listClientProxies(env: Environment): Promise<string[]> {
  const byEngine = Object.values(asObject((await readConfig(env)).proxies));
  return byEngine.flatMap((proxies) => Object.values(asObject(proxies))).filter((url) => typeof url === 'string');
}

async function readConfig(env: Environment): Promise<Record<string, unknown>> {
  const file = path.resolve(dockerConfigFolder(env), 'config.json');
  return asObject(await readJson(file, { maxBytes: MAX_CONFIG_BYTES }));
}

function asObject(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}
