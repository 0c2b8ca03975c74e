import { execFile, spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, copyFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import { onTestFinished, vi } from 'vitest';
import { run, testEnv } from '../support/cli.js';
import { Folder } from '../support/project.js';

const NOBODY = 65534;

export interface OtherRegistry {
  host: string;
  /** Repositories may be created below this path. */
  owner: string;
  login?: { user: string; password: string };
}

export async function startCrane(): Promise<OtherRegistry> {
  const host = await freeAddress();
  await serve('crane', ['registry', 'serve', '--address', host], host, { env: testEnv() });
  return { host, owner: 'acme' };
}

export async function startGitea(): Promise<OtherRegistry> {
  const host = await freeAddress();
  const home = new Folder();
  onTestFinished(() => home.remove());
  home.write({ 'app.ini': giteaSettings(host, home.path) });
  // Gitea refuses to run as root, and another user may not reach the folder that it is installed in.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  const gitea = home.file('gitea');
  copyFileSync(await run('sh', ['-c', 'command -v gitea']), gitea);
  if (user) for (const name of ['.', 'app.ini']) chownSync(home.file(name), user.uid, user.gid);
  const options = {
    ...user,
    cwd: home.path,
    env: testEnv({ HOME: home.path, USER: user ? 'nobody' : process.env.USER }),
  };
  const common = ['--config', home.file('app.ini'), '--work-path', home.path];
  const admin = async (line: string) =>
    (await promisify(execFile)(gitea, [...common, ...line.split(' ')], options)).stdout.trim();
  await admin('migrate');
  await admin(
    'admin user create --username acme --email acme@example.com --random-password --must-change-password=false',
  );
  const password = await admin('admin user generate-access-token --username acme --scopes write:package --raw');
  await serve(gitea, [...common, 'web'], host, options);
  return { host, owner: 'acme', login: { user: 'acme', password } };
}

function giteaSettings(host: string, home: string): string {
  return `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${host.split(':')[1]}
ROOT_URL = http://${host}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = ${home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`;
}

async function freeAddress(): Promise<string> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

async function serve(program: string, args: string[], host: string, options: SpawnOptions): Promise<void> {
  const child = spawn(program, args, { ...options, stdio: 'ignore' });
  await once(child, 'spawn');
  const closed = once(child, 'close');
  onTestFinished(async () => void (child.kill('SIGKILL'), await closed));
  await vi.waitFor(() => fetch(`http://${host}/v2/`), { timeout: 90_000, interval: 200 });
}
