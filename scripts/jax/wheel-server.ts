import { once } from 'node:events';
import { createReadStream, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';

/** Serves the wheels in `folder` as a package index, on loopback until this process exits. Gives its URL. */
export async function serveWheels(folder: string): Promise<string> {
  const wheels = readdirSync(folder);
  const server = createServer(({ url = '/' }, response) => {
    const name = path.posix.basename(url);
    if (wheels.includes(name)) {
      pipeline(createReadStream(path.join(folder, name)), response, () => response.end());
      return;
    }
    const own = wheels.filter((wheel) => wheel.startsWith(`${name.replaceAll('-', '_')}-`));
    response.writeHead(own.length > 0 ? 200 : 404, { 'content-type': 'text/html' });
    response.end(`<!DOCTYPE html>${own.map((wheel) => `<a href="${wheel}">${wheel}</a>`).join('')}`);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
