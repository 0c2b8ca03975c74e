import { execFile, spawn } from 'node:child_process';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

const run = promisify(execFile);
const START_TIMEOUT_MS = 30_000;

export interface RegistryOptions {
  /** Serve HTTPS, with a self-signed certificate for 127.0.0.1 and localhost. */
  tls?: boolean;
  /** Require basic authentication. */
  htpasswd?: { user: string; password: string };
}

export interface Registry {
  /** `127.0.0.1:<port>` */
  host: string;
  dataDir: string;
  /** For `docker-registry garbage-collect`. */
  configFile: string;
  /** The certificate to trust, with `tls`. */
  caFile?: string;
  /** Stops the registry and removes its files. */
  stop(): Promise<void>;
}

/** Starts a real, empty registry on a free loopback port. `scripts/rig/run.sh --tools` provides the programs. */
export async function startRegistry(options: RegistryOptions = {}): Promise<Registry> {
  const dir = await mkdtemp(join(tmpdir(), 'imgbuild-registry-'));
  const removeFiles = () => rm(dir, { recursive: true, force: true });
  try {
    const dataDir = join(dir, 'data');
    const configFile = join(dir, 'config.yml');
    await mkdir(dataDir);
    const tls = options.tls ? await writeCertificate(dir) : undefined;
    const config = {
      version: '0.1',
      // The chosen port is announced at this level. Nothing is shown unless the start fails.
      log: { level: 'info', accesslog: { disabled: true } },
      storage: { filesystem: { rootdirectory: dataDir }, delete: { enabled: true } },
      // Port 0 lets the kernel choose, so that parallel tests cannot race for one port.
      http: { addr: '127.0.0.1:0', secret: 'test', tls },
      auth: options.htpasswd && { htpasswd: { realm: 'test', path: await writeHtpasswd(dir, options.htpasswd) } },
    };
    await writeFile(configFile, JSON.stringify(config, null, 2));
    const server = await serve(configFile);
    const stop = () => server.stop().then(removeFiles);
    return { host: server.host, dataDir, configFile, ...(tls && { caFile: tls.certificate }), stop };
  } catch (error) {
    await removeFiles();
    throw error;
  }
}

async function serve(configFile: string): Promise<Pick<Registry, 'host' | 'stop'>> {
  // The registry reads every REGISTRY_* variable as an override of its configuration.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('REGISTRY_')));
  const child = spawn('docker-registry', ['serve', configFile], { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const kill = () => void child.kill();
  process.once('exit', kill);
  const closed = new Promise((resolve) => child.once('close', resolve));
  const stop = async () => {
    process.off('exit', kill);
    kill();
    await closed;
  };

  const log: string[] = [];
  const lines = createInterface({ input: child.stderr });
  const timer = setTimeout(kill, START_TIMEOUT_MS);
  try {
    const host = await new Promise<string>((resolve, reject) => {
      lines.on('line', (line) => {
        log.push(line);
        const address = /listening on (127\.0\.0\.1:\d+)/.exec(line)?.[1];
        if (address) resolve(address);
      });
      child.once('error', (cause) =>
        reject(new Error('Cannot run docker-registry. Run the tests under scripts/rig/run.sh --tools.', { cause })),
      );
      void closed.then(() => reject(new Error(`docker-registry did not start:\n${log.join('\n')}`)));
    });
    return { host, stop };
  } catch (error) {
    await stop();
    throw error;
  } finally {
    clearTimeout(timer);
    lines.close();
    // A full pipe would block the registry.
    child.stderr.resume();
  }
}

async function writeCertificate(dir: string): Promise<{ certificate: string; key: string }> {
  const certificate = join(dir, 'ca.crt');
  const key = join(dir, 'tls.pem');
  await run('openssl', [
    ...['req', '-x509', '-nodes', '-days', '2', '-newkey', 'rsa:2048', '-keyout', key, '-out', certificate],
    ...['-subj', '/CN=localhost', '-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'],
  ]);
  return { certificate, key };
}

async function writeHtpasswd(dir: string, login: { user: string; password: string }): Promise<string> {
  const file = join(dir, 'htpasswd');
  // The registry takes only bcrypt (-B) and checks it on every request, hence the lowest cost.
  await run('htpasswd', ['-cbB', '-C', '4', file, login.user, login.password]);
  return file;
}
