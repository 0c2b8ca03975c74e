import { hashJson } from '../base/canonical-json.js';
import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { shortDigest } from '../base/names/digest.js';
import { openBuildContext, type BuildContext } from '../build/build-context.js';
import { createLock } from '../build/freeze.js';
import type { PlanOptions } from '../build/options.js';
import { makePlan, type Plan } from '../build/plan.js';
import { selectFlavors, withNeededFlavors } from '../config/project/graph.js';
import { lockBump, newRun, unlockBump, type Lock } from '../run/lock.js';
import { openUpstreams } from '../run/pins/upstreams.js';
import { canResume, hashManifest } from '../run/resume.js';
import { underLock, withMock, type Run } from '../run/run.js';
import { StoredLock } from '../run/stored-lock.js';
import { movePins, movesByDefault } from '../sources/move-pins.js';
import type { RunOptions, StartOptions } from './options.js';

/** A run whose date, pins and base images are settled. Nothing of it has been written yet. */
export interface PlannedRun {
  readonly lock: Lock;
  readonly context: BuildContext;
  readonly plan: Plan;
}

/** Only `--publish` makes a run real, and a pull request's never is. */
export function asRun(run: Run, { publish, bump, land, lock, fromRelease }: RunOptions): Run {
  if (bump && fromRelease)
    throw usageError('invalid-option', '--bump would move the pins that --from-release keeps', {
      hint: 'Move one source with --source-overrides.',
    });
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

/** Settles one date and one set of pins, or goes on with those of `earlier`. Moved pins go into the lock only. */
export async function planRun(given: Run, options: StartOptions, earlier?: Lock): Promise<PlannedRun> {
  const { manifest } = given.project;
  const bump = options.bump ? await bumpRemaining(given, options, earlier) : earlier?.bump;
  const { date, rootImage, cudaImage, baseImage, buildArg, sourceOverrides, patches, fromRelease } = options;
  const overrides = { rootImage, cudaImage, baseImage, buildArg, sourceOverrides, patches, fromRelease };
  const context = await (earlier
    ? openBuildContext(underLock(given, { ...earlier, bump, wanted: [] }), toSelection(options))
    : openBuildContext(given, { ...toSelection(options), ...overrides, date, bump }));
  const plan = await makePlan(context);
  const hashes = await Promise.all([hashManifest(manifest), hashManifest(manifest, unlockBump({ bump }))]);
  const manifests = unique([...(earlier?.manifests ?? []), ...hashes]);
  return { context, plan, lock: { ...(await createLock(context)), bump, manifests } };
}

/** An earlier run of some flavors has settled only their sources. */
async function bumpRemaining(run: Run, { flavors = [] }: StartOptions, earlier?: Lock): Promise<Lock['bump']> {
  const { project, context } = run;
  const used = selectFlavors(project, flavors)
    .flatMap(withNeededFlavors)
    .flatMap(({ sources }) => sources);
  const done = earlier?.bump ?? [];
  const sources = (flavors.length > 0 ? unique(used) : [...project.manifest.sources.values()])
    .filter(movesByDefault)
    .filter(({ name }) => !earlier?.pins[name] && !done.some(({ result }) => result.name === name));
  return [...done, ...lockBump(await movePins(project.manifest, sources, openUpstreams(run), context))];
}

/** There is one lock for each date, revision and set of overrides. A day's runs with the revision `next` share one. */
export function openStoredLock(run: Run, options: RunOptions): StoredLock {
  const { rootImage, cudaImage, baseImage, buildArg = [], sourceOverrides, patches, revision = 1 } = options;
  const root = [rootImage, cudaImage].find((image) => image && image !== 'latest');
  const overrides = [root, baseImage, sourceOverrides, patches, ...buildArg.filter(Boolean)];
  if (options.fromRelease) overrides.push(`release ${options.fromRelease}`);
  const key = [...overrides, ...(revision !== 1 ? [revision] : [])].map((value) => String(value ?? ''));
  return new StoredLock(run, run.date, shortDigest(hashJson(key)).slice(0, 8));
}

/** The lock of the earlier run that this one resumes, if there is one. */
export async function findEarlierRun(
  { project, context, date }: Run,
  stored: StoredLock,
  { fresh, bump, fromRelease }: RunOptions,
  builds: boolean,
): Promise<Lock | undefined> {
  // A hotfix has nothing that moves by itself, and its patch may have been edited since.
  const lock = fresh || (fromRelease && builds) ? undefined : await stored.read();
  if (!lock || (bump && !lock.bump)) return undefined;
  const isResumed = await canResume(lock, project.manifest);
  const message = isResumed
    ? `resuming the earlier run of ${date}, with its pins and base images. Give --fresh to resolve them again`
    : `the manifest has changed since the earlier run of ${date}, so this run starts again from the manifest`;
  context.emit({ type: 'notice', message });
  if (!isResumed) return undefined;
  // Its records must count over the earlier attempt's. A run that builds nothing needs those very records.
  return builds ? { ...lock, run: newRun() } : lock;
}
