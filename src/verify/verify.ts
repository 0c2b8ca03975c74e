import path from 'node:path';
import { allFinished, groupBy, unique } from '../base/collections.js';
import { describeError, ImgbuildError, usageError } from '../base/errors.js';
import { parseArchFlag, type Arch } from '../base/names/platform.js';
import type { StoredVerdict } from '../catalog/verdicts/store.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import { judgeSuiteStatus } from '../catalog/verdicts/suite-status.js';
import { findFlavor } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { stateFolder } from '../config/project/state-folder.js';
import type { Cell, Suite } from '../config/project/suite.js';
import { readActor } from '../run/actor.js';
import { expectWrites, type Run } from '../run/run.js';
import { findReasonToSkip } from '../run/suite-conditions.js';
import { readBaselineFiles } from './baseline.js';
import { formatImageRef } from './executors/executor.js';
import { filesMatching } from './kept-files.js';
import type { CellResult, VerifyOptions, VerifyResult } from './options.js';
import { toVerifyResult } from './outcome.js';
import { SuiteRunner } from './runner.js';
import { selectCells, selectSuites } from './selection.js';
import { findSubjects, type Subject } from './subjects.js';
import { performTestRun, type TestRunSetting } from './test-run.js';

/** The chosen cells of one suite on one architecture. */
interface Batch {
  readonly flavor: Flavor;
  readonly suite: Suite;
  readonly arch: Arch;
  readonly cells: readonly Cell[];
}

type CellOutcome = Omit<CellResult, 'flavor' | 'suite' | 'cell' | 'arch' | 'required'>;
type Shared = Pick<TestRunSetting, 'run' | 'runner' | 'actor' | 'given'> & {
  options: VerifyOptions;
};

/** Calls that share a `runner` share its limits. */
export async function verifyFlavor(
  run: Run,
  options: VerifyOptions,
  runner = new SuiteRunner(run, options.jobs),
): Promise<VerifyResult> {
  const { project, context } = run;
  const flavor = findFlavor(project, options.flavor);
  const chosen = selectBatches(flavor, options);
  const suites = new Map<Suite, Pick<TestRunSetting, 'definition' | 'baseline'> & { skip?: string }>();
  for (const suite of unique(chosen.map((batch) => batch.suite))) {
    const definition = await run.suiteDefinitions.hash(suite);
    suites.set(suite, {
      definition,
      baseline: await readBaselineFiles(suite, project.root),
      skip: options.suites?.length ? undefined : await findReasonToSkip(run, flavor, suite, options),
    });
  }
  expectWrites(run);
  const subjects = await findSubjects(run, flavor, unique(chosen.map(({ arch }) => arch)), options);
  const results = options.results?.length ? await filesMatching(options.results, run.cwd) : undefined;
  const batches = results ? [onlyBatch(chosen, subjects)] : chosen;

  await stateFolder(project, 'logs');
  const actor = await readActor(project.home, context);
  const shared = { run, actor, options, runner, given: results };
  const settled = await allFinished(
    batches.map(async (batch) => {
      const [subject, setting] = [subjects.get(batch.arch), suites.get(batch.suite)];
      const forAll = (outcome: CellOutcome): CellResult[] =>
        batch.cells.map((cell) => report(batch, cell.name, outcome, run));
      if (!setting || !subject || (setting.skip !== undefined && !results))
        return forAll({ status: 'skipped', reason: setting?.skip });
      if (!subject.image) return forAll({ status: subject.isFault ? 'error' : 'skipped', reason: subject.reason });
      return verifyBatch(batch, subject.image, { ...shared, ...setting });
    }),
  );
  return toVerifyResult(project, settled.flat());
}

function selectBatches(flavor: Flavor, options: VerifyOptions): Batch[] {
  const archs = options.arch?.length ? options.arch.map(parseArchFlag) : flavor.arch;
  const suites = selectSuites(flavor, options.suites).map((suite) => ({ suite, cells: selectCells(suite, options) }));
  if (suites.every(({ cells }) => cells.length === 0)) {
    const known = suites
      .flatMap(({ suite }) => suite.cells.map(({ name }) => `${suite.name} ${name}`.trim()))
      .slice(0, 12);
    throw usageError('invalid-option', 'no cell fits --cell and --shard', { hint: `There are: ${known.join('; ')}.` });
  }
  return suites.flatMap(({ suite, cells }) =>
    suite.arch
      .filter((arch) => cells.length > 0 && archs.includes(arch))
      .map((arch) => ({ flavor, suite, arch, cells })),
  );
}

