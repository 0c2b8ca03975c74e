import path from 'node:path';
import { Checkout } from '../adapters/git/checkout.js';
import { describeError, ImgbuildError, usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import { checkedRevision } from '../release/publish/options.js';
import { publishFamily } from '../release/publish/publish.js';
import { writeReport } from '../report/report.js';
import { readLock, unlockBump } from '../run/lock.js';
import { underLock, type Run } from '../run/run.js';
import { writeUpdates } from '../sources/bump.js';
import { land } from '../sources/land.js';
import { buildAndTest } from './build-and-test.js';
import { fileFailure } from './failure-issue.js';
import { onDisk } from './on-disk.js';
import { STEPS, type RunOptions, type RunResult, type StepName } from './options.js';
import { promotePublished } from './promotions.js';
import { asRun, startOrResume } from './start.js';
import { troublesIn, type Trouble } from './troubles.js';

/** Bump, build, verify, publish, promote, land, report. Once building has begun, no failure keeps a later step from its turn. */
export async function runNightly(given: Run, options: RunOptions): Promise<RunResult> {
  const steps = parseSteps(options);
  checkedRevision(options.revision);
  const started = asRun(options.onDisk ? onDisk(given) : given, options);
  const { project, context, cwd } = started;
  const lands = options.land === true && steps.has('land') && !started.mock;
  const checkout = lands ? await Checkout.open(path.dirname(project.manifest.file), context) : undefined;
  const file = options.lock === undefined ? await startOrResume(started, options) : path.resolve(cwd, options.lock);
  const lock = await readLock(file);
  const run = underLock(started, lock);
  const { mock } = run;
  const { records, revision, allowPartial, allowOverrides } = options;
  const moves = unlockBump(lock);
  // A landing leaves the checkout alone, so that it can be pulled.
  if (options.bump && options.lock === undefined && !mock && !options.land && project.root === project.home) {
    await writeUpdates(
      project.manifest,
      moves.flatMap(({ update }) => update ?? []),
    );
  }

  const errors: Trouble[] = [];
  const step = async <T>(name: string, isWanted: boolean, work: (own: Run) => Promise<T>): Promise<T | undefined> => {
    try {
      run.registries.expireTags();
      return isWanted ? await work(run) : undefined;
    } catch (error) {
      context.signal.throwIfAborted();
      if (!(error instanceof ImgbuildError)) throw error;
      context.emit({ type: 'task-end', task: name, outcome: 'failed', message: describeError(error) });
      errors.push({ kind: 'failed', line: `${name}: ${describeError(error)}` });
      return undefined;
    }
  };

  const bump = steps.has('build') || steps.has('report') ? lock.bump?.map(({ result }) => result) : undefined;
  const { build, verify } = await buildAndTest(run, { ...options, lock: file }, lock, steps);
  const from = [run.recordsFolder];
  const publish = await step('publish', steps.has('publish'), (own) =>
    publishFamily(own, { lock: file, from, revision, allowPartial, allowOverrides }),
  );
  const promote = publish && (await step('promote', steps.has('promote'), (own) => promotePublished(own, publish)));
  const landing = checkout && (await step('land', true, (own) => land(own, checkout, moves, { lock: file, records })));
  const report = await step('report', steps.has('report'), (own) =>
    writeReport(own, { lock: file, records, out: options.out, needs: options.needs }),
  );

  const results = { bump, build, verify, publish, promote, land: landing };
  const found = [...troublesIn(results), ...errors];
  const gate: Trouble[] =
    report?.ok === false && !found.some(({ kind }) => kind === 'failed')
      ? report.problems.map((line) => ({ kind: 'failed', line }))
      : [];
  const filesIssue =
    steps.has('report') && !mock && (options.fileIssue ?? context.ci.isSchedule) && found.length + gate.length > 0;
  const issue = await step('issue', filesIssue, (own) =>
    fileFailure(
      own,
      lock,
      [...found, ...gate].map(({ line }) => line),
    ),
  );
  const troubles = [...troublesIn(results), ...errors, ...gate];
  return {
    outcome: troubles.some(({ kind }) => kind === 'failed') ? 'failed' : troubles.length > 0 ? 'refused' : 'done',
    date: lock.date,
    mock,
    lock: file,
    ...results,
    issue,
    troubles: troubles.map(({ line }) => line),
    report: report && { ok: report.ok, folder: report.folder, markdown: report.markdown },
  };
}

function parseSteps({ only }: RunOptions): Set<StepName> {
  const steps = new Set(
    (only?.length ? only : STEPS).map((name) => {
      const known = STEPS.find((candidate) => candidate === name.toLowerCase());
      if (known) return known;
      throw usageError('invalid-option', `unknown step "${name}"`, { hint: suggest(name, STEPS) });
    }),
  );
  if (steps.has('promote') && !steps.has('publish')) {
    throw usageError('invalid-option', 'promote takes its digests from publish', {
      hint: 'Name both. Publishing again writes nothing.',
    });
  }
  return steps;
}
