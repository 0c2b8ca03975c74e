import * as z from 'zod';
import { digestField } from '../../base/files/stored.js';
import type { Digest } from '../../base/names/digest.js';

export const HISTORY_VERSION = 1;
export const HISTORY_TYPE = 'application/vnd.imgbuild.history.v1+json';

const pointSchema = z.object({
  /** In the main final repository. */
  digest: digestField,
  /** Its newest fixed tag at the time. */
  tag: z.string().optional(),
  /** In the main mealkit repository. */
  mealkit: digestField.optional(),
});

export const entrySchema = z.object({
  version: z.literal(HISTORY_VERSION),
  flavor: z.string(),
  /** Absent for the verified tags. */
  channel: z.string().optional(),
  /** One more than the highest that its writer saw. With `id`, it orders the entries: clocks decide nothing. */
  sequence: z.number().int(),
  id: z.string().regex(/^[0-9a-f]{8}$/),
  action: z.enum(['promote', 'rollback']),
  from: pointSchema.optional(),
  to: pointSchema,
  /** The digest of `to` in the channel's first repository, if that takes images in another form. */
  storedAs: digestField.optional(),
  /** When `to` first arrived, if this entry brings it back. */
  firstAt: z.string().optional(),
  /** The releases between `to` and `from`, if a rollback goes back further than one step. */
  skipped: z.array(digestField).optional(),
  /** The moving tags go along with the verified ones. */
  moving: z.boolean(),
  allowPartial: z.boolean(),
  /** The guards that `--force` went past. */
  forced: z.array(z.string()),
  reason: z.string().optional(),
  evidence: z.array(
    z.object({ suite: z.string(), cell: z.string(), arch: z.string(), verdict: digestField, passed: z.number() }),
  ),
  at: z.string(),
  by: z.string(),
  runUrl: z.string().optional(),
});

/** A release that the verified tags or a channel's point at, or did. */
export type HistoryPoint = z.output<typeof pointSchema>;

/** A promotion or rollback. It is stored before any tag is written. */
export type Intent = z.output<typeof entrySchema>;

export interface HistoryEntry extends Intent {
  /** Every tag was written. */
  readonly completed: boolean;
}

/** Whether this digest, in the first repository of the entry's channel, is the release that the entry brought. */
export function isStoredAs({ to, storedAs }: Intent, digest: Digest): boolean {
  return digest === storedAs || digest === to.digest;
}
