import type { RunContext } from '../base/events.js';
import type { Descriptor } from './manifest.js';

const INTERVAL_MS = 100;

/** Takes the bytes moved since the blob's start. */
export type TransferProgress = (bytes: number) => void;

/** Emits `transfer` events: the start, the end, and ten a second in between. */
export function transferProgress(
  { emit }: RunContext,
  repository: string,
  { digest, size }: Descriptor,
): TransferProgress {
  let reportedAt = -Infinity;
  return (bytes) => {
    const now = performance.now();
    if (bytes > 0 && bytes < size && now - reportedAt < INTERVAL_MS) return;
    reportedAt = now;
    emit({ type: 'transfer', repository, digest, bytes, total: size });
  };
}
