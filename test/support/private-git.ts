import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { GIT_ENV, type Repo } from './git.js';

/** Serves a repository over HTTP on loopback, with git's own backend, to those who know one of the passwords. */
export async function startPrivateGit(repo: Repo, passwords: string[]) {
  const accepted = passwords.map((password) => Buffer.from(`bot:${password}`).toString('base64'));
  const server = createServer((request, response) => {
    if (!accepted.includes(request.headers.authorization?.replace(/^basic /i, '') ?? '')) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
      return;
    }
    const [path = '', query = ''] = request.url!.split('?');
    const backend = spawn('git', ['http-backend'], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: {
        ...GIT_ENV,
        PATH: process.env.PATH,
        GIT_PROJECT_ROOT: repo.path,
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: String(request.headers['git-protocol'] ?? ''),
        PATH_INFO: path.replace(/^\/\w+\.git/, '/.git'),
        QUERY_STRING: query,
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      },
    });
    request.pipe(backend.stdin.on('error', () => undefined));
    void buffer(backend.stdout).then((reply) => {
      const end = reply.indexOf('\r\n\r\n');
      const header = (name: string) => new RegExp(`^${name}: (.*)$`, 'm').exec(reply.subarray(0, end).toString())?.[1];
      response.writeHead(parseInt(header('Status') ?? '200'), {
        'content-type': header('Content-Type') ?? 'text/plain',
      });
      response.end(reply.subarray(end + 4));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    /** Every name leads to the one repository. */
    url: (password?: string, name = 'lib') =>
      `http://${password ? `bot:${encodeURIComponent(password)}@` : ''}${host}/${name}.git`,
    [Symbol.dispose]: () => void server.close().closeAllConnections(),
  };
}
