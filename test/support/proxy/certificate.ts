import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export interface Certificate {
  file: string;
  cert: Buffer;
  key: Buffer;
  remove(): Promise<void>;
}

/** Self-signed, for loopback and for `registry.test`, which is reached only through the forward proxy. */
export async function makeCertificate(): Promise<Certificate> {
  const dir = await mkdtemp(join(tmpdir(), 'imgbuild-proxy-'));
  const [file, keyFile] = [join(dir, 'ca.crt'), join(dir, 'key.pem')];
  await promisify(execFile)('openssl', [
    ...['req', '-x509', '-nodes', '-days', '2', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1'],
    ...['-keyout', keyFile, '-out', file, '-subj', '/CN=proxy'],
    ...['-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:registry.test'],
  ]);
  const remove = () => rm(dir, { recursive: true, force: true });
  return { file, cert: await readFile(file), key: await readFile(keyFile), remove };
}
