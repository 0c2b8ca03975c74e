import { unique } from '../base/collections.js';
import { readVerdicts } from '../catalog/verdicts/store.js';
import { judgeSuiteStatus } from '../catalog/verdicts/suite-status.js';
import type { SourceUpdate } from '../config/sources/manifest-edit.js';
import { latestRecords, readRecords } from './records/read.js';
import { hasImage } from './records/record.js';
import type { Run } from './run.js';

export interface RunHealth {
  /** The flags that replaced the project's inputs. */
  readonly overrides: readonly string[];
  /** What failed, or never finished. */
  readonly troubles: readonly string[];
}

/** What the records and verdicts say about the run that the pins come from. With a lock, all that it planned must be there. */
export async function checkRun(run: Run, updates: readonly SourceUpdate[]): Promise<RunHealth> {
  const { project, lock } = run;
  const all = await readRecords(run.recordsFolder);
  const records = latestRecords(
    all.filter(({ run }) => !lock || run.id === lock.run.id),
    false,
  );
  const counts = (name: string): boolean => project.flavors.get(name.replace(/ .*/, ''))?.experimental === false;
  const troubles = (lock?.wanted ?? [])
    .filter((name) => counts(name) && !records.has(name))
    .map((name) => `${name} was never built`);
  const overrides: string[] = [];
  for (const [name, record] of records) {
    if (!record.wanted || !counts(name)) continue;
    overrides.push(...record.overrides);
    if (!hasImage(record)) troubles.push(`${name} ${record.status === 'failed' ? 'failed' : `is ${record.status}`}`);
    const other =
      lock && updates.find((update) => (record.pins?.[update.name]?.commit ?? update.commit) !== update.commit);
    if (other) troubles.push(`${name} was built from another commit of ${other.name}`);
    if (record.stage !== 'final' || !record.manifestDigest) continue;
    for (const suite of project.flavors
      .get(record.flavor)
      ?.tests.filter(({ required, arch }) => required && arch.includes(record.arch)) ?? []) {
      const { passed, cells, missingCases } = judgeSuiteStatus(
        suite,
        await run.suiteDefinitions.hash(suite),
        await readVerdicts(run.staging, record.manifestDigest),
      );
      const hasFailed = missingCases.length > 0 || cells.some(({ status }) => status === 'failed');
      if (hasFailed || (!passed && lock && !suite.when))
        troubles.push(`${record.flavor} ${suite.name} ${record.arch} ${hasFailed ? 'failed' : 'was not run'}`);
    }
  }
  return { overrides: unique(overrides), troubles };
}
