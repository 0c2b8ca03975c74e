import { unique } from '../base/collections.js';
import { LOCK_VERSION, lockPin, type Lock } from '../run/lock.js';
import { listDueSuites } from '../run/suite-conditions.js';
import type { BuildContext } from './build-context.js';

/** All that the run has resolved so far. A source or image that could not be is left for each runner to fail on. */
export async function createLock(run: BuildContext): Promise<Lock> {
  const resolved = await Promise.allSettled(
    unique(run.jobs.flatMap(({ flavor }) => flavor.sources)).map(run.resolvePin),
  );
  const pins = resolved.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const { date, time, mock, cudaImage, buildArgs, keptRoots, baseImages, lock: earlier } = run;
  return {
    ...earlier,
    version: LOCK_VERSION,
    run: run.id,
    date,
    time,
    mock,
    cudaImage,
    buildArgs,
    keptRoots,
    baseImages,
    fromRelease: run.released && { name: run.released.name, flavors: [...run.released.flavors] },
    pins: {
      ...earlier?.pins,
      ...Object.fromEntries(pins.map(({ pin, overrides }) => [pin.name, lockPin(pin, overrides)])),
    },
    images: { ...earlier?.images, ...Object.fromEntries(run.images.digests) },
    wanted: run.jobs.map(({ name }) => name),
    dueSuites: await listDueSuites(run, unique(run.jobs.map(({ flavor }) => flavor))),
  };
}
