import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { connect, createServer, type AddressInfo } from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { capture } from './programs.js';

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

async function untilListening(port: number): Promise<void> {
  for (let tries = 100; ; tries--) {
    const socket = connect(port, '127.0.0.1');
    try {
      await once(socket, 'connect');
      return;
    } catch (error) {
      if (tries === 0) throw error;
      await sleep(100);
    } finally {
      socket.destroy();
    }
  }
}

/** Serves the repositories in `folder`, later ones too, on loopback until this process exits. Gives their URLs' start. */
export async function serveGit(folder: string): Promise<string> {
  await mkdir(folder, { recursive: true });
  const port = await freePort();
  // Not through `git daemon`, whose child would outlive a kill.
  const program = path.join(await capture('git', ['--exec-path']), 'git-daemon');
  const args = ['--listen=127.0.0.1', `--port=${port}`, '--export-all', `--base-path=${folder}`];
  const daemon = spawn(program, args, { stdio: 'ignore' });
  daemon.unref();
  process.on('exit', () => daemon.kill());
  await untilListening(port);
  return `git://127.0.0.1:${port}`;
}
