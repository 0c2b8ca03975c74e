import { hashJson } from '../base/canonical-json.js';
import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { shortDigest } from '../base/names/digest.js';
import { runTime } from '../base/time.js';
import { freezeFamily } from '../build/build.js';
import type { FamilyResult, PlanOptions, PlanStatus } from '../build/options.js';
import { lineage, selectFlavors } from '../config/project/graph.js';
import { stateFolder } from '../config/project/state-folder.js';
import { lockBump, newRun, type Lock } from '../run/lock.js';
import { openUpstreams } from '../run/pins/upstreams.js';
import { underLock, withMock, type Run } from '../run/run.js';
import { StoredLock } from '../run/stored-lock.js';
import { movePins, movesByDefault } from '../sources/move-pins.js';
import type { RunOptions, StartOptions } from './options.js';

/** Only `--publish` makes a run real, and a pull request's never is. */
export function asRun(run: Run, { publish, bump, land, lock }: RunOptions): Run {
  if (land && !bump && lock === undefined)
    throw usageError('invalid-option', '--land needs --bump', { hint: 'Without it there are no pins to land.' });
  if (land && run.project.root !== run.project.home) {
    throw usageError('bundled-family', 'the bundled family is never edited', {
      hint: 'Copy it with "imgbuild init --template jax".',
    });
  }
  return withMock(run, run.mock || publish !== true);
}

export function toSelection({ flavors = [], arch }: StartOptions): Pick<PlanOptions, 'flavors' | 'all' | 'arch'> {
  return { flavors, arch, all: flavors.length === 0 };
}

/** Settles one date and one set of pins. The moved pins go into the lock, and the manifest stays as it is. */
export async function freezeRun(
  run: Run,
  options: StartOptions,
  records?: string,
): Promise<{ lock: Lock; plan: FamilyResult<PlanStatus> }> {
  const { project, context } = run;
  const { date, cudaImage, baseImage, sourceOverrides, patches } = options;
  const used = unique(
    selectFlavors(project, options.flavors)
      .flatMap(lineage)
      .flatMap(({ sources }) => sources),
  );
  const sources = (options.flavors?.length ? used : [...project.manifest.sources.values()]).filter(movesByDefault);
  const bump = options.bump
    ? lockBump(await movePins(project.manifest, sources, openUpstreams(run), context))
    : undefined;
  const { lock, plan } = await freezeFamily(
    run,
    { ...toSelection(options), date, cudaImage, baseImage, sourceOverrides, patches, bump },
    records,
  );
  return { lock: { ...lock, bump }, plan };
}

/** Gives the lock's path. A rerun of a date keeps that date's pins and base images. */
export async function startOrResume(run: Run, options: RunOptions): Promise<string> {
  const { project, context } = run;
  const { date } = runTime(project.timezone, options.date);
  const overrides = [
    options.cudaImage?.replace(/^latest$/, ''),
    options.baseImage,
    options.sourceOverrides,
    options.patches,
  ].map((value) => String(value ?? ''));
  const kept = new StoredLock(run, date, shortDigest(hashJson(overrides)).slice(0, 8));
  const found = options.fresh ? undefined : await kept.read();
  const earlier = options.bump && !found?.bump ? undefined : found;
  if (earlier)
    context.emit({
      type: 'notice',
      message: `keeping the pins and base images of the earlier run of ${date}; --fresh would not`,
    });
  // A run of its own, so that its records count over the earlier attempt's.
  const { lock } = await (earlier
    ? freezeFamily(underLock(run, { ...earlier, run: newRun() }), toSelection(options))
    : freezeRun(run, options));
  await stateFolder(project);
  await kept.write(lock);
  return kept.file;
}
