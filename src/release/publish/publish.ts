import { allFinished, groupBy } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import { parseReference } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import type { RunTime } from '../../base/time.js';
import { Label } from '../../catalog/labels.js';
import { refuseFutureDate } from '../../catalog/releases/future.js';
import { selectFlavors } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import { stateFolder } from '../../config/project/state-folder.js';
import { rankTags, readGitContextForTags, type TargetTags } from '../../config/project/tagging.js';
import { routeRepository } from '../../run/access.js';
import { RunBuilds } from '../../run/builds.js';
import type { BuildRecord } from '../../run/records/record.js';
import { expectWrites, forFlavor, type Run } from '../../run/run.js';
import type { Allowances } from '../write/refusal.js';
import type { ReleaseResult, ReleaseWrite } from '../write/target-write.js';
import { writeReleases } from '../write/write-releases.js';
import { readBuilds } from './builds.js';
import type { ListedImage } from './docker-tags.js';
import { releasesAtRevision } from './next-revision.js';
import { checkedRevision, publishResult, type PublishResult, type SharedPublishOptions } from './options.js';
import { readAhead } from './read-ahead.js';
import { checkRecords } from './record-guards.js';
import { checkSecrets } from './secret-guard.js';
import { readReleaseValues, type ReleaseValues } from './release-values.js';
import { readSource } from './sources.js';
import { stagedFacts } from './staged-facts.js';
import { reportNotes, reportTies } from './tag-notes.js';
import { checkCommitted } from './uncommitted.js';

export interface PublishOptions extends SharedPublishOptions {
  /** Default: every flavor that a recorded run asked for. */
  readonly flavors?: readonly string[];
  /** Records and `DOCKER_TAGS` lists, as files or folders. Default: `.imgbuild/records`. */
  readonly from?: readonly string[];
  /** Take only the records of this lock's run, and miss every image that it planned. */
  readonly lock?: string;
}

/** One flavor and stage, and the builds that there are of it. */
interface Group {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly records: ReadonlyMap<string, BuildRecord | undefined>;
  readonly listed?: readonly ListedImage[];
}

interface ReadGroup extends Group, ReleaseValues {
  readonly request: GroupRequest;
  readonly allow: Allowances;
}

interface RankedRelease extends ReleaseWrite {
  readonly entries: readonly TargetTags[];
}

export async function publishFamily(run: Run, options: PublishOptions): Promise<PublishResult> {
  if (options.revision !== 'next') checkedRevision(options.revision);
  const { project, context } = run;
  const groups = await findGroups(run, options);
  if (!options.dryRun)
    expectWrites(
      run,
      groups.map(({ flavor }) => flavor),
    );
  const checkout = await readGitContextForTags(project, context);

  const secrets = await ProjectSecrets.read(project, context.env);
  const readGroup = async (group: Group): Promise<ReadGroup> => {
    const own = forFlavor(run, group.flavor);
    const { mock } = own;
    const allow = { ...options, overwrite: mock || options.overwrite, allowOverrides: mock || options.allowOverrides };
    const request = toRequest(group, run, allow);
    const { readSources, refusals = [], when = run } = request;
    // Before the first read of a target, which on Quay creates it.
    refuseFutureDate({ date: when.date, mock }, options);
    const content =
      refusals.length > 0
        ? { readSources, refusals, values: {} }
        : await readReleaseValues(own, group, request, secrets);
    return { ...group, ...content, request, allow };
  };
  const read = await allFinished(groups.map(readGroup));
  await readAhead(run, read);
  // A flavor whose build failed still competes for its tags, with the values of its last build.
  const valuesOf = await run.releases.values.read(
    groups.map(({ flavor }) => flavor),
    read.filter(({ values }) => Object.keys(values).length > 0),
  );
  const rankings = new Once<ReadonlyMap<string, TargetTags[]>>();
  const rankGroupTags = async (
    { flavor, stage }: Group,
    { date, time }: RunTime,
    mock: boolean,
    revision: number | undefined,
  ): Promise<TargetTags[]> => {
    const ranking = await rankings.run(JSON.stringify([date, time, mock, revision]), async () => {
      const { released } = await rankTags(project, { date, time, checkout, revision, valuesOf }, mock);
      return groupBy(released, (entry) => `${entry.flavor.name} ${entry.stage}`);
    });
    return ranking.get(`${flavor.name} ${stage}`) ?? [];
  };

  const toRelease = async (group: ReadGroup, revision: number | undefined): Promise<RankedRelease> => {
    const own = forFlavor(run, group.flavor);
    const { mock } = own;
    const { allow, values, readSources, refusals } = group;
    const { when = run, ...request } = group.request;
    const entries = await rankGroupTags(group, when, mock, revision);
    const destinations = entries.map(({ target, tags }) => ({
      tags,
      target: { ...target, repository: routeRepository(own, target.repository) },
    }));
    return {
      ...request,
      ...stagedFacts(own, group.flavor, group.stage, values),
      readSources,
      refusals,
      flavorAnnotations: group.annotations,
      checkImages: mock ? undefined : ({ images }) => checkSecrets(images, secrets, group.flavor),
      warnOfImages: mock ? undefined : ({ images }) => checkCommitted(images, project.home, context),
      entries,
      destinations,
      allow,
      name: `${group.flavor.name} ${group.stage}`,
      flavor: group.flavor.name,
      optional: group.flavor.experimental,
      mock,
    };
  };
  const toFlavorReleases = (stages: readonly ReadGroup[]): Promise<RankedRelease[]> => {
    const releasesAt = (revision?: number): Promise<RankedRelease[]> =>
      Promise.all(stages.map((group) => toRelease(group, revision)));
    return releasesAtRevision(options.revision, releasesAt, run);
  };

  const releases = (
    await allFinished([...groupBy(read, ({ flavor }) => flavor).values()].map(toFlavorReleases))
  ).flat();
  const ranked = releases.flatMap(({ entries }) => entries);
  reportNotes(
    ranked.flatMap(({ notes }) => notes),
    context,
    true,
  );
  reportTies(ranked, run);

  if (!options.dryRun && ranked.some(({ target }) => target.repository.kind === 'layout')) await stateFolder(project);
  const results = await writeUnderLease(releases, run, options);
  const images = groups.flatMap(({ flavor, stage }, index) =>
    (results[index] ?? []).map((result) => ({
      flavor: flavor.name,
      stage,
      ...result,
      experimental: flavor.experimental || undefined,
    })),
  );
  return publishResult(images, options);
}

