import pLimit from 'p-limit';
import { allFinished, unique } from '../base/collections.js';
import { describeError, ImgbuildError } from '../base/errors.js';
import { buildFamily } from '../build/build.js';
import type { ImageResult } from '../build/options.js';
import { findFlavor, selectFlavors } from '../config/project/graph.js';
import type { Lock } from '../run/lock.js';
import type { Run } from '../run/run.js';
import { readBaselineFiles } from '../verify/baseline.js';
import type { VerifyOptions, VerifyResult } from '../verify/options.js';
import { verifyFlavor } from '../verify/verify.js';
import type { RunOptions, RunResult, StepName } from './options.js';
import { toSelection } from './start.js';

/** Each final image is tested as soon as it is there, by its digest, one at a time. */
export async function buildAndTest(
  run: Run,
  options: RunOptions & { lock: string },
  lock: Lock,
  steps: ReadonlySet<StepName>,
): Promise<Pick<RunResult, 'build' | 'verify'>> {
  const { project } = run;
  const { records, jobs } = options;
  const tested = steps.has('verify')
    ? selectFlavors(project, options.flavors).filter(({ tests }) => tests.length > 0)
    : [];
  // A mistake in a suite must show now, and not after hours of building.
  for (const suite of tested.flatMap(({ tests }) => tests)) {
    await run.suiteDefinitions.hash(suite);
    await readBaselineFiles(suite, project.root);
  }

  const limit = pLimit(1);
  const tests: Promise<VerifyResult>[] = [];
  const test = (subject: VerifyOptions): void => {
    const result = limit(() => verifyOrReport(run, { ...subject, records, lock: options.lock }));
    result.catch(() => undefined);
    tests.push(result);
  };
  const onImage = ({ flavor, stage, arch, ref }: ImageResult<string>): void => {
    if (stage === 'final' && ref && tested.includes(findFlavor(project, flavor)))
      test({ flavor, arch: [arch], image: ref });
  };
  if (!steps.has('build')) {
    const planned = unique(
      lock.wanted.filter((name) => name.includes(' final ')).map((name) => name.replace(/ .*/, '')),
    );
    for (const { name } of tested) if (planned.includes(name)) test({ flavor: name, arch: options.arch });
  }
  const building = steps.has('build')
    ? buildFamily(run, { ...toSelection(options), lock: options.lock, records, jobs, onImage })
    : undefined;
  // Nothing may still be running when a failure is reported.
  await Promise.allSettled([building]);
  await Promise.allSettled(tests);
  const build = await building;
  const verdicts = await allFinished(tests);
  return {
    build,
    verify: steps.has('verify')
      ? { ok: verdicts.every(({ ok }) => ok), results: verdicts.flatMap(({ results }) => results) }
      : undefined,
  };
}

/** An image that cannot be tested must not keep the others from being published, or the run from its report. */
async function verifyOrReport(run: Run, options: VerifyOptions): Promise<VerifyResult> {
  try {
    return await verifyFlavor(run, options);
  } catch (error) {
    run.context.signal.throwIfAborted();
    if (!(error instanceof ImgbuildError)) throw error;
    const { name: flavor, arch: archs, experimental } = findFlavor(run.project, options.flavor);
    const [arch, reason] = [(options.arch?.length ? options.arch : archs).join(','), describeError(error)];
    run.context.emit({ type: 'task-end', task: `${flavor} tests ${arch}`, outcome: 'failed', message: reason });
    return {
      ok: experimental,
      results: [{ flavor, suite: 'tests', cell: '', arch, status: 'error', required: !experimental, reason }],
    };
  }
}
