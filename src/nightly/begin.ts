import path from 'node:path';
import { openBuildContext } from '../build/build-context.js';
import { prepareBuild, type StartBuild } from '../build/build.js';
import { refuseExposures } from '../build/exposures.js';
import { makePlan } from '../build/plan.js';
import { unlockBump, type Lock } from '../run/lock.js';
import type { Run } from '../run/run.js';
import type { Signer } from '../run/signer.js';
import { writeUpdates } from '../sources/bump.js';
import type { RunOptions } from './options.js';
import { findEarlierRun, openStoredLock, planRun, toSelection } from './start.js';

export interface BegunRun {
  readonly lock: Lock;
  /** The lock's path. */
  readonly file: string;
  /** It goes on with the pins and base images of an earlier run of its date and revision. */
  readonly resumed: boolean;
  readonly startBuild?: StartBuild;
}

/** Plans the run once, and checks the plan for mistakes. Only then does it write the lock and the moved pins. */
export async function beginRun(run: Run, options: RunOptions, builds: boolean, signer?: Signer): Promise<BegunRun> {
  const { project } = run;
  if (run.lock) {
    if (builds) await signer?.unlock();
    const context = builds ? await openBuildContext(run, toSelection(options)) : undefined;
    if (context) await refuseExposures(context);
    const startBuild = context && (await prepareBuild(context, await makePlan(context), options));
    return { lock: run.lock, file: path.resolve(run.cwd, options.lock ?? ''), resumed: false, startBuild };
  }
  const stored = openStoredLock(run, options);
  const earlier = await findEarlierRun(run, stored, options, builds);
  // A wrong password must show before hours of building. A resumed run may have nothing left to sign.
  if (!earlier) await signer?.unlock();
  const { lock, context, plan } = await planRun(run, options, earlier);
  if (builds) await refuseExposures(context);
  const startBuild = builds ? await prepareBuild(context, plan, options) : undefined;
  await stored.write(lock);
  // A landing leaves the checkout alone, so that it can be pulled.
  if (options.bump && !lock.mock && !options.land && project.root === project.home) {
    const updates = unlockBump(lock).flatMap(({ update }) => update ?? []);
    await writeUpdates(project.manifest, updates);
  }
  return { lock, file: stored.file, resumed: earlier !== undefined, startBuild };
}
