import type { Agent } from 'node:http';
import type { OnReadOpts } from 'node:net';

const FIRST_READ_BYTES = 16 * 1024;
const READ_BYTES = 512 * 1024;

/**
 * Makes each of an agent's sockets read into one large buffer. Left alone, every read allocates its own 64 KiB, which
 * costs a copy a third of its processor time. The HTTP parser copies what it keeps before the next read starts.
 */
export function withLargeReads(agent: Agent): Agent {
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (options, onConnect) => {
    let buffer = Buffer.allocUnsafeSlow(FIRST_READ_BYTES);
    const onread: OnReadOpts = {
      buffer: () => buffer,
      callback: (length) => {
        socket?.emit('data', buffer.subarray(0, length));
        // Most connections never carry a layer, and dozens of large buffers would set off the garbage collector.
        if (length === FIRST_READ_BYTES && buffer.length < READ_BYTES) buffer = Buffer.allocUnsafeSlow(READ_BYTES);
        // The HTTP client pauses the socket itself.
        return true;
      },
    };
    const socket = connect(Object.assign({}, options, { onread }), onConnect);
    return socket;
  };
  return agent;
}
