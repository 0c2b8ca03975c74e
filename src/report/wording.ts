import { groupBy, unique } from '../base/collections.js';
import { count, formatBytes, formatSeconds } from '../base/text.js';
import { wentWrong } from '../run/status.js';
import type { BuildReport, FailingCase, FlavorReport, Sitrep, Status, SuiteReport } from './sitrep.js';

const MOST_NAMED = 4;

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
  /** In place of the status, where that is only the look. */
  readonly label?: string;
  readonly output?: string;
  readonly commands?: readonly string[];
}

/** A run can pass, and yet leave releases that are out of date, broken or unreadable. */
export function overallStatus({ ok, flavors }: Sitrep): Status {
  if (!ok) return 'failed';
  if (flavors.some(needsAttention)) return 'cancelled';
  return flavors.every(({ status }) => status === 'skipped') ? 'skipped' : 'passed';
}

function needsAttention(flavor: FlavorReport): boolean {
  const { experimental, releases, parentFailures = [] } = flavor;
  return !experimental && (listStale(flavor).length + parentFailures.length > 0 || releases?.ok === false);
}

export function listStale({ stale = [], releases }: FlavorReport): string[] {
  return unique([...stale, ...(releases?.stale ?? [])]);
}

export function headline({ ok, problems, flavors }: Sitrep): string {
  if (!ok) return `Failing: ${count(problems.length, 'problem')}`;
  const troubled = flavors.filter(needsAttention);
  if (troubled.length > 0) {
    const isOnlyStale = troubled.every((each) => listStale(each).length > 0 && !each.releases?.problems.length);
    return `${isOnlyStale ? 'Out of date' : 'Needs attention'}: ${count(troubled.length, 'flavor')}`;
  }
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
  const findings = flavors.flatMap(({ name, experimental, builds, suites, parentFailures }): ReportFinding[] => {
    const excuse = experimental ? 'experimental' : undefined;
    return [
      ...builds.filter(wentWrong).map(({ arch, stage, status, reason, output }) => {
        const reasons = reason ? [reason] : [];
        return { ...bare, title: `${name} ${arch}: ${stage} build`, status, excuse, reasons, output };
      }),
      ...suites
        .filter((suite) => wentWrong(suite) && suite.status !== 'blocked')
        .map(({ suite, arch, status, required, reasons, failing, counts, output, commands }) => ({
          title: `${name} ${arch}: ${suite}`,
          status,
          reasons,
          ...withoutRepeats(suite, reasons, failing, counts.failed),
          output,
          commands,
          excuse: excuse ?? (required ? undefined : 'not required'),
        })),
      ...(parentFailures
        ? [
            {
              ...bare,
              title: name,
              status: 'blocked' as const,
              label: 'stands on a failed parent',
              excuse,
              reasons: parentFailures,
            },
          ]
        : []),
    ];
  });
  findings.push(...jobs.filter(wentWrong).map(({ name, status }) => ({ ...bare, title: `job ${name}`, status })));
  findings.push(
    ...otherProblems.map((line) => ({ ...bare, title: 'run', status: 'failed' as const, reasons: [line] })),
  );
  findings.push(...listReleaseFindings(flavors));
  const rank = ({ excuse, status }: ReportFinding): number => (excuse ? 2 : 0) + (status === 'failed' ? 0 : 1);
  return findings.sort((left, right) => rank(left) - rank(right));
}

/** A suite that writes no results counts as one case, which only repeats the suite's name and reason. */
function withoutRepeats(
  suite: string,
  reasons: readonly string[],
  failing: readonly FailingCase[],
  failed: number,
): Pick<ReportFinding, 'failing' | 'failed'> {
  const kept = failing.filter(
    ({ cell, name, message = '' }) => name !== suite || !reasons.includes(cell ? `${cell}: ${message}` : message),
  );
  return { failing: kept, failed: failed - (failing.length - kept.length) };
}

/** One finding for each cause, because a base that moves affects the whole family. */
function listReleaseFindings(flavors: readonly FlavorReport[]): ReportFinding[] {
  const kinds = [
    ['failed', 'broken', ({ releases }: FlavorReport) => releases?.problems ?? []],
    ['cancelled', 'out of date', listStale],
    ['cancelled', 'unknown', ({ releases }: FlavorReport) => releases?.unknown ?? []],
  ] as const;
  return kinds.flatMap(([status, label, list]) => {
    const all = flavors.flatMap((flavor) => list(flavor).map((reason) => ({ flavor, reason })));
    return [...groupBy(all, ({ reason }) => reason)].map(([reason, same]) => ({
      title: same.length > MOST_NAMED ? count(same.length, 'flavor') : same.map(({ flavor }) => flavor.name).join(', '),
      status,
      label,
      excuse: same.every(({ flavor }) => flavor.experimental) ? 'experimental' : undefined,
      reasons: [reason],
      failing: [],
      failed: 0,
    }));
  });
}
