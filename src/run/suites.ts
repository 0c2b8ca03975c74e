import { attempt } from '../base/attempt.js';
import type { Digest } from '../base/names/digest.js';
import { count } from '../base/text.js';
import { readVerdicts, type StoredVerdict } from '../catalog/verdicts/store.js';
import { judgeSuiteStatus, type SuiteStatus } from '../catalog/verdicts/suite-status.js';
import type { Flavor } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';
import { readBuiltImage, type RunBuilds } from './builds.js';
import type { Run } from './run.js';
import { wentWrong, type SuiteWork, type Work, type WorkStatus } from './status.js';
import { isExpected } from './suite-conditions.js';

const MOST_REASONS = 20;

/** How one suite stands on one image. */
export interface RunSuite {
  readonly status: Exclude<WorkStatus, 'pending' | 'refused'>;
  readonly reasons: readonly string[];
  /** The ones that decide, one a cell. */
  readonly verdicts: readonly StoredVerdict[];
}

/** `build` is that of the final image, and has a digest if it succeeded. */
export async function readRunSuite(
  run: Run,
  flavor: Flavor,
  suite: Suite,
  build: { readonly status: WorkStatus; readonly digest?: Digest },
): Promise<RunSuite> {
  const { digest } = build;
  if (!digest) return { status: wentWrong(build) ? 'blocked' : 'skipped', reasons: ['no image'], verdicts: [] };
  const read = async (): Promise<RunSuite> => {
    const definition = await run.suiteDefinitions.hash(suite);
    const status = judgeSuiteStatus(suite, definition, await readVerdicts(run.staging, digest), run.lock?.run);
    const verdicts = status.cells.flatMap(({ decisive }) => decisive ?? []);
    // A lock says that the run was meant to be whole.
    const isDue = run.lock !== undefined && (verdicts.length > 0 || isExpected(run, flavor, suite));
    return { ...summarise(status, isDue), verdicts };
  };
  // A verdict that cannot be read may be a failure.
  return attempt(run.context.signal, read, (reason) => ({ status: 'failed', reasons: [reason], verdicts: [] }));
}

/** How the run's builds and required suites went. It goes by records and verdicts, so any machine can tell. */
export async function readRecordedWork(run: Run, builds: RunBuilds): Promise<Work[]> {
  const flavors = [...run.project.flavors.values()];
  const suites = flavors.flatMap((flavor) =>
    flavor.tests
      .filter(({ required }) => required)
      .flatMap((suite) => suite.arch.map((arch) => ({ flavor, suite, arch }))),
  );
  const tested = await Promise.all(
    suites.map(async ({ flavor, suite, arch }): Promise<SuiteWork> => {
      const { status: built, record } = builds.find(flavor, 'final', arch);
      const image = built === 'passed' ? record : undefined;
      const digest = image && (image.manifestDigest ?? (await readBuiltImage(run, image)).manifest.descriptor.digest);
      const { status, reasons } = await readRunSuite(run, flavor, suite, { status: built, digest });
      const { name, experimental } = flavor;
      const reason = reasons.join('; ');
      return { kind: 'suite', flavor: name, experimental, suite: suite.name, arch, required: true, status, reason };
    }),
  );
  return [...flavors.flatMap((flavor) => builds.list(flavor)), ...tested];
}

function summarise({ passed, cells, missingCases }: SuiteStatus, isDue: boolean): Omit<RunSuite, 'verdicts'> {
  if (passed) return { status: 'passed', reasons: [] };
  const faults = [
    ...cells.flatMap(({ cell, decisive }) =>
      (decisive?.verdict.reasons ?? []).map((reason) => (cell.name ? `${cell.name}: ${reason}` : reason)),
    ),
    ...missingCases.map((name) => `missing case: ${name}`),
  ];
  if (missingCases.length > 0 || cells.some(({ status }) => status === 'failed'))
    return { status: 'failed', reasons: faults.slice(0, MOST_REASONS) };
  const open = cells.filter(({ decisive }) => !decisive);
  const which = open.length < cells.length ? `${open.length} of ${count(cells.length, 'cell')} ` : '';
  const has = (wanted: string): boolean => open.some(({ status }) => status === wanted);
  const since = has('outdated') ? ' since the suite changed' : has('expired') ? ' within its maxAge' : '';
  return { status: isDue ? 'cancelled' : 'skipped', reasons: [`${which}not run${since}`] };
}
