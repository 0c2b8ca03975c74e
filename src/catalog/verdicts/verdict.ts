import * as z from 'zod';
import { digestField } from '../../base/files/stored.js';

export const VERDICT_VERSION = 1;

const caseSchema = z.object({
  name: z.string(),
  status: z.enum(['passed', 'failed', 'skipped']),
  /** Earlier versions stored an infinite time as null. */
  seconds: z.number().optional().catch(undefined),
  message: z.string().optional(),
});

/** By case, then by metric. Null stands for NaN and infinity. */
const metricsSchema = z.record(
  z.string(),
  z.record(z.string(), z.union([z.number().nullable(), z.array(z.number().nullable())])),
);

export const verdictSchema = z.object({
  version: z.literal(VERDICT_VERSION),
  /** The platform manifest that was tested. */
  subject: digestField,
  /** The same config and layers under Docker's media types, if that is the form that gets released. */
  dockerForm: digestField.optional(),
  flavor: z.string(),
  arch: z.string(),
  suite: z.string(),
  cell: z.string(),
  definition: digestField,
  status: z.enum(['passed', 'failed']),
  /** Why it failed. */
  reasons: z.array(z.string()),
  /** It passed, but not at the first attempt. */
  flaky: z.boolean(),
  attempts: z.number(),
  /** The failures that stood when this run began. A pass ends them. */
  supersedes: z.array(digestField),
  counts: z.object({ total: z.number(), passed: z.number(), failed: z.number(), skipped: z.number() }),
  /** Not all of them, if they are very many. `counts` has them all. */
  cases: z.array(caseSchema),
  metrics: metricsSchema,
  seconds: z.number(),
  mock: z.boolean(),
  /** It decides nothing but whether a pass is within its suite's `maxAge`. */
  at: z.string(),
  by: z.string(),
  runUrl: z.string().optional(),
  /** Keeps two equal results from being one entry. */
  nonce: z.string(),
});

/** One cell's result for one platform manifest's digest. */
export type Verdict = z.output<typeof verdictSchema>;
export type TestCase = z.output<typeof caseSchema>;
export type Metrics = z.output<typeof metricsSchema>;

export function countCases(cases: readonly TestCase[]): Verdict['counts'] {
  const having = (wanted: TestCase['status']): number => cases.filter(({ status }) => status === wanted).length;
  return { total: cases.length, passed: having('passed'), failed: having('failed'), skipped: having('skipped') };
}

export function shortCaseName(name: string): string {
  return name.replace(/^.*::/s, '');
}

/** The expected cases that did not run. A test goes by its full name, or by its last part. */
export function missingCases(expected: readonly string[], cases: readonly TestCase[]): string[] {
  const ran = new Set(cases.flatMap(({ name, status }) => (status === 'skipped' ? [] : [name, shortCaseName(name)])));
  return expected.filter((name) => !ran.has(name));
}
