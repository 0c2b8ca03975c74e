import type { Digest } from '../../base/names/digest.js';
import { FACTS_TYPE, isFactsTag } from '../../catalog/facts/store.js';
import { Label, type Labels } from '../../catalog/labels.js';
import { parseStagingTag } from '../../catalog/staged-images.js';
import { dateOfRunTag, LOCK_TYPE } from '../../run/stored-lock.js';
import { subjectKey, subjectKeyOfTag } from '../../catalog/verdicts/store.js';
import { findKnownLabels, isOlderThan, isOwnBuild, isVerdict, labelsUnder } from './ownership.js';
import { mapInTurns, type RepositoryScan } from './repository-scan.js';
import type { Sweep } from './sweep.js';

export interface StagingRules {
  readonly today: string;
  readonly seconds?: number;
  readonly flavors: ReadonlySet<string>;
  /** What the checkout would reuse, and what its records name. */
  readonly current: ReadonlySet<Digest>;
}

/** Builds and their lists of inputs. The last build of each configured image stays, whatever its age. */
export async function expiredBuilds(
  scan: RepositoryScan,
  { today, seconds, flavors, current }: StagingRules,
): Promise<string[]> {
  await scan.readAfresh(listDoubtfulBuilds(scan, today, seconds));
  const lasts = listBuildTags(scan, ({ flavor, fingerprint }) => fingerprint === undefined && flavors.has(flavor));
  const needed = new Set([...current, ...lasts.map(({ digest }) => digest)]);
  // A build and its inputs stay or go together.
  const neededBuilds = new Set(listBuildTags(scan, ({ digest }) => needed.has(digest)).map(({ build }) => build));
  const isOld = (labels: readonly Labels[]): boolean =>
    labels.every((each) => isOlderThan(each[Label.date], seconds, today));
  const candidates = listBuildTags(
    scan,
    ({ build, digest }) => !neededBuilds.has(build) && isOld(findKnownLabels(scan, digest) ?? []),
  );
  const hasExpired = await mapInTurns(candidates, async (tag) => {
    const labels = await labelsUnder(scan, tag.digest);
    return isOwnBuild(labels, tag) && isOld(labels);
  });
  return candidates.filter((_, index) => hasExpired[index]).map(({ name }) => name);
}

/**
 * `--force` rewrites a build's tags. While the remembered build is too young to expire, so are the verdicts and facts of
 * the one that replaced it. Any other build may not be judged from memory.
 */
function listDoubtfulBuilds(scan: RepositoryScan, today: string, seconds: number | undefined): string[] {
  const isDoubtful = ({ [Label.date]: date = '' }: Labels): boolean =>
    date > today || isOlderThan(date, seconds, today);
  const doubtful = listBuildTags(scan, ({ digest }) => scan.manifests.get(digest)?.labels?.some(isDoubtful) ?? false);
  const builds = new Set(doubtful.map(({ build }) => build));
  return listBuildTags(scan, ({ build }) => builds.has(build)).map(({ name }) => name);
}

interface BuildTag {
  readonly name: string;
  readonly digest: Digest;
  readonly flavor: string;
  readonly build: string;
  readonly fingerprint?: string;
}

function listBuildTags(scan: RepositoryScan, isWanted: (tag: BuildTag) => boolean): BuildTag[] {
  const tags: BuildTag[] = [];
  for (const [name, digest] of scan.tags) {
    const parts = parseStagingTag(name);
    const tag = parts && { name, digest, ...parts };
    if (tag && isWanted(tag)) tags.push(tag);
  }
  return tags;
}

/** A verdict stays for as long as its image does, in any repository. All verdicts of an image go at once, since one may end another. */
export function expiredVerdicts(
  scan: RepositoryScan,
  sweeps: readonly Sweep[],
  { today, seconds }: StagingRules,
): string[] {
  const listVerdicts = (isWanted: (key: string, isOld: boolean) => boolean): string[] =>
    scan.listTags((name, manifest) => {
      const key = subjectKeyOfTag(name);
      return key !== undefined && isVerdict(manifest) && isWanted(key, isOlderThan(manifest?.created, seconds, today));
    });
  const going = new Set(listVerdicts((_, isOld) => isOld).map(subjectKeyOfTag));
  for (const name of listVerdicts((key, isOld) => !isOld && going.has(key))) going.delete(subjectKeyOfTag(name));
  for (const { kept } of sweeps) for (const [digest] of kept) going.delete(subjectKey(digest));
  return listVerdicts((key) => going.has(key));
}

/** Facts stay for as long as their image does, in any repository. */
export function expiredFacts(
  scan: RepositoryScan,
  sweeps: readonly Sweep[],
  { today, seconds }: StagingRules,
): string[] {
  const going = new Set(
    scan.listTags(
      (name, manifest) =>
        isFactsTag(name) && manifest?.type === FACTS_TYPE && isOlderThan(manifest.created, seconds, today),
    ),
  );
  for (const { kept } of sweeps) for (const [, { facts = '' }] of kept) going.delete(facts);
  return [...going];
}

/** The locks that let a day's run be repeated. */
export function expiredRuns(scan: RepositoryScan, { today, seconds }: StagingRules): string[] {
  return scan.listTags(
    (name, manifest) => manifest?.type === LOCK_TYPE && isOlderThan(dateOfRunTag(name), seconds, today),
  );
}