function writeUnderLease(
  releases: readonly ReleaseWrite[],
  run: Run,
  options: PublishOptions,
): Promise<ReleaseResult[][]> {
  if (releases.every(({ refusals }) => refusals?.length)) return writeReleases(releases, run, options);
  const { leases, staging } = run;
  const confirmLease = (): Promise<void> => leases.confirm(staging);
  return leases.protect(staging, 'publish', (holdLease) =>
    writeReleases(releases, run, { ...options, holdLease, confirmLease }),
  );
}

async function findGroups(run: Run, options: PublishOptions): Promise<Group[]> {
  const { project, mock, context } = run;
  const flavors = selectFlavors(project, options.flavors);
  const builds = await readBuilds(run, options.from ?? []);
  const recorded = new RunBuilds(builds.records, run);
  const listed = groupBy(builds.listed, ({ flavor, stage }) => `${flavor.name} ${stage}`);
  const groups: Group[] = [];
  const stale: string[] = [];
  for (const flavor of flavors) {
    for (const stage of flavor.stages) {
      const images = flavor.arch.map((arch) => recorded.find(flavor, stage, arch));
      const records = new Map(images.map(({ arch, record }) => [arch, record]));
      const group = { flavor, stage, records, listed: listed.get(`${flavor.name} ${stage}`) };
      const isWanted = images.some((image) => image.isWanted);
      if (group.listed && [...records.values()].some(Boolean)) {
        throw usageError('invalid-option', `${flavor.name} ${stage} is in both the records and a DOCKER_TAGS list`, {
          hint: 'Give one of them.',
        });
      }
      if (isWanted || group.listed || options.flavors?.length) groups.push(group);
      else if ([...records.values()].some(Boolean)) stale.push(`${flavor.name} ${stage}`);
    }
  }
  if (stale.length > 0) context.emit({ type: 'notice', message: `not built, so not published: ${stale.join(', ')}` });
  if (groups.length > 0) return groups;
  const hint =
    builds.records.some((record) => record.mock) && !mock
      ? 'There are only mock builds: give --mock.'
      : 'Run "imgbuild flavor" first, or name records with --from.';
  throw usageError('nothing-to-publish', 'there are no recorded builds to publish', { hint });
}

type GroupRequest = Pick<ReleaseWrite, 'readSources' | 'refusals' | 'archs' | 'alwaysIndex'> & {
  readonly when?: RunTime;
};

export function toRequest({ flavor, stage, records, listed }: Group, run: Run, allow: Allowances): GroupRequest {
  if (listed) {
    const references = listed.flatMap(({ reference }) => reference ?? []);
    return {
      archs: flavor.arch,
      readSources: () => Promise.all(references.map((reference) => readSource(run, reference))),
    };
  }
  const { usable, refusals } = checkRecords(flavor, records, allow);
  const read = ({ ref = '', arch, fingerprint, manifestDigest }: BuildRecord): ReturnType<typeof readSource> => {
    const labels = { [Label.flavor]: flavor.name, [Label.stage]: stage, [Label.fingerprint]: fingerprint };
    return readSource(run, parseReference(ref, run.project.home), { arch, labels }, manifestDigest);
  };
  return {
    refusals,
    when: usable[0],
    archs: flavor.arch,
    alwaysIndex: true,
    readSources: () => Promise.all(usable.map(read)),
  };
}
