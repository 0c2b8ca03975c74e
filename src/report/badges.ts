import { archSlug } from '../base/names/platform.js';
import { wentWrong } from '../run/status.js';
import type { BuildReport, Sitrep, SuiteReport } from './sitrep.js';

/** A shields.io endpoint file. shields.io rejects keys that it does not know. */
export interface Badge {
  readonly schemaVersion: 1;
  readonly label: string;
  readonly message: string;
  readonly color: 'brightgreen' | 'yellow' | 'red' | 'lightgrey' | 'bisque';
}

type Face = readonly [message: string, color: Badge['color']];

/** By file name. The names, messages and colours are JAX-Toolbox's. */
export function renderBadges({ ok, date, runUrl, flavors }: Sitrep): Map<string, Badge> {
  const badges = new Map<string, Badge>();
  const add = (stem: string, label: string, [message, color]: Face): void => {
    // The suite `c` of `a-b` and the suite `b-c` of `a` have the same stem.
    let name = `badge-${stem}.json`;
    for (let rival = 2; badges.has(name); rival++) name = `badge-${stem}.${rival}.json`;
    badges.set(name, { schemaVersion: 1, label, message, color });
  };
  const runId = runUrl?.split('/').at(-1);
  add('overall', 'nightly', ok ? ['passing', 'brightgreen'] : ['failing', 'red']);
  add('workflow-metadata', 'workflow metadata', [runId ? `${date}: run #${runId}` : date, 'bisque']);
  for (const { name, builds, suites } of flavors) {
    for (const build of builds)
      add(`${name}-build-${archSlug(build.arch)}`, `${name} ${build.arch} build`, buildFace(build));
    for (const each of suites)
      add(`${name}-${each.suite}-test-${archSlug(each.arch)}`, `${name} ${each.arch} ${each.suite}`, suiteFace(each));
  }
  return badges;
}

function buildFace({ status }: BuildReport): Face {
  if (status === 'skipped') return ['n/a', 'lightgrey'];
  return status === 'passed' ? ['pass', 'brightgreen'] : ['fail', 'red'];
}

function suiteFace(suite: SuiteReport): Face {
  const { passed, failed } = suite.counts;
  const message = `${passed}/${passed + failed} passed`;
  if (suite.status === 'passed') return [message, 'brightgreen'];
  if (suite.status !== 'failed') return ['n/a', wentWrong(suite) ? 'red' : 'lightgrey'];
  // "12/12 passed" would hide a crash, a missing case or a metric out of bounds.
  if (failed === 0) return ['error', 'red'];
  return [message, passed > 0 ? 'yellow' : 'red'];
}
