import { setImmediate } from 'node:timers/promises';
import type { Stage } from '../../base/names/image.js';
import type { Flavor } from '../../config/project/project.js';
import { routeRepository } from '../../run/access.js';
import { forFlavor, type Run } from '../../run/run.js';
import type { ReleaseValues } from './release-values.js';

interface Wanted extends Pick<ReleaseValues, 'readSources' | 'refusals'> {
  readonly flavor: Flavor;
  readonly stage: Stage;
}

/** Starts the first reads of the releases' plans, whose answers the stores remember. The plans report their faults. */
export async function readAhead(run: Run, releases: readonly Wanted[]): Promise<void> {
  const planned = releases.filter(({ refusals }) => refusals.length === 0);
  if (planned.length === 0) return;
  await run.leases.readAhead(run.staging, async () => {
    const targets = planned.flatMap(({ flavor, stage }) =>
      flavor.targets[stage].map(({ repository }) => routeRepository(forFlavor(run, flavor), repository)),
    );
    const reads: Promise<unknown>[] = [
      Promise.allSettled(targets.map((each) => run.registries.open(each).tags.list())),
    ];
    for (const { readSources } of planned) {
      // A request leaves only when the event loop turns, so the first would otherwise wait until all are set up.
      await setImmediate();
      reads.push(Promise.allSettled([readSources()]));
    }
    return reads;
  });
}
