import { parseArchFlag } from '../base/names/platform.js';
import { findFlavor } from '../config/project/graph.js';
import type { Project } from '../config/project/project.js';
import type { Run } from '../run/run.js';
import { judgeRun, type SuiteWork } from '../run/status.js';
import type { CellResult, VerifyOptions, VerifyResult } from './options.js';

export function toVerifyResult(project: Project, results: readonly CellResult[]): VerifyResult {
  return { ok: judgeRun(listSuiteWork(project, results)).outcome === 'done', results };
}

export function listSuiteWork(project: Project, results: readonly CellResult[]): SuiteWork[] {
  return results.map(({ flavor, suite, arch, cell, required, status, reason }) => {
    const { experimental } = findFlavor(project, flavor);
    const own = status === 'error' ? 'failed' : status;
    return { kind: 'suite', flavor, experimental, suite, arch, cell, required, status: own, reason };
  });
}

/** Says that a flavor could not be tested at all, and gives an error for each suite that was due. */
export function listErrors({ project, context }: Run, options: VerifyOptions, reason: string): CellResult[] {
  const { name: flavor, tests } = findFlavor(project, options.flavor);
  context.emit({ type: 'task-end', task: `${flavor} tests`, outcome: 'failed', message: reason });
  const archs = options.arch?.map(parseArchFlag) ?? [];
  const names = options.suites?.map((name) => name.toLowerCase()) ?? [];
  return tests
    .filter(({ name }) => names.length === 0 || names.includes(name.toLowerCase()))
    .flatMap(({ name: suite, required, arch: own }) =>
      own
        .filter((arch) => archs.length === 0 || archs.includes(arch))
        .map((arch) => ({ flavor, suite, cell: '', arch, status: 'error', required, reason })),
    );
}
