import { groupBy, unique } from '../../base/collections.js';
import { describeError, failure, ImgbuildError, usageError } from '../../base/errors.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { formatRepository } from '../../base/names/reference.js';
import { isLeaseTag } from '../../catalog/leases/lease.js';
import { withPruneLease } from '../../catalog/leases/prune-lease.js';
import { listNamedImages } from '../../catalog/named-releases/record.js';
import { listNamedReleases } from '../../catalog/named-releases/store.js';
import { stateFolder } from '../../config/project/state-folder.js';
import type { Store } from '../../oci/store.js';
import { readRecords } from '../../run/records/read.js';
import { hasRetention, withMock, type Run } from '../../run/run.js';
import { deleters, type Deleter } from './deleters.js';
import { findReplacedSummaries, Memory, MEMORY_TAG, readMemory, usesMemory, writeMemory } from './memory.js';
import { listPromotedDigests } from './promoted-releases.js';
import { expiredReleases, type ReleaseTarget } from './release-retention.js';
import { mapInTurns, RepositoryScan } from './repository-scan.js';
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

interface Plan {
  readonly sweeps: Map<RepositoryScan, Sweep>;
  /** What to remember, for each staging repository that has a memory or is large enough for one. */
  readonly lessons: { staging: Store; scans: RepositoryScan[]; memory: Memory }[];
}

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
  // The first scan needs no lease, so a prune that has nothing to do writes nothing. With a memory there is always that to write.
  if (!options.yes || !(await whileScanning(run, () => usesMemory(run.staging.own)))) {
    const plan = await planSweeps(run, reusable);
    if (!options.yes || ![...plan.sweeps.values()].some(({ hasWork }) => hasWork)) return runSweeps(run, plan, options);
  }

  const mock = withMock(run, true);
  const isMockInUse = (await whileScanning(run, () => listTags(mock.staging.own, mock, () => undefined))).length > 0;
  const stores = unique([run.staging.own, ...(isMockInUse ? [mock.staging.own] : [])]);
  if (run.staging.own.repository.kind === 'layout') await stateFolder(run.project);
  await run.staging.prepare();
  return withPruneLease(stores, run.context, async (confirm) => {
    run.registries.forget();
    return runSweeps(run, await planSweeps(run, reusable), options, confirm);
  });
}

function planSweeps(run: Run, reusable: () => Promise<readonly string[]>): Promise<Plan> {
  return whileScanning(run, async () => {
    const plan: Plan = { sweeps: new Map(), lessons: [] };
    const refs = [...(await reusable()), ...(await readRecords(run.recordsFolder)).flatMap(({ ref }) => ref ?? [])];
    const current = new Set(refs.map((ref) => ref.replace(/.*@/, '')).filter(isDigest));
    for (const mock of run.mock ? [true] : [false, true])
      await scanRepositories(withMock(run, mock), run.date, current, plan);
    return plan;
  });
}

async function whileScanning<T>({ context }: Run, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    context.signal.throwIfAborted();
    if (!(cause instanceof ImgbuildError)) throw cause;
    throw failure('scan-incomplete', `nothing was deleted, because the scan is incomplete: ${describeError(cause)}`, {
      cause,
    });
  }
}

async function runSweeps(
  run: Run,
  { sweeps, lessons }: Plan,
  options: PruneOptions,
  confirmLease?: () => Promise<void>,
): Promise<PruneResult> {
  const { context } = run;
  const repositories: PrunedRepository[] = [];
  const deleterFor = deleters(run);
  for (const [scan, sweep] of sweeps) {
    const repository = formatRepository(scan.store.repository);
    const tags = scan.tags.size - scan.listTags((tag) => isLeaseTag(tag) || tag === MEMORY_TAG).length;
    const result = { repository, tags, removed: [], stuck: [], bytes: 0 };
    try {
      for (const fault of await scan.brokenTags()) context.emit({ type: 'warning', message: `${repository}:${fault}` });
      if (sweep.hasWork) await sweep.run(result, options.yes ? await deleterFor(scan.store) : undefined, confirmLease);
      if (result.tags > 0) repositories.push(result);
    } catch (error) {
      context.signal.throwIfAborted();
      if (!(error instanceof ImgbuildError)) throw error;
      context.emit({ type: 'task-end', task: repository, outcome: 'failed', message: describeError(error) });
      repositories.push({ ...result, error: describeError(error) });
    }
  }
  if (confirmLease) for (const lesson of lessons) await remember(run, lesson, deleterFor);
  const bytes = repositories.reduce((sum, each) => sum + each.bytes, 0);
  return { ok: repositories.every(({ error }) => error === undefined), dryRun: !options.yes, bytes, repositories };
}

