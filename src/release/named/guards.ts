import type { Digest } from '../../base/names/digest.js';
import { toArch } from '../../base/names/platform.js';
import { RecentHistory } from '../../catalog/history/recent-history.js';
import type { NamedRelease } from '../../catalog/named-releases/record.js';
import { VERIFIED } from '../../config/project/channels.js';
import type { Flavor } from '../../config/project/project.js';
import type { Run } from '../../run/run.js';
import { checkEvidence } from '../promote/evidence.js';
import { Parents } from '../promote/parents.js';
import { readReleaseTree } from '../promote/release-tree.js';
import type { Refusal } from '../write/refusal.js';
import type { Candidate } from './candidates.js';
import type { FlavorRefusal } from './options.js';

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

  refusals.push(...(await findRollbacks(run, flavor, digest, hint)));

  const source = sourceTag === undefined ? undefined : run.releases.open(flavor).tags.read(sourceTag);
  const subject = { flavor, images, release: source, wasVerified };
  await parents.warn(subject);
  return [...refusals, ...(await parents.listHolds(subject))];
}

/** What has gone wrong since an interrupted release chose its images. A flavor that has the name already keeps it. */
export async function checkInterrupted(run: Run, { name, flavors }: NamedRelease): Promise<FlavorRefusal[]> {
  const hint = `Choose another name. ${name} stays incomplete.`;
  const parents = new Parents(run);
  const refusals: FlavorRefusal[] = [];
  for (const { flavor: flavorName, digest, tags, sourceTag } of flavors) {
    const flavor = run.project.flavors.get(flavorName);
    if (!flavor) continue;
    const releases = run.releases.open(flavor);
    if ((await releases.store.resolve(tags[0] ?? ''))?.digest === digest) continue;
    const { images } = await readReleaseTree(run, releases, digest);
    const { gaps } = await checkEvidence(run, flavor, images, digest);
    const own = [
      ...gaps.filter(({ code }) => code === 'suite-failed'),
      ...(await findRollbacks(run, flavor, digest, hint)),
      ...(await parents.listHolds({ flavor, images, release: releases.tags.read(sourceTag ?? ''), wasVerified: true })),
    ];
    refusals.push(...own.map((refusal) => ({ flavor: flavorName, ...refusal })));
  }
  return refusals;
}

/** In any stage. As in a channel, a release that a rollback went back past counts too. */
async function findRollbacks(run: Run, flavor: Flavor, digest: Digest, hint: string): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  for (const channel of [VERIFIED, ...run.project.channels.keys()]) {
    const undone = await new RecentHistory(run.staging.own, { flavor: flavor.name, channel }).findRollback(digest);
    if (!undone) continue;
    const message = `${undone.by} rolled this release back${channel === VERIFIED ? '' : ` in ${channel}`} at ${undone.at}`;
    refusals.push({ code: 'rolled-back', message, hint });
  }
  return refusals;
}
