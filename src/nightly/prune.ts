import { failure } from '../base/errors.js';
import { planFamily } from '../build/build.js';
import { pruneRepositories, type PruneOptions, type PruneResult } from '../release/prune/prune.js';
import type { Run } from '../run/run.js';

/** Prunes, and keeps what a build of this checkout would reuse. */
export function cleanUp(run: Run, options: PruneOptions): Promise<PruneResult> {
  return pruneRepositories(run, options, async () => {
    const { images, artifacts } = await planFamily(run, { all: true, date: options.date });
    const planned = [...images, ...artifacts];
    const fault = planned.find(({ status }) => status === 'failed');
    if (fault) throw failure('plan-failed', `the current fingerprint of ${fault.flavor} is not known: ${fault.reason}`);
    return planned.flatMap(({ ref }) => ref ?? []);
  });
}
