import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Transform } from 'node:stream';

/** How much of an idle spell a connection may make up for. It covers a timer that fires late. */
const CREDIT_MS = 20;

/** A TCP proxy that limits each connection, in each direction. */
export async function startLimitedLine(
  upstream: string,
  bytesPerSecond: number,
): Promise<{ host: string; stop(): Promise<void> }> {
  const { hostname, port } = new URL(`http://${upstream}`);
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host: hostname, port: Number(port), noDelay: true });
    for (const [from, to] of [
      [client, target],
      [target, client],
    ] as const) {
      sockets.add(from.once('close', () => sockets.delete(from)));
      from.on('error', () => to.destroy());
      from.pipe(limiter(bytesPerSecond)).pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
    },
  };
}

function limiter(bytesPerSecond: number): Transform {
  let freeAt = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const now = performance.now();
      freeAt = Math.max(freeAt, now - CREDIT_MS) + (chunk.length * 1000) / bytesPerSecond;
      if (freeAt <= now) done(null, chunk);
      else setTimeout(done, freeAt - now, null, chunk);
    },
  });
}
