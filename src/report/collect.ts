import pLimit from 'p-limit';
import { unique } from '../base/collections.js';
import { parseReference, tagOrDigest } from '../base/names/reference.js';
import { Once } from '../base/once.js';
import type { Redact } from '../base/redact.js';
import type { FlavorReleases } from '../catalog/releases/flavor-releases.js';
import { Trends } from '../catalog/releases/trends.js';
import type { Flavor } from '../config/project/project.js';
import { requireManifest } from '../oci/content.js';
import { findImage, type PlatformImage } from '../oci/image.js';
import type { RunBuilds } from '../run/builds.js';
import type { Run } from '../run/run.js';
import type { Work } from '../run/status.js';
import { attempt } from '../base/attempt.js';
import { publishedBuilds, recordedBuild } from './builds.js';
import { listFailureCommands, readBuildOutput, readSuiteOutput } from './failure-details.js';
import { readTags, recentReleases } from './releases.js';
import type { KeptResults } from './results.js';
import {
  pickWorst,
  type BuildReport,
  type FlavorReport,
  type ReleasedImageReport,
  type ReleaseReport,
  type TagReport,
} from './sitrep.js';
import type { StatusReader } from './status/reader.js';
import { reportSuite } from './suites.js';

const NIGHTS_AT_ONCE = 8;

export interface ReportContext {
  readonly run: Run;
  readonly recordedRun?: RunBuilds;
  /** The work that this process has seen. */
  readonly known: readonly Work[];
  readonly date: string;
  readonly nights: number;
  /** The trends end here. Default: with the newest tag. */
  readonly until?: string;
  readonly warn: (message: string) => void;
  readonly redact: Redact;
  readonly reader: StatusReader;
}

/** All that the records and registries say about one flavor. */
export async function collectFlavor(
  context: ReportContext,
  flavor: Flavor,
): Promise<{ report: FlavorReport; kept: KeptResults[] }> {
  const { run, recordedRun, redact, reader } = context;
  const { name, experimental } = flavor;
  const stages = await Promise.all(
    flavor.stages.toReversed().map((stage) => readStage(context, run.releases.open(flavor, stage))),
  );
  const nights = stages.flatMap((stage) => stage.nights);
  const found = recordedRun
    ? await Promise.all(flavor.arch.map((arch) => recordedBuild(run, recordedRun, flavor, arch)))
    : await publishedBuilds(run, run.releases.open(flavor), nights);
  const builds = await Promise.all(
    found.map(async (build) =>
      recordedRun && build.status === 'failed'
        ? { ...build, output: await readBuildOutput(run, flavor, build, redact) }
        : build,
    ),
  );
  const judged = await Promise.all(
    flavor.tests.flatMap((suite) =>
      builds
        .filter(({ arch }) => suite.arch.includes(arch))
        .map(async (build) => ({ build, ...(await reportSuite(context, flavor, suite, build)) })),
    ),
  );
  const tags = stages.flatMap((stage) => stage.tags);
  const suites = await Promise.all(
    judged.map(async ({ build, report, verdicts }) => {
      if (report.status !== 'failed') return report;
      const commands = await listFailureCommands(run, flavor, report, build, { tags, nights });
      return { ...report, output: await readSuiteOutput(run, verdicts, redact), commands };
    }),
  );
  const [releases, inputs] = await Promise.all([reader.read(flavor), judgeInputs(context, flavor, builds)]);
  const own = pickWorst([...builds, ...suites.filter(({ required }) => required)].map((each) => each.status));
  const status = own === 'passed' && inputs.parentFailures ? 'blocked' : own;
  const siblings = unique(Object.values(flavor.siblings).map((sibling) => sibling.name));
  const links = {
    ...(flavor.group !== name && { group: flavor.group }),
    parent: flavor.parent?.name,
    ...(siblings.length > 0 && { siblings }),
  };
  return {
    report: { name, ...links, experimental, status, ...inputs, releases, builds, suites, tags, nights },
    kept: judged.map(({ build, report: { suite, arch }, verdicts }) => {
      return { date: build.date ?? context.date, suite, flavor: name, arch, verdicts };
    }),
  };
}

/** Of the reported images, which need not be published. */
function judgeInputs(
  { run, reader, warn }: ReportContext,
  flavor: Flavor,
  builds: readonly BuildReport[],
): Promise<Pick<FlavorReport, 'stale' | 'parentFailures'>> {
  const readImage = async ({ ref, arch, stage }: BuildReport): Promise<PlatformImage | undefined> => {
    if (ref === undefined || stage !== 'final') return undefined;
    const reference = parseReference(ref, run.project.home);
    const store = run.registries.open(reference.repository);
    return findImage(store, await requireManifest(store, tagOrDigest(reference)), arch);
  };
  const judge = async (): ReturnType<typeof judgeInputs> => {
    const images = (await Promise.all(builds.map(readImage))).filter((image) => image !== undefined);
    if (images.length === 0) return {};
    const [{ stale }, problems] = await Promise.all([
      reader.inputs.compare(flavor, images),
      reader.parents.check(flavor, images),
    ]);
    const parentFailures = problems.flatMap(({ code, message }) => (code === 'parent-failed' ? message : []));
    return { ...(stale.length > 0 && { stale }), ...(parentFailures.length > 0 && { parentFailures }) };
  };
  return attempt(run.context.signal, judge, (reason) => {
    warn(`cannot read what ${flavor.name} stands on: ${reason}`);
    return {};
  });
}

/** The gate does not rest on tags and trends, so what cannot be read of them is only a warning. */
async function readStage(
  context: ReportContext,
  stage: FlavorReleases,
): Promise<{ tags: TagReport[]; nights: ReleaseReport[] }> {
  const { run, warn } = context;
  const orNone = <T>(what: string, work: () => Promise<T[]>): Promise<T[]> =>
    attempt(run.context.signal, work, (reason) => {
      warn(`cannot read ${what}: ${reason}`);
      return [];
    });
  const what = `the tags of ${stage.flavor.name} ${stage.stage}`;
  // Only final images have trends.
  const most = stage.stage === 'final' ? context.nights : 1;
  const releases = await orNone(what, () => recentReleases(stage, most, context.until));
  const tags = await orNone(what, () => readTags(run, stage, releases));
  const trends = new Trends(run.staging, stage);
  const byDigest = new Once<ReleasedImageReport[]>();
  const nights = await pLimit(NIGHTS_AT_ONCE).map(stage.stage === 'final' ? releases : [], async (release) => {
    const read = async (): Promise<ReleasedImageReport[]> =>
      (await trends.read(release.digest)).map(({ figures }) => figures);
    return { ...release, images: await byDigest.run(release.digest, () => orNone(release.tag, read)) };
  });
  return { tags, nights };
}
