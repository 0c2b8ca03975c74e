import { usageError } from '../base/errors.js';
import { statIfExists } from '../base/files/read.js';
import type { Arch } from '../base/names/platform.js';
import { formatReference } from '../base/names/reference.js';
import type { FlavorReleases } from '../catalog/releases/flavor-releases.js';
import type { Flavor } from '../config/project/project.js';
import { findImage, imageSize } from '../oci/image.js';
import { readBuiltImage, RunBuilds } from '../run/builds.js';
import type { Run } from '../run/run.js';
import { wentWrong } from '../run/status.js';
import { attempt } from '../base/attempt.js';
import type { BuildReport, ReleaseReport } from './sitrep.js';

/** Undefined when there is neither a record nor a lock. `given` is the folder as the user named it. */
export async function readRecordedBuilds(run: Run, given: string | undefined): Promise<RunBuilds | undefined> {
  // With a lock, this is a run that was cancelled early. Without one, a misspelt name would pass the gate.
  if (given !== undefined && !run.lock && !(await statIfExists(run.recordsFolder)))
    throw usageError('missing-file', `${given} does not exist`, { hint: 'Name a folder of records.' });
  const builds = await RunBuilds.read(run);
  return run.lock || builds.date !== undefined ? builds : undefined;
}

/** The first stage that went wrong, or else the last one that the run asked for. */
export async function recordedBuild(run: Run, builds: RunBuilds, flavor: Flavor, arch: Arch): Promise<BuildReport> {
  const stages = flavor.stages.map((stage) => ({ ...builds.find(flavor, stage, arch), stage }));
  const due = stages.filter(({ isWanted }) => isWanted);
  const shown = due.find(wentWrong) ?? due.at(-1);
  if (!shown) return { arch, stage: 'final', status: 'skipped', reason: 'not asked for' };
  const { stage, status, reason, record } = shown;
  if (!record || status !== 'passed') return { arch, stage, date: record?.date, status, reason };
  const { date, ref } = record;
  const times = due.flatMap((each) => (each.record?.status === 'built' ? (each.record.seconds ?? []) : []));
  const seconds = times.length > 0 ? times.reduce((sum, each) => sum + each) : undefined;
  const origin = record.status === 'built' ? 'built' : 'reused';
  return attempt<BuildReport>(
    run.context.signal,
    async () => {
      const image = record.manifestDigest ? undefined : await readBuiltImage(run, record);
      const digest = image?.manifest.descriptor.digest ?? record.manifestDigest;
      return { arch, stage, status, origin, date, ref, seconds, digest, size: image ? imageSize(image) : record.size };
    },
    (fault) => ({ arch, stage, date, status: 'failed', reason: fault }),
  );
}

/** What the flavor's moving tag points at, or with no such tag, its newest fixed one. */
export function publishedBuilds(
  run: Run,
  releases: FlavorReleases,
  nights: readonly ReleaseReport[],
): Promise<BuildReport[]> {
  const { flavor, stage, store } = releases;
  const read = async (): Promise<BuildReport[]> => {
    const tag = await releases.current();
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
