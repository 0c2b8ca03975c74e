import { toArch } from '../../base/names/platform.js';
import { readHistory } from '../../catalog/history/store.js';
import { replay } from '../../catalog/history/timeline.js';
import type { Run } from '../../run/run.js';
import { checkEvidence } from '../promote/evidence.js';
import type { Parents } from '../promote/parents.js';
import type { Refusal } from '../write/refusal.js';
import type { Candidate } from './candidates.js';

/** A name is for good, so no flag lifts any of these. */
export async function checkCandidate(run: Run, parents: Parents, candidate: Candidate): Promise<Refusal[]> {
  const { flavor, final, sourceTag, wasVerified = false } = candidate;
  if (!final) return [...candidate.refusals];
  const { digest, images, staged } = final;
  const refusals = [...candidate.refusals];
  const { gaps } = await checkEvidence(run, flavor, images, digest);
  // `verify --image` cannot find a hotfix, which is in no release repository yet.
  refusals.push(
    ...gaps.map((gap) =>
      staged ? { ...gap, hint: `Run: imgbuild verify ${flavor.name}${run.mock ? ' --mock' : ''}` } : gap,
    ),
  );

  const missing = flavor.arch.filter((arch) => !images.some(({ platform }) => toArch(platform) === arch));
  const hint = 'Choose another release with --from.';
  if (missing.length > 0)
    refusals.push({
      code: 'missing-architecture',
      message: `the release has no image for ${missing.join(', ')}`,
      hint,
    });

  for (const channel of [undefined, ...run.project.channels.keys()]) {
    const undone = replay(await readHistory(run.staging.own, flavor.name, { channel })).rolledBack.get(digest);
    const message = `${undone?.by ?? ''} rolled this release back${channel ? ` in ${channel}` : ''} at ${undone?.at ?? ''}`;
    if (undone) refusals.push({ code: 'rolled-back', message, hint });
  }

  const source = sourceTag === undefined ? undefined : run.releases.open(flavor).tags.read(sourceTag);
  const subject = { flavor, images, release: source, wasVerified };
  await parents.warn(subject);
  return [...refusals, ...(await parents.listHolds(subject))];
}
