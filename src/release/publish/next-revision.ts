import { allFinished } from '../../base/collections.js';
import { ImgbuildError } from '../../base/errors.js';
import type { Access } from '../../run/access.js';
import { planRelease, type ReleasePlan } from '../write/plan.js';
import type { ReleaseWrite } from '../write/target-write.js';
import { checkedRevision, type Revision } from './options.js';

/** The releases under the revision that was asked for. `releasesAt` gives those that share one, which are one flavor's. */
export async function releasesAtRevision<T extends ReleaseWrite>(
  revision: Revision | undefined,
  releasesAt: (revision?: number) => Promise<T[]>,
  access: Access,
): Promise<T[]> {
  if (revision !== 'next') return releasesAt(checkedRevision(revision));
  try {
    return await releasesAt(await findNextRevision(releasesAt, access));
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.kind === 'usage') throw error;
    // A guessed number could be an earlier release's. So these releases fail, and other flavors go on.
    return (await releasesAt()).map((release) => ({ ...release, readSources: () => Promise.reject(error) }));
  }
}

/** The day's last revision if that has these very images, or lacks them after a killed publish. Otherwise the one after. */
async function findNextRevision(
  releasesAt: (revision: number) => Promise<readonly ReleaseWrite[]>,
  access: Access,
): Promise<number | undefined> {
  const planAt = async (candidate: number): Promise<ReleasePlan[]> => {
    const releases = (await releasesAt(candidate)).filter(({ refusals }) => !refusals?.length);
    return allFinished(releases.map((release) => planWithoutOverwriting(release, access)));
  };
  const first = await planAt(1);
  const last = await findLastRevision(first);
  const plans = last === 1 ? first : await planAt(last);
  const isTaken = plans.some(({ refusals }) => refusals.some(({ code }) => code === 'fixed-tag-exists'));
  return checkedRevision(isTaken ? last + 1 : last);
}

async function planWithoutOverwriting(release: ReleaseWrite, access: Access): Promise<ReleasePlan> {
  const plan = await planRelease({ ...release, allow: { ...release.allow, overwrite: false } }, access);
  const [main] = plan.destinations;
  if (main?.status === 'rejected') throw main.reason;
  return plan;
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
