import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import path from 'node:path';
import type { SecureContext } from 'node:tls';
import { describeError, failure } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { listFolder, unlessMissing } from '../../base/files/read.js';
import { dockerConfigFolder } from '../credentials.js';

/** Where Debian and Alpine, Red Hat, SUSE and macOS keep the authorities that Docker trusts and Node does not read. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

export interface Certificates {
  /** With the client certificate, which only the registry itself gets to see. */
  readonly registry: SecureContext;
  readonly elsewhere: SecureContext;
}

/** The system's authorities and the host's own, and its client pair if it has one. */
export async function loadCertificates(
  host: string,
  caFile: string | undefined,
  env: Environment,
): Promise<Certificates> {
  const { authorities, client } = await findCertificateFiles(host, caFile, env);
  const tls = await import('node:tls');
  try {
    const ca = await readAuthorities(authorities, env);
    const elsewhere = tls.createSecureContext({ ca });
    if (!client) return { registry: elsewhere, elsewhere };
    const [cert, key] = await Promise.all([readFile(client.cert), readFile(client.key)]);
    return { registry: tls.createSecureContext({ ca, cert, key }), elsewhere };
  } catch (cause) {
    throw failure('tls-failed', `cannot load the certificates for ${host}: ${describeError(cause)}`, {
      hint: 'Check the "caFile" setting and the certs.d folder of this host. In that folder, each NAME.cert needs a NAME.key.',
      cause,
    });
  }
}

export async function findCertificateFiles(
  host: string,
  caFile: string | undefined,
  env: Environment,
): Promise<{ authorities: string[]; client?: { cert: string; key: string } }> {
  const files = (await Promise.all(certificateFolders(env).map((root) => filesIn(path.join(root, host))))).flat();
  const authorities = [...(caFile ? [caFile] : []), ...files.filter((file) => file.endsWith('.crt'))];
  const cert = files.find((file) => file.endsWith('.cert'));
  return { authorities, client: cert === undefined ? undefined : { cert, key: cert.replace(/cert$/, 'key') } };
}

/** These files and the usual authorities, as PEM. Naming any authority replaces Node's own, the extra ones included. */
export async function readAuthorities(files: readonly string[], env: Environment): Promise<(string | Buffer)[]> {
  const { rootCertificates } = await import('node:tls');
  const extra = env.NODE_EXTRA_CA_CERTS ? await unlessMissing(readFile(env.NODE_EXTRA_CA_CERTS)) : undefined;
  const own = await Promise.all(files.map(readAuthority));
  return [...rootCertificates, ...(await systemBundle(env)), ...own, ...(extra ? [extra] : [])];
}

/** Node silently skips what is not PEM. */
async function readAuthority(file: string): Promise<Buffer> {
  const content = await readFile(file);
  if (content.includes('CERTIFICATE-----')) return content;
  throw new Error(`${file} holds no PEM certificate`);
}

async function systemBundle(env: Environment): Promise<Buffer[]> {
  for (const file of env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : SYSTEM_BUNDLES) {
    const bundle = await readFile(file).catch(() => undefined);
    if (bundle) return [bundle];
  }
  return [];
}

function certificateFolders(env: Environment): string[] {
  const config = env.XDG_CONFIG_HOME ?? path.join(env.HOME ?? homedir(), '.config');
  const personal = [dockerConfigFolder(env), path.join(config, 'docker'), path.join(config, 'containers')];
  return [...personal, '/etc/docker', '/etc/containers'].map((folder) => path.join(folder, 'certs.d'));
}

async function filesIn(folder: string): Promise<string[]> {
  // /etc/docker is often closed to all but root.
  const names = await listFolder(folder).catch(() => []);
  return names.map((name) => path.join(folder, name));
}
