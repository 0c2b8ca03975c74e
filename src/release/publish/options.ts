import { usageError } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import { describeHeldByFuture } from '../../catalog/releases/future.js';
import { judgeRun, type Work } from '../../run/status.js';
import type { Allowances } from '../write/refusal.js';
import type { ReleaseResult } from '../write/target-write.js';
import type { ReleaseOptions } from '../write/write-releases.js';

/** 2 or more for a further release on one day. `next` takes the next free one, if the images have changed. */
export type Revision = number | 'next';

export interface SharedPublishOptions extends Allowances, ReleaseOptions {
  readonly revision?: Revision;
  /** The run's "today", for images that have no record. */
  readonly date?: string;
}

export interface PublishedImage extends ReleaseResult {
  readonly flavor?: string;
  readonly stage?: Stage;
  readonly experimental?: true;
}

export interface PublishResult {
  /** `failed` outranks `refused`. Experimental flavors count for neither. */
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly dryRun: boolean;
  readonly images: readonly PublishedImage[];
}

export function publishResult(images: readonly PublishedImage[], { dryRun = false }: ReleaseOptions): PublishResult {
  return { outcome: judgeRun(listPublishWork(images)).outcome, dryRun, images };
}

export function listPublishWork(images: readonly PublishedImage[]): Work[] {
  return images.flatMap(({ flavor = '', stage, experimental, status, reason, repository, heldByFuture = [] }) => {
    const own = status === 'failed' || status === 'refused' ? status : 'passed';
    const held = (experimental ? [] : heldByFuture).map((hold): Work => {
      return { kind: 'step', name: 'moving a tag', status: 'refused', reason: describeHeldByFuture(repository, hold) };
    });
    return [{ kind: 'publish', flavor, stage, experimental, status: own, reason }, ...held];
  });
}

export function checkedRevision(revision: Revision | undefined): number | undefined {
  if (revision === 'next') {
    throw usageError('invalid-option', '--revision next depends on the images, so only a publish can work it out', {
      hint: 'Run "imgbuild publish --dry-run --revision next" to see its tags.',
    });
  }
  if (revision === undefined || (Number.isInteger(revision) && revision > 0 && revision < 1000)) return revision;
  throw usageError('invalid-option', '--revision must be a whole number from 1 to 999');
}
