import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export interface Cuts {
  /** The line breaks each time that this many more bytes have gone towards the server. */
  everyBytes: number;
  /** Counts for each connection by itself, like a firewall that limits connections. */
  perConnection?: boolean;
}

export interface CutLine {
  readonly host: string;
  /** Towards the server, with headers. */
  readonly counts: { readonly bytes: number; readonly cuts: number };
  stop(): Promise<void>;
}

/** Passes TCP on to a loopback server, and breaks it in the middle of whatever is being sent. */
export async function startCutLine(upstreamHost: string, { everyBytes, perConnection }: Cuts): Promise<CutLine> {
  const counts = { bytes: 0, cuts: 0 };
  const sockets = new Set<Socket>();
  const shared = { left: everyBytes };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(upstreamHost.split(':')[1]), host: '127.0.0.1', noDelay: true });
    const allowance = perConnection ? { left: everyBytes } : shared;
    for (const socket of [client, upstream]) {
      sockets.add(socket.on('error', () => client.destroy()).once('close', () => sockets.delete(socket)));
    }
    client.once('close', () => upstream.unpipe(client).resume().end());
    upstream.on('drain', () => client.resume()).pipe(client);
    client.on('data', (data: Buffer) => {
      if (client.destroyed) return;
      const passed = data.subarray(0, allowance.left);
      counts.bytes += passed.length;
      allowance.left -= passed.length;
      if (!upstream.write(passed)) client.pause();
      if (passed.length === data.length) return;
      counts.cuts++;
      allowance.left = everyBytes;
      client.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    counts,
    async stop() {
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
