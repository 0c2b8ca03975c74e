import { findFlavor } from '../config/project/graph.js';
import type { Project } from '../config/project/project.js';
import { judgeRun, type SuiteWork } from '../run/status.js';
import type { CellResult, VerifyResult } from './options.js';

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
