import type { HostConfig } from './connections.js';
import { printable } from './errors.js';
import { header } from './http.js';
import type { Transport } from './transport.js';

/** Emits each `Warning` header of the registry once, as the distribution specification asks. */
export function withWarnings(next: Transport, { name, context }: HostConfig): Transport {
  const shown = new Set<string>();
  return async (request) => {
    const response = await next(request);
    for (const [, quoted = ''] of header(response, 'warning')?.matchAll(/299 - "((?:[^"\\]|\\.)*)"/g) ?? []) {
      const message = `${name}: ${printable(quoted.replace(/\\(.)/g, '$1'))}`;
      if (!shown.has(message)) context.emit({ type: 'warning', message });
      shown.add(message);
    }
    return response;
  };
}
