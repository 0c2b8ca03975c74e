import { toArch } from '../../base/names/platform.js';
import type { Intent } from '../../catalog/history/entry.js';
import { verdictsOn } from '../../catalog/verdicts/subjects.js';
import { judgeSuiteStatus, type CellStatus, type SuiteStatus } from '../../catalog/verdicts/suite-status.js';
import { describeNoSuites } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import type { Suite } from '../../config/project/suite.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';
import type { Refusal } from '../write/refusal.js';

const MOST_CELLS_NAMED = 4;
const LACKS: Partial<Record<CellStatus['status'], string>> = {
  outdated: 'has no verdict since its definition changed',
  expired: 'has no pass within its maxAge',
};

export interface Evidence {
  readonly passes: Intent['evidence'];
  /** What is missing, each with the command that supplies it. */
  readonly gaps: readonly Refusal[];
}

/** Every required suite must have passed wherever it is declared, and some suite on each architecture not under `untested`. */
export async function checkEvidence(
  run: Run,
  flavor: Flavor,
  images: readonly PlatformImage[],
  release: string,
): Promise<Evidence> {
  if (flavor.tests.length === 0) return { passes: [], gaps: [{ code: 'no-suites', ...describeNoSuites(flavor) }] };
  const passes: Intent['evidence'] = [];
  const gaps: Refusal[] = [];
  for (const image of images) {
    const arch = toArch(image.platform);
    const verdicts = await verdictsOn(run.staging, image);
    const command = `imgbuild verify ${flavor.name} --image ${release} --arch ${arch}${run.mock ? ' --mock' : ''}`;
    const suites = flavor.tests.filter((suite) => suite.arch.includes(arch));
    let hasPass = false;
    for (const suite of suites) {
      const standing = judgeSuiteStatus(suite, await run.suiteDefinitions.hash(suite), verdicts, run.lock?.run);
      hasPass ||= standing.passed;
      if (!standing.passed && suite.required) gaps.push(toRefusal(suite, standing, arch, command));
      for (const { cell, decisive } of standing.passed ? standing.cells : []) {
        if (decisive)
          passes.push({
            suite: suite.name,
            cell: cell.name,
            arch,
            verdict: decisive.manifest.descriptor.digest,
            passed: decisive.verdict.counts.passed,
          });
      }
    }
    if (hasPass || suites.some(({ required }) => required) || flavor.untested.includes(arch)) continue;
    const hint = suites[0]
      ? `Run: ${command} --suite ${suites[0].name}`
      : `Give a suite that architecture, or list it under "untested".`;
    gaps.push({ code: 'untested-architecture', message: `no suite has passed on ${arch}`, hint });
  }
  if (passes.length === 0 && gaps.length === 0) {
    gaps.push({
      code: 'untested-architecture',
      message: 'no suite has passed on any architecture',
      hint: `Run: imgbuild verify ${flavor.name} --image ${release}`,
    });
  }
  return { passes, gaps };
}

function toRefusal(suite: Suite, { cells, missingCases }: SuiteStatus, arch: string, command: string): Refusal {
  const hint = `Run: ${command} --suite ${suite.name}`;
  const lacking = cells.filter(({ status }) => status !== 'passed');
  if (lacking.length === 0) {
    return {
      code: 'suite-failed',
      message: `${suite.name} on ${arch} is missing cases: ${missingCases.join(', ')}`,
      hint: `${hint} --force`,
    };
  }
  const more = lacking.length > MOST_CELLS_NAMED ? `; and ${lacking.length - MOST_CELLS_NAMED} more` : '';
  return {
    code: lacking.some(({ status }) => status === 'failed') ? 'suite-failed' : 'suite-missing',
    message: `${suite.name} on ${arch} ${lacking.slice(0, MOST_CELLS_NAMED).map(describeCell).join('; ')}${more}`,
    hint,
  };
}

function describeCell({ cell, status, decisive }: CellStatus): string {
  const state =
    status === 'failed'
      ? `failed (${decisive?.verdict.reasons.join('; ') ?? ''})`
      : (LACKS[status] ?? 'has no verdict');
  return cell.name ? `[${cell.name}] ${state}` : state;
}
