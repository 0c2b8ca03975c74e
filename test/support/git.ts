import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { Folder, type Files } from './project.js';

/** Git as on a machine with no settings of its own. */
export const GIT_ENV = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };

/** A real git repository on the branch `main`. */
export class Repo extends Folder {
  constructor(files?: Files) {
    super();
    this.env = { ...GIT_ENV };
    this.git('init', '--initial-branch=main');
    if (files) this.commit(files);
  }

  git(...args: string[]): string {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
    return execFileSync('git', [...identity, ...args], {
      cwd: this.path,
      env: { ...process.env, ...GIT_ENV },
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  }

  /** Gives the new commit's id. */
  commit(files: Files, subject = `Change ${Object.keys(files).join(', ')}`): string {
    this.write(files);
    this.git('add', '.');
    this.git('commit', '--allow-empty', '-m', subject);
    return this.git('rev-parse', 'HEAD');
  }

  /** Commits on top of `main` under another ref, such as `refs/pull/1/head`, and gives the tip. */
  side(ref: string, ...commits: Files[]): string {
    this.git('checkout', '--detach', 'main');
    for (const files of commits) this.commit(files);
    this.git('update-ref', ref, 'HEAD');
    this.git('checkout', 'main');
    return this.git('rev-parse', ref);
  }

  /** Pushes `main` to a new bare repository called `origin`. */
  withOrigin(): Repo {
    const origin = new Repo();
    origin.git('config', 'core.bare', 'true');
    this.git('remote', 'add', 'origin', origin.file('.git'));
    this.git('push', '--set-upstream', 'origin', 'main');
    return origin;
  }
}

/** Serves repositories over git:// on loopback, where a builder can reach them. */
export async function startGitDaemon(repos: Repo[]): Promise<{ urlOf(repo: Repo): string; stop(): Promise<void> }> {
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const paths = repos.map((repo) => repo.file('.git'));
    const daemon = spawn('git', ['daemon', '--inetd', '--export-all', '--log-destination=none', ...paths], {
      stdio: [socket, socket, 'ignore'],
    });
    daemon.once('spawn', () => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    urlOf: (repo) => `git://127.0.0.1:${(server.address() as AddressInfo).port}${repo.file('.git')}`,
    stop: async () => void server.close(),
  };
}
