import { formatReference } from '../base/names/reference.js';
import { sizeOf } from '../oci/image.js';
import type { Assessment, Stored } from './fingerprint-build.js';
import type { Job } from './jobs.js';
import type { ArtifactResult, FamilyResult, ImageResult } from './options.js';

export interface JobOutcome<Status> {
  readonly job: Job;
  readonly status: Status;
  readonly reason: string;
  readonly assessment?: Assessment;
  readonly stored?: Stored;
  readonly seconds?: number;
  readonly log?: string;
  readonly loaded?: string;
}

export function refOf({ store, root }: Stored, baseDir?: string): string {
  return formatReference({ repository: store.repository, digest: root.descriptor.digest }, baseDir);
}

export function resultOf<Status>(outcome: JobOutcome<Status>): ImageResult<Status> | ArtifactResult<Status> {
  const { job, status, reason, assessment, stored, seconds, log, loaded } = outcome;
  return {
    flavor: job.flavor.name,
    ...(job.stage ? { stage: job.stage } : { artifact: job.artifact ?? '' }),
    ...{ arch: job.arch, status, ref: stored && refOf(stored), reason, fingerprint: assessment?.fingerprint },
    ...{ seconds, size: stored?.image && sizeOf(stored.image), log, loaded },
    experimental: job.flavor.experimental || undefined,
  };
}

export function familyResult<Status>(date: string, outcomes: readonly JobOutcome<Status>[]): FamilyResult<Status> {
  const results = outcomes.map(resultOf);
  return {
    date,
    ok: !outcomes.some(({ job, status }) => (status === 'failed' || status === 'blocked') && !job.flavor.experimental),
    images: results.filter((result) => 'stage' in result),
    artifacts: results.filter((result) => 'artifact' in result),
  };
}
