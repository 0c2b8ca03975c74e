import pLimit from 'p-limit';
import { digestHex, isDigest, type Digest } from '../../base/names/digest.js';
import { FACTS_TYPE, isFactsTag } from '../../catalog/facts/store.js';
import { Label } from '../../catalog/labels.js';
import { parseStagingTag } from '../../catalog/staged-images.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import { dateOfRunTag, LOCK_TYPE } from '../../run/stored-lock.js';
import { subjectKey, subjectKeyOfTag } from '../../catalog/verdicts/store.js';
import { isOlderThan, isVerdict, labelsUnder } from './ownership.js';
import type { RepositoryScan } from './repository-scan.js';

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
  const tags = [...scan.tags].flatMap(([name, digest]) => {
    const parts = parseStagingTag(name);
    return parts ? [{ name, digest, ...parts }] : [];
  });
  const lasts = tags.filter(({ flavor, fingerprint }) => fingerprint === undefined && flavors.has(flavor));
  const needed = new Set([...current, ...lasts.map(({ digest }) => digest)]);
  // A build and its inputs stay or go together.
  const neededBuilds = new Set(tags.filter(({ digest }) => needed.has(digest)).map(({ build }) => build));
  const candidates = tags.filter(({ build }) => !neededBuilds.has(build));
  const hasExpired = await pLimit(32).map(candidates, async ({ digest, flavor, fingerprint = '' }) => {
    const labels = await labelsUnder(scan, digest);
    const isExpired = ({
      [Label.flavor]: owner,
      [Label.fingerprint]: own,
      [Label.date]: date,
    }: Record<string, string>): boolean =>
      owner === flavor && isDigest(own) && digestHex(own).startsWith(fingerprint) && isOlderThan(date, seconds, today);
    return labels.length > 0 && labels.every(isExpired);
  });
  return candidates.filter((_, index) => hasExpired[index]).map(({ name }) => name);
}

/** A verdict stays for as long as its image does, in any repository. All verdicts of an image go at once, since one may end another. */
export function expiredVerdicts(
  scan: RepositoryScan,
  kept: Iterable<Digest>,
  { today, seconds }: StagingRules,
): string[] {
  const staying = new Set([...kept].map(subjectKey));
  const tags = [...scan.tags].flatMap(([name, digest]) => {
    const [key, manifest] = [subjectKeyOfTag(name), scan.manifests.get(digest)];
    return key !== undefined && isVerdict(manifest)
      ? [{ name, key, created: manifest?.body.annotations?.['org.opencontainers.image.created'] }]
      : [];
  });
  for (const { key, created } of tags) if (!isOlderThan(created, seconds, today)) staying.add(key);
  return tags.filter(({ key }) => !staying.has(key)).map(({ name }) => name);
}

/** Facts stay for as long as their image does, in any repository. `needed` has the tags for those images. */
export function expiredFacts(
  { tags, manifests }: RepositoryScan,
  needed: ReadonlySet<string>,
  { today, seconds }: StagingRules,
): string[] {
  const isExpired = ([name, digest]: [string, Digest]): boolean => {
    const manifest = manifests.get(digest);
    const created = manifest?.body.annotations?.['org.opencontainers.image.created'];
    return (
      isFactsTag(name) &&
      !needed.has(name) &&
      artifactTypeOf(manifest) === FACTS_TYPE &&
      isOlderThan(created, seconds, today)
    );
  };
  return [...tags].filter(isExpired).map(([name]) => name);
}

/** The locks that let a day's run be repeated. */
export function expiredRuns({ tags, manifests }: RepositoryScan, { today, seconds }: StagingRules): string[] {
  const isExpired = ([name, digest]: [string, Digest]): boolean =>
    artifactTypeOf(manifests.get(digest)) === LOCK_TYPE && isOlderThan(dateOfRunTag(name), seconds, today);
  return [...tags].filter(isExpired).map(([name]) => name);
}
