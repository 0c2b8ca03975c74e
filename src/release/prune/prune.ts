import { groupBy, unique } from '../../base/collections.js';
import { describeError, failure, ImgbuildError, usageError } from '../../base/errors.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { formatRepository } from '../../base/names/reference.js';
import { factsTag } from '../../catalog/facts/store.js';
import { isLeaseTag } from '../../catalog/leases/lease.js';
import { withPruneLease } from '../../catalog/leases/prune-lease.js';
import { listNamedImages } from '../../catalog/named-releases/record.js';
import { listNamedReleases } from '../../catalog/named-releases/store.js';
import { stateFolder } from '../../config/project/state-folder.js';
import type { Store } from '../../oci/store.js';
import { readRecords } from '../../run/records/read.js';
import { hasRetention, withMock, type Run } from '../../run/run.js';
import { deleters } from './deleters.js';
import { listPromotedDigests } from './promoted-releases.js';
import { expiredReleases, type ReleaseTarget } from './release-retention.js';
import { RepositoryScan } from './repository-scan.js';
import { expiredBuilds, expiredFacts, expiredRuns, expiredVerdicts } from './staging-retention.js';
import { Sweep, type Removal } from './sweep.js';

export interface PruneOptions {
  /** Delete. Without it, this is a dry run. */
  readonly yes?: boolean;
  /** The day that ages are counted from. */
  readonly date?: string;
}

export interface PrunedRepository extends Removal {
  readonly repository: string;
  /** How many tags it had. */
  readonly tags: number;
  readonly error?: string;
}

export interface PruneResult {
  readonly ok: boolean;
  readonly dryRun: boolean;
  readonly bytes: number;
  readonly repositories: readonly PrunedRepository[];
}

type Sweeps = Map<RepositoryScan, Sweep>;

/** `reusable` gives the references that a build of the checkout would reuse. With `mock`, only the mock repositories are pruned. */
export async function pruneRepositories(
  run: Run,
  options: PruneOptions,
  reusable: () => Promise<readonly string[]>,
): Promise<PruneResult> {
  if (!hasRetention(run.project)) {
    throw usageError('no-retention', 'imgbuild.yaml sets no retention', {
      hint: 'Add one, such as "retention: { dated: 90d, staging: 14d, keepLast: 5 }".',
    });
  }
  // The first scan needs no lease, so a prune that has nothing to do writes nothing.
  const sweeps = await planSweeps(run, reusable);
  if (!options.yes || ![...sweeps.values()].some(({ hasWork }) => hasWork)) return runSweeps(run, sweeps, options);

  const inUse = [...sweeps.keys()].filter(({ tags }) => tags.size > 0).map(({ store }) => store);
  const mockStaging = withMock(run, true).staging.own;
  const stores = unique([run.staging.own, ...inUse.filter((store) => store === mockStaging)]);
  if (run.staging.own.repository.kind === 'layout') await stateFolder(run.project);
  await run.staging.prepare();
  return withPruneLease(stores, run.context, async (confirm) => {
    run.registries.forget();
    return runSweeps(run, await planSweeps(run, reusable), options, confirm);
  });
}

async function planSweeps(run: Run, reusable: () => Promise<readonly string[]>): Promise<Sweeps> {
  const { context, date: today } = run;
  const sweeps: Sweeps = new Map();
  try {
    const refs = [...(await reusable()), ...(await readRecords(run.recordsFolder)).flatMap(({ ref }) => ref ?? [])];
    const current = new Set(refs.map((ref) => ref.replace(/.*@/, '')).filter(isDigest));
    for (const mock of run.mock ? [true] : [false, true])
      await scanRepositories(withMock(run, mock), today, current, sweeps);
  } catch (cause) {
    context.signal.throwIfAborted();
    if (!(cause instanceof ImgbuildError)) throw cause;
    throw failure('scan-incomplete', `nothing was deleted, because the scan is incomplete: ${describeError(cause)}`, {
      cause,
    });
  }
  return sweeps;
}

