import * as z from 'zod';
import { dateField, digestField, parseStored } from '../../base/files/stored.js';
import { STAGES } from '../../base/names/image.js';
import { ARCHITECTURES } from '../../base/names/platform.js';

export const RECORD_VERSION = 1;

/** PowerShell rewrites times with the machine's offset. */
export const instant = z.iso.datetime({ offset: true });
/** Runners that share a lock share a run. */
export const runField = z.object({ id: z.string(), startedAt: instant });

const recordSchema = z
  .object({
    version: z.literal(RECORD_VERSION),
    flavor: z.string().regex(/^[\w.-]+$/),
    stage: z.union([z.enum(STAGES), z.templateLiteral(['artifact-', z.string()])]),
    arch: z.enum(ARCHITECTURES),
    status: z.enum(['pending', 'built', 'reused', 'failed', 'blocked']),
    run: runField,
    /** Higher than that of every record which its writer could see. */
    order: z.number().optional(),
    writtenAt: instant,
    /** The run's, also when the image was reused. */
    date: dateField,
    time: instant.optional(),
    mock: z.boolean(),
    /** False for an image that the run only made stale, by rebuilding an ancestor. */
    wanted: z.boolean(),
    /** The flags that replaced the project's own inputs. */
    overrides: z.array(z.string()),
    /** The named release whose pins and bases it was built from. */
    fromRelease: z.string().optional(),
    /** `repository@digest`. A layout's path is relative to the project. */
    ref: z.string().optional(),
    digest: digestField.optional(),
    /** The platform manifest's, inside the index that BuildKit wraps it in. */
    manifestDigest: digestField.optional(),
    fingerprint: digestField.optional(),
    pins: z.record(z.string(), z.looseObject({ commit: z.string().optional() })).optional(),
    base: z.string().optional(),
    /** Given when a Dockerfile names the base, which it may do differently for each architecture. */
    baseName: z.string().optional(),
    definitions: digestField.optional(),
    /** A hash of each context path that it and its ancestors read, to compare with other architectures'. */
    reads: z.record(z.string(), z.string()).optional(),
    reason: z.string().optional(),
    seconds: z.number().optional(),
    size: z.number().optional(),
  })
  .refine((record) => !hasImage(record) || record.ref !== undefined, { error: 'missing', path: ['ref'] });

/** What one build produced. */
export type BuildRecord = z.output<typeof recordSchema>;

export function hasImage({ status }: { readonly status: string }): boolean {
  return status === 'built' || status === 'reused';
}

export function parseRecord(value: unknown, file: string): BuildRecord {
  return parseStored(recordSchema, RECORD_VERSION, value, {
    file,
    noun: 'record',
    hint: 'Delete it, and run "imgbuild flavor" again.',
  });
}

/** Without an `order`, the run's start is all that there is to go by. */
export function recordOrder({ order, run }: BuildRecord): number {
  return order ?? Date.parse(run.startedAt);
}

/** The one that counts among the records of one image: the latest run's best. */
export function pickRecord(rivals: readonly BuildRecord[]): BuildRecord | undefined {
  const latest = rivals.toSorted(compareOrders).at(-1);
  return rivals
    .filter(({ run }) => run.id === latest?.run.id)
    .sort(compareWithinRun)
    .at(-1);
}

function compareOrders(left: BuildRecord, right: BuildRecord): number {
  return recordOrder(left) - recordOrder(right) || Date.parse(left.writtenAt) - Date.parse(right.writtenAt);
}

function compareWithinRun(left: BuildRecord, right: BuildRecord): number {
  // One runner's "pending" or "blocked" says nothing against another's result.
  const progress = (record: BuildRecord): number =>
    hasImage(record) ? 3 : ['pending', 'blocked', 'failed'].indexOf(record.status);
  return (
    progress(left) - progress(right) ||
    // A child's runner finds its parent reused, and the parent's own record says more.
    (left.digest === right.digest ? Number(left.status === 'built') - Number(right.status === 'built') : 0) ||
    compareOrders(left, right)
  );
}
