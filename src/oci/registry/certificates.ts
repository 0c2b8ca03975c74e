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
  const files = (await Promise.all(certificateFolders(env).map((root) => filesIn(path.join(root, host))))).flat();
  const authorities = [...(caFile ? [caFile] : []), ...files.filter((file) => file.endsWith('.crt'))];
  const clientFile = files.find((file) => file.endsWith('.cert'));

  const tls = await import('node:tls');
  try {
    // Naming any authority replaces Node's own, the extra ones included.
    const extra = env.NODE_EXTRA_CA_CERTS ? await unlessMissing(readFile(env.NODE_EXTRA_CA_CERTS)) : undefined;
    const own = await Promise.all(authorities.map(readAuthority));
    const ca = [...tls.rootCertificates, ...(await systemBundle(env)), ...own, ...(extra ? [extra] : [])];
    const elsewhere = tls.createSecureContext({ ca });
    if (!clientFile) return { registry: elsewhere, elsewhere };
    const [cert, key] = await Promise.all([readFile(clientFile), readFile(clientFile.replace(/cert$/, 'key'))]);
    return { registry: tls.createSecureContext({ ca, cert, key }), elsewhere };
  } catch (cause) {
    throw failure('tls-failed', `cannot load the certificates for ${host}: ${describeError(cause)}`, {
      hint: 'Check the "caFile" setting and the certs.d folder of this host. In that folder, each NAME.cert needs a NAME.key.',
      cause,
    });
  }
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
