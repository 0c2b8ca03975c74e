import type { ImgbuildEvent } from '../base/events.js';
import { formatBytes } from '../base/text.js';

/** Sums up the blobs on their way. */
export class Transfers {
  readonly #moved = new Map<string, number>();
  #bytes = 0;
  #total = 0;
  #since?: number;

  note({ repository, digest, bytes, total }: Extract<ImgbuildEvent, { type: 'transfer' }>): void {
    const key = `${repository}@${digest}`;
    const before = this.#moved.get(key);
    this.#since ??= performance.now();
    this.#bytes += bytes - (before ?? 0);
    this.#total += before === undefined ? total : 0;
    this.#moved.set(key, bytes);
  }

  /** Empty when nothing is moving. */
  describe(): string {
    if (this.#since === undefined || this.#bytes >= this.#total) return '';
    const rate = this.#bytes / Math.max(0.1, (performance.now() - this.#since) / 1000);
    return `copying ${formatBytes(this.#bytes)} of ${formatBytes(this.#total)}, ${formatBytes(Math.round(rate))}/s`;
  }
}
