import path from 'node:path';
import { usageError } from '../base/errors.js';
import { statIfExists } from '../base/files/read.js';
import { imageName } from '../base/names/image.js';
import type { Arch } from '../base/names/platform.js';
import { formatReference, parseReference, tagOrDigest } from '../base/names/reference.js';
import { fixedTagsOf, mainMovingTag, type Shelf } from '../catalog/releases.js';
import type { Flavor } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';
import { requireManifest } from '../oci/content.js';
import { findImage, imageSize } from '../oci/image.js';
import type { Lock } from '../run/lock.js';
import { latestRecords, readRecords } from '../run/records/read.js';
import { hasImage, type BuildRecord } from '../run/records/record.js';
import type { Run } from '../run/run.js';
import { attempt } from './attempt.js';
import type { BuildReport, ReleaseReport } from './sitrep.js';

/** The records that a report is about, by `imageName`. */
export interface RecordedRun {
  readonly records: ReadonlyMap<string, BuildRecord>;
  readonly lock?: Lock;
}

/** Undefined when there is neither a record nor a lock. */
export async function readRun(
  { project, cwd, mock }: Run,
  given: string | undefined,
  lock: Lock | undefined,
): Promise<RecordedRun | undefined> {
  const folder = given === undefined ? statePath(project, 'records') : path.resolve(cwd, given);
  // With a lock, this is a run that was cancelled early. Without one, a misspelt name would pass the gate.
  if (given !== undefined && !lock && !(await statIfExists(folder)))
    throw usageError('missing-file', `${given} does not exist`, { hint: 'Name a folder of records.' });
  const own = (await readRecords(folder)).filter(({ run }) => !lock || run.id === lock.run.id);
  const records = latestRecords(own, mock);
  return lock || records.size > 0 ? { records, lock } : undefined;
}

export async function recordedBuild(
  run: Run,
  { records, lock }: RecordedRun,
  flavor: Flavor,
  arch: Arch,
): Promise<BuildReport> {
  const due = flavor.stages.flatMap((stage) => {
    const name = imageName({ flavor: flavor.name, stage, arch });
    const record = records.get(name);
    const isWanted = lock ? lock.wanted.includes(name) : record?.wanted;
    return isWanted || (record && record.status !== 'pending') ? [{ stage, record }] : [];
  });
  const { stage = 'final', record } = due.find((each) => !each.record || !hasImage(each.record)) ?? due.at(-1) ?? {};
  if (due.length === 0) return { arch, stage, status: 'skipped', reason: 'not asked for' };
  if (!record) return { arch, stage, status: 'cancelled', reason: 'no runner recorded it' };
  const { status, reason, date, ref, size } = record;
  if (status === 'pending') {
    const why = lock ? 'it never finished' : 'it never finished, or an ancestor was rebuilt since';
    return { arch, stage, date, status: 'cancelled', reason: why };
  }
  if (status === 'failed' || status === 'blocked') return { arch, stage, date, status, reason };
  const built = due.flatMap((each) => (each.record?.status === 'built' ? (each.record.seconds ?? []) : []));
  const seconds = built.length > 0 ? built.reduce((sum, each) => sum + each) : undefined;
  return attempt<BuildReport>(
    run.context.signal,
    async () => {
      const found = record.manifestDigest ? { digest: record.manifestDigest, size } : await lookUp(run, record);
      return { arch, stage, status: 'passed', origin: status, date, ref, seconds, ...found };
    },
    (fault) => ({ arch, stage, date, status: 'failed', reason: fault }),
  );
}

async function lookUp(
  { project, registries }: Run,
  { ref = '', arch }: BuildRecord,
): Promise<Pick<BuildReport, 'digest' | 'size'>> {
  const reference = parseReference(ref, project.home);
  const store = registries.open(reference.repository);
  const image = await findImage(store, await requireManifest(store, tagOrDigest(reference)), arch);
  if (!image) throw usageError('invalid-file', `its record names no ${arch} image`);
  return { digest: image.manifest.descriptor.digest, size: imageSize(image) };
}

/** What the flavor's moving tag points at, or with no such tag, its newest fixed one. */
export function publishedBuilds(run: Run, shelf: Shelf, nights: readonly ReleaseReport[]): Promise<BuildReport[]> {
  const { flavor, stage, store } = shelf;
  const read = async (): Promise<BuildReport[]> => {
    const tag = mainMovingTag(shelf.released) ?? (await fixedTagsOf(shelf))[0]?.name;
    const root = tag === undefined ? undefined : await store.getManifest(tag);
    const night = nights.findLast(({ digest }) => digest === root?.descriptor.digest);
    const builds = flavor.arch.map(async (arch): Promise<BuildReport> => {
      const image = root && (await findImage(store, root, arch));
      if (!image) return { arch, stage, status: 'skipped', reason: 'not published' };
      return {
        arch,
        stage,
        status: 'passed',
        origin: 'published',
        date: night?.date,
        ref: formatReference({ repository: store.repository, digest: root.descriptor.digest }, run.project.home),
        digest: image.manifest.descriptor.digest,
        size: imageSize(image),
        seconds: night?.images.find((each) => each.arch === arch)?.buildSeconds,
      };
    });
    return Promise.all(builds);
  };
  return attempt(run.context.signal, read, (reason) =>
    flavor.arch.map((arch) => ({ arch, stage, status: 'failed', reason })),
  );
}