async function runSweeps(
  run: Run,
  sweeps: Sweeps,
  options: PruneOptions,
  confirmLease?: () => Promise<void>,
): Promise<PruneResult> {
  const { context } = run;
  const repositories: PrunedRepository[] = [];
  const deleterFor = deleters(run);
  for (const [scan, sweep] of sweeps) {
    const repository = formatRepository(scan.store.repository);
    for (const fault of scan.brokenTags()) context.emit({ type: 'warning', message: `${repository}:${fault}` });
    const tags = [...scan.tags.keys()].filter((tag) => !isLeaseTag(tag)).length;
    const result = { repository, tags, removed: [], stuck: [], bytes: 0 };
    try {
      if (sweep.hasWork) await sweep.run(result, options.yes ? await deleterFor(scan.store) : undefined, confirmLease);
      if (result.tags > 0) repositories.push(result);
    } catch (error) {
      context.signal.throwIfAborted();
      if (!(error instanceof ImgbuildError)) throw error;
      context.emit({ type: 'task-end', task: repository, outcome: 'failed', message: describeError(error) });
      repositories.push({ ...result, error: describeError(error) });
    }
  }
  const bytes = repositories.reduce((sum, each) => sum + each.bytes, 0);
  return { ok: repositories.every(({ error }) => error === undefined), dryRun: !options.yes, bytes, repositories };
}

/** Adds the real repositories, or the mock ones. */
async function scanRepositories(run: Run, today: string, current: ReadonlySet<Digest>, sweeps: Sweeps): Promise<void> {
  const { project, mock } = run;
  const { dated, staging: stagingSeconds, mock: mockSeconds = stagingSeconds, keepLast = 1 } = project.retention;
  const staging = await scanRepository(run.staging.own, run);
  const promoted = await listPromotedDigests(staging.store, project);
  const promotedTags = new Set<string>();
  const named = (await listNamedReleases(staging.store)).flatMap(listNamedImages);
  const namedTags = new Set(named.flatMap(({ tags }) => tags));
  // An interrupted release has no tags yet.
  const pinned = [...promoted, ...named.map(({ digest }) => digest)];
  for (const [store, targets] of groupByRepository(run)) {
    const scan = await scanRepository(store, run);
    await Promise.all(pinned.map((digest) => scan.read(digest)));
    const rules = {
      today,
      promoted,
      promotedTags,
      ...(mock ? { seconds: mockSeconds, keepLast: 0 } : { seconds: dated, keepLast }),
    };
    const { expired, anchors } = await expiredReleases(scan, targets, rules);
    for (const tag of anchors) promotedTags.add(tag);
    const sweep = new Sweep(scan, pinned);
    // The rules may have changed so that a release's name reads as a date.
    sweep.expire(expired.filter((tag) => !namedTags.has(tag)));
    sweeps.set(scan, sweep);
  }
  await Promise.all([...current].map((digest) => staging.read(digest)));
  const rules = {
    today,
    current,
    seconds: mock ? mockSeconds : stagingSeconds,
    flavors: new Set(project.flavors.keys()),
  };
  const sweep = new Sweep(staging, current);
  sweeps.set(staging, sweep);
  sweep.expire([...(await expiredBuilds(staging, rules)), ...expiredRuns(staging, rules)]);
  sweep.expire(
    expiredVerdicts(
      staging,
      [...sweeps.values()].flatMap(({ kept }) => [...kept]),
      rules,
    ),
  );
  const images = [...sweeps].flatMap(([{ manifests }, { kept }]) =>
    [...kept].flatMap((digest) => manifests.get(digest) ?? []),
  );
  sweep.expire(expiredFacts(staging, new Set(images.map(factsTag)), rules));
}

async function scanRepository(store: Store, { mock, context }: Run): Promise<RepositoryScan> {
  const task = formatRepository(store.repository);
  const scan = new RepositoryScan(store);
  const names = await store.tags.list().catch((error: unknown) => {
    // Some registries say this of a repository that was never made, and nothing real depends on a mock one.
    if (!mock || !(error instanceof ImgbuildError) || error.code !== 'unauthorized') throw error;
    context.emit({ type: 'warning', message: `skipping ${task}: ${error.message}` });
    return [];
  });
  if (names.length > 0) context.emit({ type: 'task-start', task, message: `reading ${names.length} tags` });
  await scan.readTags(names);
  context.emit({ type: 'task-end', task, outcome: 'skipped', message: 'read' });
  return scan;
}

/** Main repositories come before mirrors. */
function groupByRepository(run: Run): Map<Store, ReleaseTarget[]> {
  const places: { rank: number; store: Store; target: ReleaseTarget }[] = [];
  for (const flavor of run.project.flavors.values()) {
    for (const stage of flavor.experimental && !run.mock ? [] : flavor.stages) {
      for (const [rank, { target, tags }] of run.releases.open(flavor, stage).repositories.entries()) {
        const store = run.registries.open(target.repository);
        places.push({ rank, store, target: { flavor: flavor.name, stage, tags } });
      }
    }
  }
  const byStore = groupBy(
    places.sort((left, right) => left.rank - right.rank),
    ({ store }) => store,
  );
  return new Map([...byStore].map(([store, own]) => [store, own.map(({ target }) => target)]));
}
