/** Why a guard said no. */
export interface Refusal {
  /** Stable, for scripts. */
  readonly code: string;
  readonly message: string;
  /** What lifts it, or mends it. */
  readonly hint: string;
}

/** The flags that lift guards. */
export interface Allowances {
  readonly allowPartial?: boolean;
  readonly overwrite?: boolean;
  readonly allowOlder?: boolean;
  readonly allowFuture?: boolean;
  readonly allowOverrides?: boolean;
}

export function describeRefusal({ message, hint }: Refusal): string {
  return `${message}. ${hint}`;
}

export const ALLOW_PARTIAL = 'Build it, or give --allow-partial.';
