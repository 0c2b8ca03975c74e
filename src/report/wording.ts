import { groupBy } from '../base/collections.js';
import { count, formatBytes, formatSeconds } from '../base/text.js';
import { wentWrong } from '../run/status.js';
import type { BuildReport, FailingCase, Sitrep, Status, SuiteReport } from './sitrep.js';

/** Something that went wrong, whether or not it fails the gate. */
export interface ReportFinding {
  readonly title: string;
  readonly status: Status;
  /** Why it gates nothing. */
  readonly excuse?: string;
  readonly reasons: readonly string[];
  readonly failing: readonly FailingCase[];
  /** How many tests failed, which may be more than are listed. */
  readonly failed: number;
}

export function headline({ ok, problems, flavors }: Sitrep): string {
  if (!ok) return `Failing: ${count(problems.length, 'problem')}`;
  return flavors.every(({ status }) => status === 'skipped') ? 'Nothing was built' : 'Passing';
}

export function describeScope({ source, mock }: Sitrep): string {
  return `${source === 'tags' ? 'What the moving tags point at' : 'The recorded builds'}${mock ? ', in a mock run' : ''}`;
}

/** `3 passed, 1 failed`. */
export function countStatuses(items: readonly { readonly status: Status }[]): string {
  return [...groupBy(items, ({ status }) => status)].map(([status, { length }]) => `${length} ${status}`).join(', ');
}

export function buildLabel({ status, origin, stage }: BuildReport): string {
  return `${stage === 'final' ? '' : `${stage} `}${origin ?? status}`;
}

export function buildFacts({ status, size, seconds, reason }: BuildReport): string[] {
  if (status === 'skipped') return [reason ?? ''];
  return [...(size === undefined ? [] : [formatBytes(size)]), ...(seconds ? [formatSeconds(seconds)] : [])];
}

export function suiteLabel({ status, counts: { passed, failed } }: SuiteReport): string {
  if (status === 'passed') return `${passed}/${passed} passed`;
  return status === 'failed' && failed > 0 ? `${failed}/${passed + failed} failed` : status;
}

export function suiteFacts({ status, reasons, seconds, flaky }: SuiteReport): string[] {
  if (status === 'skipped' || status === 'cancelled') return [...reasons];
  return [...(seconds ? [formatSeconds(seconds)] : []), ...(flaky ? ['flaky'] : [])];
}

/** Causes come before their effects, and what gates before what does not. */
export function listFindings({ flavors, jobs, otherProblems }: Sitrep): ReportFinding[] {
  const bare = { reasons: [], failing: [], failed: 0 };
  const findings = flavors.flatMap(({ name, experimental, builds, suites }): ReportFinding[] => {
    const excuse = experimental ? 'experimental' : undefined;
    return [
      ...builds.filter(wentWrong).map(({ arch, stage, status, reason }) => {
        return { ...bare, title: `${name} ${arch}: ${stage} build`, status, excuse, reasons: reason ? [reason] : [] };
      }),
      ...suites
        .filter((suite) => wentWrong(suite) && suite.status !== 'blocked')
        .map(({ suite, arch, status, required, reasons, failing, counts }) => ({
          title: `${name} ${arch}: ${suite}`,
          status,
          reasons,
          failing,
          failed: counts.failed,
          excuse: excuse ?? (required ? undefined : 'not required'),
        })),
    ];
  });
  findings.push(...jobs.filter(wentWrong).map(({ name, status }) => ({ ...bare, title: `job ${name}`, status })));
  findings.push(
    ...otherProblems.map((line) => ({ ...bare, title: 'run', status: 'failed' as const, reasons: [line] })),
  );
  const rank = ({ excuse, status }: ReportFinding): number => (excuse ? 2 : 0) + (status === 'failed' ? 0 : 1);
  return findings.sort((left, right) => rank(left) - rank(right));
}
