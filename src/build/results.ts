import { formatReference } from '../base/names/reference.js';
import { imageSize } from '../oci/image.js';
import { judgeRun, type BuildWork } from '../run/status.js';
import type { FingerprintedBuild, Stored } from './fingerprint-build.js';
import type { Job } from './jobs.js';
import type { ArtifactResult, BuildFailureKind, FamilyResult, ImageResult } from './options.js';

export interface JobOutcome<Status> {
  readonly job: Job;
  readonly status: Status;
  readonly reason: string;
  readonly failureKind?: BuildFailureKind;
  readonly fingerprinted?: FingerprintedBuild;
  readonly stored?: Stored;
  readonly seconds?: number;
  readonly log?: string;
  readonly loaded?: string;
  readonly unread?: readonly string[];
}

export function formatStoredRef({ store, root }: Stored, baseDir?: string): string {
  return formatReference({ repository: store.repository, digest: root.descriptor.digest }, baseDir);
}

export function toJobResult<Status>(outcome: JobOutcome<Status>): ImageResult<Status> | ArtifactResult<Status> {
  const { job, status, reason, fingerprinted, stored, seconds, log, loaded } = outcome;
  return {
    flavor: job.flavor.name,
    ...(job.stage ? { stage: job.stage } : { artifact: job.artifact ?? '' }),
    arch: job.arch,
    status,
    ref: stored && formatStoredRef(stored),
    reason,
    failureKind: outcome.failureKind,
    fingerprint: fingerprinted?.fingerprint,
    seconds,
    size: stored?.image && imageSize(stored.image),
    log,
    loaded,
    unread: outcome.unread,
    experimental: job.flavor.experimental || undefined,
  };
}

export function familyResult<Status>(date: string, outcomes: readonly JobOutcome<Status>[]): FamilyResult<Status> {
  const results = outcomes.map(toJobResult);
  const images = results.filter((result) => 'stage' in result);
  const artifacts = results.filter((result) => 'artifact' in result);
  return { date, ok: judgeRun(listBuildWork({ images, artifacts })).outcome === 'done', images, artifacts };
}

export function listBuildWork({ images, artifacts }: Pick<FamilyResult<unknown>, 'images' | 'artifacts'>): BuildWork[] {
  return [...images, ...artifacts].map((result) => {
    const { flavor, arch, status, reason, experimental } = result;
    const stage = 'stage' in result ? result.stage : `artifact-${result.artifact}`;
    const fault = status === 'failed' ? 'failed' : status === 'blocked' ? 'blocked' : undefined;
    return { kind: 'build', flavor, stage, arch, experimental, reason, status: fault ?? 'passed' };
  });
}