/** Result files do not say what they are results of, so nothing may be left to guess. */
function onlyBatch(batches: readonly Batch[], subjects: ReadonlyMap<Arch, Subject>): Batch {
  const possible = batches.filter(({ arch }) => subjects.get(arch)?.image);
  const [only, ...others] = possible.length > 0 ? possible : batches;
  if (only && others.length === 0 && only.cells.length === 1) return only;
  const varies = (keyOf: (batch: Batch) => unknown): boolean => groupBy(batches, keyOf).size !== 1;
  const flags = [
    varies(({ suite }) => suite) && '--suite',
    varies(({ arch }) => arch) && '--arch',
    batches.some(({ cells }) => cells.length > 1) && '--cell or --shard',
  ];
  throw usageError('invalid-option', '--results is for one suite, architecture and cell', {
    hint: `Say which with ${flags.filter(Boolean).join(' and ')}.`,
  });
}

async function verifyBatch(
  batch: Batch,
  image: NonNullable<Subject['image']>,
  setting: Shared & Pick<TestRunSetting, 'definition' | 'baseline'>,
): Promise<CellResult[]> {
  const { run, options, definition, given, runner } = setting;
  const verdicts = await verdictsOn(run.staging, image);
  const before = new Map(
    judgeSuiteStatus(batch.suite, definition, verdicts, run.lock?.run).cells.map((status) => [status.cell, status]),
  );
  const verifyCell = async (cell: Cell): Promise<CellResult> => {
    const { decisive, failures = [] } = before.get(cell) ?? {};
    const isReusable = !options.force && !given && (decisive?.verdict.status === 'passed' || options.reuseFailures);
    if (decisive && isReusable)
      return report(batch, cell.name, { ...toOutcome(decisive), image: formatImageRef(image), reused: true }, run);
    return runner.schedule(batch.suite, async () => {
      const testRun = { ...batch, cell, image, supersedes: failures, name: taskName(batch, cell.name) };
      run.context.signal.throwIfAborted();
      try {
        if (!given) await runner.prepare(testRun);
        run.context.emit({
          type: 'task-start',
          task: testRun.name,
          message: given ? 'reading results' : 'testing',
        });
        const { stored, error, log, tail } = await performTestRun(testRun, setting);
        if (stored) verdicts.push(stored);
        const outcome = stored ? toOutcome(stored) : ({ status: 'error', reason: error } as const);
        return report(batch, cell.name, { ...outcome, image: formatImageRef(image), log }, run, tail);
      } catch (error) {
        run.context.signal.throwIfAborted();
        if (!(error instanceof ImgbuildError)) throw error;
        return report(
          batch,
          cell.name,
          { status: 'error', reason: describeError(error), image: formatImageRef(image) },
          run,
        );
      }
    });
  };
  const results = await allFinished(batch.cells.map(verifyCell));
  const { missingCases } = judgeSuiteStatus(batch.suite, definition, verdicts, run.lock?.run);
  if (missingCases.length === 0) return results;
  return [
    ...results,
    report(batch, 'all shards', { status: 'failed', reason: `missing cases: ${missingCases.join(', ')}` }, run),
  ];
}

function toOutcome(stored: StoredVerdict): CellOutcome {
  const { status, reasons, counts, seconds, flaky } = stored.verdict;
  return { status, reason: reasons.join('; ') || undefined, counts, seconds, flaky, verdict: formatImageRef(stored) };
}

function taskName({ flavor, suite, arch }: Batch, cell: string): string {
  return `${flavor.name} ${suite.name} ${arch} ${cell}`.trim();
}

function report(
  batch: Batch,
  cell: string,
  outcome: CellOutcome,
  { context }: Run,
  tail: readonly string[] = [],
): CellResult {
  const { status, reason, reused, flaky, log } = outcome;
  const isBad = status === 'failed' || status === 'error';
  context.emit({
    type: 'task-end',
    task: taskName(batch, cell),
    outcome: isBad ? 'failed' : status === 'skipped' || reused ? 'skipped' : 'done',
    message: `${status}${flaky ? ' (flaky)' : ''}${isBad ? `: ${reason ?? ''}` : ''}`,
    details: isBad && log ? [...tail, `log: ${path.relative(process.cwd(), log)}`] : undefined,
  });
  return {
    flavor: batch.flavor.name,
    suite: batch.suite.name,
    cell,
    arch: batch.arch,
    required: batch.suite.required,
    ...outcome,
  };
}