/** A memory that cannot be written only makes the next prune slower. */
async function remember(
  { context }: Run,
  { staging, scans, memory }: Plan['lessons'][number],
  deleterFor: (store: Store) => Promise<Deleter>,
): Promise<void> {
  try {
    const replaced = await findReplacedSummaries(staging, scans, memory);
    const former = await writeMemory(staging, scans, memory.intents);
    const isTagged = (scan: RepositoryScan): boolean =>
      scan.listTags((tag) => scan.tags.get(tag) === former && tag !== MEMORY_TAG).length > 0;
    if (former && !scans.some(isTagged)) replaced.unshift(former);
    if (replaced.length === 0) return;
    const deleter = await deleterFor(staging);
    for (const digest of replaced) if (deleter.reserve?.(1) === undefined) await deleter.remove(digest, []);
  } catch (error) {
    context.signal.throwIfAborted();
    if (!(error instanceof ImgbuildError)) throw error;
    context.emit({ type: 'warning', message: `cannot update ${MEMORY_TAG}: ${describeError(error)}` });
  }
}

/** Adds the real repositories, or the mock ones. */
async function scanRepositories(
  run: Run,
  today: string,
  current: ReadonlySet<Digest>,
  { sweeps, lessons }: Plan,
): Promise<void> {
  const { project, mock } = run;
  const { dated, staging: stagingSeconds, mock: mockSeconds = stagingSeconds, keepLast = 1 } = project.retention;
  const { own } = run.staging;
  const names = await listTags(own, run);
  const remembers = names.length > 0 && (await usesMemory(own));
  const memory = remembers ? await readMemory(own) : new Memory();
  const staging = await scanRepository(new RepositoryScan(own, memory.outlines, memory.tags), names, run);
  const scans = [staging];
  if (remembers) lessons.push({ staging: own, scans, memory });
  const promoted = await listPromotedDigests(staging.store, project, memory);
  const promotedTags = new Set<string>();
  const named = (await listNamedReleases(staging.store)).flatMap(listNamedImages);
  const namedTags = new Set(named.flatMap(({ tags }) => tags));
  // An interrupted release has no tags yet.
  const pinned = [...promoted, ...named.map(({ digest }) => digest)];
  for (const [store, targets] of groupByRepository(run)) {
    const scan = await scanRepository(new RepositoryScan(store, memory.outlines), await listTags(store, run), run);
    scans.push(scan);
    await mapInTurns(pinned, (digest) => scan.read(digest));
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
  const expire = async (find: () => string[] | Promise<string[]>): Promise<void> => {
    let tags = await find();
    while (await staging.readAfresh(tags)) tags = await find();
    sweep.expire(tags);
  };
  await expire(async () => [...(await expiredBuilds(staging, rules)), ...expiredRuns(staging, rules)]);
  const all = [...sweeps.values()];
  await expire(() => [...expiredVerdicts(staging, all, rules), ...expiredFacts(staging, all, rules)]);
}

function listTags(store: Store, { mock, context }: Run, emit = context.emit): Promise<readonly string[]> {
  return store.tags.list().catch((error: unknown) => {
    // Some registries say this of a repository that was never made, and nothing real depends on a mock one.
    if (!mock || !(error instanceof ImgbuildError) || error.code !== 'unauthorized') throw error;
    emit({ type: 'warning', message: `skipping ${formatRepository(store.repository)}: ${error.message}` });
    return [];
  });
}

async function scanRepository(
  scan: RepositoryScan,
  names: readonly string[],
  { context }: Run,
): Promise<RepositoryScan> {
  const task = formatRepository(scan.store.repository);
  if (names.length > 0) context.emit({ type: 'task-start', task, message: `reading ${names.length} tags` });
  await scan.start(names);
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
