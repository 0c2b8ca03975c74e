import type { Digest } from '../../base/names/digest.js';
import { FACTS_TYPE, isFactsTag } from '../../catalog/facts/store.js';
import { Label, type Labels } from '../../catalog/labels.js';
import { parseStagingTag } from '../../catalog/staged-images.js';
import { dateOfRunTag, LOCK_TYPE } from '../../run/stored-lock.js';
import { subjectKey, subjectKeyOfTag } from '../../catalog/verdicts/store.js';
import { isOlderThan, isOwnBuild, isVerdict, labelsUnder } from './ownership.js';
import { mapInTurns, type RepositoryScan } from './repository-scan.js';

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
  const tags = listBuildTags(scan);
  const lasts = tags.filter(({ flavor, fingerprint }) => fingerprint === undefined && flavors.has(flavor));
  const needed = new Set([...current, ...lasts.map(({ digest }) => digest)]);
  // A build and its inputs stay or go together.
  const neededBuilds = new Set(tags.filter(({ digest }) => needed.has(digest)).map(({ build }) => build));
  const candidates = tags.filter(({ build }) => !neededBuilds.has(build));
  const hasExpired = await mapInTurns(candidates, async (tag) => {
    const labels = await labelsUnder(scan, tag.digest);
    return isOwnBuild(labels, tag) && labels.every((each) => isOlderThan(each[Label.date], seconds, today));
  });
  return candidates.filter((_, index) => hasExpired[index]).map(({ name }) => name);
}

/**
 * `--force` rewrites a build's tags. While the remembered build is too young to expire, so are the verdicts and facts of
 * the one that replaced it. Any other build may not be judged from memory.
 */
function listDoubtfulBuilds(scan: RepositoryScan, today: string, seconds: number | undefined): string[] {
  const tags = listBuildTags(scan);
  const isDoubtful = ({ [Label.date]: date = '' }: Labels): boolean =>
    date > today || isOlderThan(date, seconds, today);
  const doubtful = tags.filter(({ digest }) => scan.manifests.get(digest)?.labels?.some(isDoubtful));
  const builds = new Set(doubtful.map(({ build }) => build));
  return tags.filter(({ build }) => builds.has(build)).map(({ name }) => name);
}

interface BuildTag {
  readonly name: string;
  readonly digest: Digest;
  readonly flavor: string;
  readonly build: string;
  readonly fingerprint?: string;
}

function listBuildTags(scan: RepositoryScan): BuildTag[] {
  const tags: BuildTag[] = [];
  for (const [name, digest] of scan.tags) {
    const parts = parseStagingTag(name);
    if (parts) tags.push({ name, digest, ...parts });
  }
  return tags;
}

/** A verdict stays for as long as its image does, in any repository. All verdicts of an image go at once, since one may end another. */
export function expiredVerdicts(
  scan: RepositoryScan,
  kept: readonly ReadonlySet<Digest>[],
  { today, seconds }: StagingRules,
): string[] {
  const tags = [...scan.tags].flatMap(([name, digest]) => {
    const [key, manifest] = [subjectKeyOfTag(name), scan.manifests.get(digest)];
    return key !== undefined && isVerdict(manifest) ? [{ name, key, created: manifest?.created }] : [];
  });
  const going = new Set(tags.map(({ key }) => key));
  for (const { key, created } of tags) if (!isOlderThan(created, seconds, today)) going.delete(key);
  for (const digests of kept) for (const digest of digests) going.delete(subjectKey(digest));
  return tags.filter(({ key }) => going.has(key)).map(({ name }) => name);
}

/** Facts stay for as long as their image does, in any repository. `needed` has the tags for those images. */
export function expiredFacts(
  { tags, manifests }: RepositoryScan,
  needed: ReadonlySet<string>,
  { today, seconds }: StagingRules,
): string[] {
  const isExpired = ([name, digest]: [string, Digest]): boolean => {
    const manifest = manifests.get(digest);
    const created = manifest?.created;
    return (
      isFactsTag(name) && !needed.has(name) && manifest?.type === FACTS_TYPE && isOlderThan(created, seconds, today)
    );
  };
  return [...tags].filter(isExpired).map(([name]) => name);
}

/** The locks that let a day's run be repeated. */
export function expiredRuns({ tags, manifests }: RepositoryScan, { today, seconds }: StagingRules): string[] {
  const isExpired = ([name, digest]: [string, Digest]): boolean =>
    manifests.get(digest)?.type === LOCK_TYPE && isOlderThan(dateOfRunTag(name), seconds, today);
  return [...tags].filter(isExpired).map(([name]) => name);
}
