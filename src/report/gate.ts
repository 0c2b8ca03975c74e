import { usageError } from '../base/errors.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';
import { describeStatus, describeWork, judgeRun, type Work } from '../run/status.js';
import type { FlavorReport, JobReport, Sitrep, Status } from './sitrep.js';

const JOB_RESULTS = new Map<unknown, Status>([
  ['success', 'passed'],
  ['failure', 'failed'],
  ['cancelled', 'cancelled'],
  ['skipped', 'skipped'],
]);

/** A result that is not understood is an error, since it may be a failure. */
export function parseNeeds(text: string | undefined): JobReport[] {
  if (text === undefined) return [];
  const hint = 'In a workflow, pass ${{ toJSON(needs) }} through an environment variable.';
  const needs = parseObject(Buffer.from(text));
  if (!needs) throw usageError('invalid-option', '--needs is not a JSON object', { hint });
  return Object.entries(needs).map(([name, job]) => {
    const status = JOB_RESULTS.get(isObject(job) ? job.result : undefined);
    if (status) return { name, status };
    throw usageError('invalid-option', `--needs has no known result for the job "${name}"`, { hint });
  });
}

/** `others` is the work that the flavors' images and suites do not show. */
export function judgeGate(
  flavors: readonly FlavorReport[],
  jobs: readonly JobReport[],
  others: readonly Work[] = [],
): Pick<Sitrep, 'ok' | 'problems' | 'otherProblems'> & { readonly work: readonly Work[] } {
  const shown: Work[] = [
    ...flavors.flatMap(({ name: flavor, experimental, builds, suites }) => [
      ...builds.map(({ stage, arch, status, reason }): Work => {
        return { kind: 'build', flavor, experimental, stage, arch, status, reason };
      }),
      ...suites.map(({ suite, arch, required, status, reasons }): Work => {
        const reason = reasons.join('; ');
        return { kind: 'suite', flavor, experimental, suite, arch, required, status, reason };
      }),
    ]),
    ...jobs.map((job): Work => ({ kind: 'job', ...job })),
  ];
  const { outcome, problems } = judgeRun(shown, others);
  const isShown = new Set(shown);
  const otherProblems = problems.filter((work) => !isShown.has(work)).map(describeWork);
  const lines = [...problems.filter((work) => isShown.has(work)).map(summarise), ...otherProblems];
  return { ok: outcome === 'done', problems: lines, otherProblems, work: problems };
}

/** The report gives the reasons elsewhere. */
function summarise(work: Work): string {
  if (work.kind === 'build') return `${work.flavor} ${work.arch} build ${describeStatus(work)}`;
  if (work.kind === 'suite') return `${work.flavor} ${work.arch} suite ${work.suite} ${describeStatus(work)}`;
  return describeWork(work);
}
