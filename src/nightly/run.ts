import path from 'node:path';
import { Checkout } from '../adapters/git/checkout.js';
import { attempt } from '../base/attempt.js';
import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import { withReleasedFlavors } from '../build/released-inputs.js';
import { listBuildWork } from '../build/results.js';
import { refuseFutureDate } from '../catalog/releases/future.js';
import { selectFlavors, withNeededFlavors } from '../config/project/graph.js';
import { checkedRevision, listPublishWork } from '../release/publish/options.js';
import { publishFamily } from '../release/publish/publish.js';
import { parseNeeds } from '../report/gate.js';
import { reportOnRun } from '../report/report.js';
import { unlockBump } from '../run/lock.js';
import { expectWrites, underLock, type Run } from '../run/run.js';
import { describeWork, judgeRun, type Work } from '../run/status.js';
import { land } from '../sources/land.js';
import { listBumpWork, listLandingWork } from '../sources/outcome.js';
import { listSuiteWork } from '../verify/outcome.js';
import { beginRun } from './begin.js';
import { buildAndTest, checkSuites } from './build-and-test.js';
import { advanceChannels } from './channels.js';
import { fileFailure } from './failure-issue.js';
import { STEPS, type RunOptions, type RunResult, type StepName } from './options.js';
import { listPromotionWork, promotePublished } from './promotions.js';
import { asRun } from './start.js';

/** Bump, build, verify, publish, promote, land, report. Once building has begun, no failure keeps a later step from its turn. */
export async function runNightly(given: Run, asked: RunOptions): Promise<RunResult> {
  const steps = parseSteps(asked);
  const options = await withReleasedFlavors(asRun(given, asked), asked);
  // A hotfix gets its tags from `release`. Published as today's release, it would take the moving tags back in time.
  if ((options.fromRelease ?? given.lock?.fromRelease?.name) && !options.allowOverrides) {
    steps.delete('publish');
    steps.delete('promote');
  }
  const { revision, allowPartial, allowOverrides, allowOlder, allowFuture, out, needs } = options;
  if (revision !== 'next') checkedRevision(revision);
  if (steps.has('report')) parseNeeds(needs);
  const opened = asRun(given, options);
  refuseFutureDate(opened, options);
  const { project, context } = opened;
  const lands = options.land === true && steps.has('land') && !opened.mock;
  const checkout = lands ? await Checkout.open(path.dirname(project.manifest.file), context) : undefined;
  const named = selectFlavors(project, options.flavors);
  // The run also publishes the final image of a sibling, and of an ancestor that has no mealkit. Under a given lock, another job tests it.
  const flavors = opened.lock ? named : unique(named.flatMap(withNeededFlavors));
  const tested = steps.has('verify') ? { flavors, arch: options.arch } : undefined;
  if (tested) await checkSuites(opened, named);
  const signer = steps.has('publish') ? await opened.tools.signer(opened.mock) : undefined;
  if (steps.has('publish')) await opened.tools.sbomMaker();
  expectWrites(opened, steps.has('publish') ? named.flatMap(withNeededFlavors) : []);
  const { lock, file, resumed, startBuild } = await beginRun(opened, options, steps.has('build'), signer);
  const run = underLock(opened, lock);
  const { mock } = run;

  const errors: Work[] = [];
  const step = async <T>(name: string, isWanted: boolean, work: () => Promise<T>): Promise<T | undefined> => {
    if (!isWanted) return undefined;
    run.registries.expireTags();
    return attempt<T | undefined>(context.signal, work, (reason) => {
      context.emit({ type: 'task-end', task: name, outcome: 'failed', message: reason });
      errors.push({ kind: 'step', name, status: 'failed', reason });
      return undefined;
    });
  };

  const bump = steps.has('build') || steps.has('report') ? lock.bump?.map(({ result }) => result) : undefined;
  const { build, verify } = await buildAndTest(run, startBuild, tested);
  const made = [...(build ? listBuildWork(build) : []), ...listSuiteWork(project, verify?.results ?? [])];
  const publish = await step('publish', steps.has('publish'), () =>
    publishFamily(run, { revision, allowPartial, allowOverrides, allowOlder, allowFuture }),
  );
  const promote =
    publish &&
    (await step('promote', steps.has('promote'), () => promotePublished(run, publish, { allowOlder, allowFuture })));
  const channels = await step('channels', steps.has('promote') && project.channels.size > 0, () =>
    advanceChannels(run, flavors, tested),
  );
  const landing = checkout && (await step('land', true, () => land(run, checkout, unlockBump(lock), {}, made)));
  const done = [
    ...listBumpWork(bump ?? [], [...project.flavors.values()]),
    ...made,
    ...listPublishWork(publish?.images ?? []),
    ...listPromotionWork([...(promote ?? []), ...(channels ?? [])]),
    ...listLandingWork(landing),
  ];
  const gate = await step('report', steps.has('report'), () => reportOnRun(run, { out, needs }, [...done, ...errors]));

  const judge = (): ReturnType<typeof judgeRun> => judgeRun([...done, ...errors], gate?.work ?? []);
  const filesIssue =
    steps.has('report') && !mock && (options.fileIssue ?? (context.ci.isSchedule && !context.ci.isGitlabCi));
  const issue = await step('issue', filesIssue && judge().outcome !== 'done', () => fileFailure(run, judge().problems));
  const { outcome, problems } = judge();
  return {
    outcome,
    date: lock.date,
    mock,
    lock: file,
    resumed,
    bump,
    build,
    verify,
    publish,
    promote,
    channels,
    land: landing,
    issue,
    troubles: problems.map(describeWork),
    report: gate && { ok: gate.report.ok, folder: gate.report.folder, markdown: gate.report.markdown },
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
