import pLimit from 'p-limit';
import { groupBy } from '../base/collections.js';
import { isDigest, type Digest } from '../base/names/digest.js';
import { toArch } from '../base/names/platform.js';
import { formatRepository } from '../base/names/reference.js';
import { compareText } from '../base/text.js';
import { Label } from '../catalog/labels.js';
import type { FlavorReleases } from '../catalog/releases/flavor-releases.js';
import { BUILD_SECONDS, StagingTag } from '../catalog/staged-images.js';
import type { StoredVerdict } from '../catalog/verdicts/store.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import { decide } from '../catalog/verdicts/suite-status.js';
import type { Verdict } from '../catalog/verdicts/verdict.js';
import { compareOrders } from '../config/tags/order.js';
import { imageLabels, imageSize, listPlatforms, readImageTree, type PlatformImage } from '../oci/image.js';
import type { Run } from '../run/run.js';
import type { MetricValue, ReleasedImageReport, ReleasedSuiteReport, ReleaseReport, TagReport } from './sitrep.js';

const LOOKUPS_AT_ONCE = 8;

export type ReleaseSummary = Omit<ReleaseReport, 'images'>;

/** The newest releases up to a date, oldest first. However many dated tags there are, only these are resolved. */
export async function recentReleases(
  releases: FlavorReleases,
  most: number,
  until?: string,
): Promise<ReleaseSummary[]> {
  const all = (await releases.sequence()).filter(({ time }) => !until || (time?.date ?? until) <= until);
  // Two rules may each give one release a tag.
  const tags = all.filter((release, index) => compareOrders(release, all[index - 1] ?? {}) !== 0).slice(0, most);
  const found = await pLimit(LOOKUPS_AT_ONCE).map(tags, async ({ tag, time }) => {
    const digest = await releases.resolve(tag);
    return digest ? [{ tag, date: time?.date, digest }] : [];
  });
  return found.flat().reverse();
}

/** The newest fixed tag, and the moving and verified tags that are the flavor's own. */
export async function readTags(
  { project }: Run,
  releases: FlavorReleases,
  recent: readonly ReleaseSummary[],
): Promise<TagReport[]> {
  const { stage, store } = releases;
  const moving = new Set([(await releases.movingTag()) ?? [], releases.tags.moving].flat());
  const tags = [
    ...recent.slice(-1).map(({ tag }) => ({ tag, kind: 'fixed' as const })),
    ...[...moving].map((tag) => ({ tag, kind: 'moving' as const })),
    ...(await releases.verifiedTags()).map((tag) => ({ tag, kind: 'verified' as const })),
  ];
  const repository = formatRepository(store.repository, project.home);
  const reports = tags.map(async ({ tag, kind }) => {
    const root = await store.getManifest(tag);
    const digest = root?.descriptor.digest;
    const archs = (root ? await listPlatforms(store, root) : []).map((platform) => platform.replace(/^linux\//, ''));
    const release = digest && (await releases.name(digest))?.tag;
    return { stage, repository, tag, kind, digest, archs, release };
  });
  return Promise.all(reports);
}

/** The figures of one release, from its manifests, configs and verdicts. No layer is read. */
export async function readImages(run: Run, releases: FlavorReleases, digest: Digest): Promise<ReleasedImageReport[]> {
  const { images } = await readImageTree(releases.store, digest);
  const figures = images.map(async (image) => ({
    arch: toArch(image.platform),
    size: imageSize(image),
    buildSeconds: await readBuildSeconds(run, releases, image),
    suites: summariseSuites(await verdictsOn(run.staging, image)),
  }));
  return Promise.all(figures);
}

/** Of the image and of the mealkit that it was built on. Undefined once staging has forgotten either. */
async function readBuildSeconds(
  run: Run,
  { flavor }: FlavorReleases,
  image: PlatformImage,
): Promise<number | undefined> {
  const readSeconds = async (stage: string, fingerprint: unknown): Promise<number | undefined> => {
    if (!isDigest(fingerprint)) return undefined;
    const tag = StagingTag.inputs({ flavor: flavor.name, stage, arch: toArch(image.platform) }, fingerprint);
    const [inputs] = await run.staging.askEach((store) => store.getManifest(tag));
    return Number(inputs?.body.annotations?.[BUILD_SECONDS]) || undefined;
  };
  const { [Label.fingerprint]: fingerprint, [Label.mealkit]: mealkit } = imageLabels(image);
  const final = await readSeconds('final', fingerprint);
  if (final === undefined || !isDigest(mealkit)) return final;
  const [kit] = await run.staging.askEach(async (store) =>
    (await store.getManifest(mealkit)) ? (await readImageTree(store, mealkit)).images[0] : undefined,
  );
  const first = await readSeconds('mealkit', kit && imageLabels(kit)[Label.fingerprint]);
  return first === undefined ? undefined : first + final;
}

/** Each suite as it was defined when it last ran on the image: today's definition would blank the past. */
function summariseSuites(stored: readonly StoredVerdict[]): ReleasedSuiteReport[] {
  const newestFirst = stored.toSorted((left, right) => compareText(right.verdict.at, left.verdict.at));
  const suites = [...groupBy(newestFirst, ({ verdict }) => verdict.suite)].map(([suite, all]): ReleasedSuiteReport => {
    const current = all.filter(({ verdict }) => verdict.definition === all[0].verdict.definition);
    const verdicts = [...groupBy(current, ({ verdict }) => verdict.cell).values()]
      .flatMap((rivals) => decide(rivals).decisive?.verdict ?? [])
      .sort((left, right) => compareText(left.cell, right.cell));
    return {
      suite,
      status: verdicts.some(({ status }) => status === 'failed') ? 'failed' : 'passed',
      seconds: verdicts.reduce((sum, { seconds }) => sum + seconds, 0),
      metrics: verdicts.flatMap(listMetrics),
    };
  });
  return suites.sort((left, right) => compareText(left.suite, right.suite));
}

function listMetrics({ cell, metrics }: Verdict): MetricValue[] {
  return Object.entries(metrics).flatMap(([testCase, values]) =>
    Object.entries(values).flatMap(([name, metric]) => {
      const value = [metric].flat().at(-1);
      return typeof value === 'number' ? [{ cell, case: testCase, name, value }] : [];
    }),
  );
}
