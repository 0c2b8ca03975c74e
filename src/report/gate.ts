import { usageError } from '../base/errors.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';
import { isProblem, type FlavorReport, type JobReport, type Status } from './sitrep.js';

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

/** All that fails the gate. A suite that had no image to test is left to its build. */
export function listGateProblems(flavors: readonly FlavorReport[], jobs: readonly JobReport[]): string[] {
  const told = (status: Status): string => (status === 'failed' ? status : `was ${status}`);
  return [
    ...flavors
      .filter(({ experimental }) => !experimental)
      .flatMap(({ name, builds, suites }) => [
        ...builds.filter(isProblem).map(({ arch, status }) => `${name} ${arch} build ${told(status)}`),
        ...suites
          .filter((suite) => suite.required && isProblem(suite) && suite.status !== 'blocked')
          .map(({ suite, arch, status }) => `${name} ${arch} suite ${suite} ${told(status)}`),
      ]),
    ...jobs.filter(isProblem).map(({ name, status }) => `job ${name} ${told(status)}`),
  ];
}
