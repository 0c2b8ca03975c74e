import type { RegistryHost } from './host.js';

const MIB = 1024 * 1024;
/** ECR takes no chunk under 5 MB, GHCR none over 4 MiB, and nginx by default no body over 1 MiB. */
const CHUNK_SIZES = [8 * MIB, 4 * MIB, MIB];

/**
 * `stream` is one PATCH and an empty PUT, so that a token which expires on the way costs only that PUT.
 * `whole` is one PUT. A number is the size of each chunk.
 */
export type UploadStyle = 'stream' | 'whole' | number;

/** The ways to send one blob, in the order in which to try them. */
export class UploadStyles {
  readonly #host: RegistryHost;
  readonly #isBuffered: boolean;
  readonly #refused = new Set<UploadStyle>();
  #styles: UploadStyle[];

  constructor(host: RegistryHost, isBuffered: boolean) {
    const { chunkSize } = host.config.settings;
    this.#host = host;
    this.#isBuffered = isBuffered;
    if (chunkSize) this.#styles = [chunkSize];
    else this.#styles = isBuffered ? ['whole', 'stream', MIB / 4] : ['stream', 'whole', ...CHUNK_SIZES];
  }

  /** What the host has refused for another blob comes last. */
  get best(): UploadStyle {
    const isPromising = (style: UploadStyle): boolean => this.#isBuffered || !this.#host.refusedUploadStyles.has(style);
    return this.#styles.find(isPromising) ?? this.#styles[0] ?? 'whole';
  }

  /** False when there is no other style to try. */
  refuse(style: UploadStyle): boolean {
    if (this.#styles.length === 1) return false;
    this.#styles = this.#styles.filter((other) => other !== style);
    this.#refused.add(style);
    return true;
  }

  /** A proxy may pass on only whole requests, and then a cut costs all that the request has sent. */
  preferChunks(): void {
    if (!this.#isBuffered) this.#styles.sort((left, right) => Number(isChunked(right)) - Number(isChunked(left)));
  }

  /** A proxy may enforce its limit on size or time by hanging up. */
  preferSmallerThan(size: number): void {
    const isSmaller = (style: UploadStyle): number => Number(isChunked(style) && style < size);
    this.#styles.sort((left, right) => isSmaller(right) - isSmaller(left));
  }

  /** Once the blob has arrived, the refusals are known to have been about the style. */
  rememberRefusals(): void {
    if (!this.#isBuffered) for (const style of this.#refused) this.#host.refusedUploadStyles.add(style);
  }
}

export function isChunked(style: UploadStyle): style is number {
  return typeof style === 'number';
}
