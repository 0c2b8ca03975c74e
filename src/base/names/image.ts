import type { Arch } from './platform.js';

export const STAGES = ['mealkit', 'final'] as const;
export type Stage = (typeof STAGES)[number];

/** One flavor, stage and architecture. */
export interface ImageId {
  readonly flavor: string;
  readonly stage: Stage;
  readonly arch: Arch;
}

/** `jax final arm64`: unique, and what users see. */
export function imageName({ flavor, stage, arch }: Record<keyof ImageId, string>): string {
  return `${flavor} ${stage} ${arch}`;
}
