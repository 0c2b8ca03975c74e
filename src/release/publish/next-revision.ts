import { ImgbuildError } from '../../base/errors.js';
import type { Access } from '../../run/access.js';
import { planRelease, type ReleasePlan } from '../write/plan.js';
import type { ReleaseWrite } from '../write/target-write.js';
import { checkedRevision, type Revision } from './options.js';

/**
 * `next` is the day's last revision if that has these very images, or lacks them after a killed publish. Otherwise it is
 * the one after. `releasesAt` gives the releases that share a revision, which are one flavor's.
 */
export async function resolveRevision(
  revision: Revision | undefined,
  releasesAt: (revision: number) => Promise<readonly ReleaseWrite[]>,
  access: Access,
): Promise<number | undefined> {
  if (revision !== 'next') return checkedRevision(revision);
  const planAt = async (candidate: number): Promise<ReleasePlan[]> => {
    const releases = (await releasesAt(candidate)).filter(({ refusals }) => !refusals?.length);
    return (await Promise.all(releases.map((release) => planWithoutOverwriting(release, access)))).flat();
  };
  const first = await planAt(1);
  const last = await findLastRevision(first);
  const plans = last === 1 ? first : await planAt(last);
  const isTaken = plans.some(({ refusals }) => refusals.some(({ code }) => code === 'fixed-tag-exists'));
  return checkedRevision(isTaken ? last + 1 : last);
}

async function planWithoutOverwriting(release: ReleaseWrite, access: Access): Promise<ReleasePlan[]> {
  try {
    return [await planRelease({ ...release, allow: { ...release.allow, overwrite: false } }, access)];
  } catch (error) {
    // The publish itself meets the same error, and reports it for this image alone.
    if (error instanceof ImgbuildError) return [];
    throw error;
  }
}

async function findLastRevision(plans: readonly ReleasePlan[]): Promise<number> {
  let last = 1;
  for (const destination of plans.flatMap(({ destinations }) => destinations)) {
    if (destination.status === 'rejected') continue;
    const claims = await destination.value.readClaims?.();
    for (const { name } of destination.value.changes) last = Math.max(last, (claims?.nextRevision(name) ?? 0) - 1);
  }
  return last;
}
