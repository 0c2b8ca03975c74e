import { randomBytes } from 'node:crypto';
import { allFinished, unique } from '../../base/collections.js';
import { formatPlatform } from '../../base/names/platform.js';
import { formatRepository } from '../../base/names/reference.js';
import { readImageValues } from '../../catalog/facts/image-values.js';
import {
  NAMED_RELEASE_VERSION,
  type NamedFlavor,
  type NamedImage,
  type NamedRelease,
} from '../../catalog/named-releases/record.js';
import { listNamedReleases } from '../../catalog/named-releases/store.js';
import { listUsedValues } from '../../config/project/flavor-values.js';
import type { Flavor } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import { valueKey, type Values } from '../../config/tags/values.js';
import { readActor } from '../../run/actor.js';
import type { Run } from '../../run/run.js';
import { Parents } from '../promote/parents.js';
import type { Candidate, CandidateImage } from './candidates.js';
import { checkCandidate } from './guards.js';
import type { FlavorRefusal } from './options.js';
import { readOrigins } from './origins.js';
import { rankReleaseTags } from './tags.js';

export interface Draft {
  readonly release: NamedRelease;
  /** With any of these, the record must not be stored. */
  readonly refusals: readonly FlavorRefusal[];
}

/** Checks every flavor, and makes the record. Writes nothing. */
export async function draftRelease(
  run: Run,
  name: string,
  from: string,
  candidates: readonly Candidate[],
): Promise<Draft> {
  const { project, context } = run;
  const [earlier, secrets] = await Promise.all([
    listNamedReleases(run.staging.own),
    ProjectSecrets.read(project, context.env),
  ]);
  const parents = new Parents(run);
  const read = await allFinished(
    candidates.map(async (candidate) => {
      const { flavor, final } = candidate;
      const { refusals: lost, ...origins } = await readOrigins(run, flavor, final?.images ?? [], earlier);
      const refusals = [...(await checkCandidate(run, parents, candidate)), ...lost];
      return { ...candidate, origins, refusals, values: final ? await readValues(run, flavor, final, secrets) : {} };
    }),
  );
  const valuesOf = new Map(read.flatMap(({ flavor, final, values }) => (final ? [[flavor, values] as const] : [])));
  const { tagsOf, refusals: ofTags } = await rankReleaseTags(project, { name, date: run.date }, valuesOf);
  const flavors = read.flatMap(({ flavor, final, mealkit, sourceTag, origins, values }): NamedFlavor[] => {
    const describe = ({ stage, digest }: CandidateImage): NamedImage => {
      const { repositories } = run.releases.open(flavor, stage);
      const [repository = '', ...mirrors] = repositories.map(({ target }) =>
        formatRepository(target.repository, project.home),
      );
      return { repository, mirrors, digest, tags: tagsOf(flavor, stage) };
    };
    if (!final) return [];
    const platforms = final.images.map(({ platform }) => formatPlatform(platform));
    return [
      {
        flavor: flavor.name,
        ...describe(final),
        sourceTag,
        platforms,
        mealkit: mealkit && describe(mealkit),
        ...origins,
        values,
      },
    ];
  });

  const [hotfixOf, other] = unique(candidates.flatMap((candidate) => candidate.hotfixOf ?? []));
  const refusals = [
    ...ofTags,
    ...read.flatMap((each) => each.refusals.map((refusal) => ({ flavor: each.flavor.name, ...refusal }))),
  ];
  if (hotfixOf && other) {
    const message = `the builds are hotfixes of two releases, ${hotfixOf} and ${other}`;
    refusals.push({ code: 'not-a-hotfix', message, hint: 'Name the flavors of one of them.' });
  }
  const release: NamedRelease = {
    version: NAMED_RELEASE_VERSION,
    name,
    id: randomBytes(4).toString('hex'),
    sequence: (earlier.at(-1)?.sequence ?? 0) + 1,
    at: new Date().toISOString(),
    ...(await readActor(project.home, context)),
    from,
    hotfixOf,
    previous: hotfixOf ?? earlier.findLast((each) => each.complete && each.hotfixOf === undefined)?.name,
    flavors,
    complete: false,
  };
  return { release, refusals };
}

/** Its facts, and the values that its tags use. The notes are published, so a secret stays out. */
async function readValues(
  run: Run,
  flavor: Flavor,
  { images }: CandidateImage,
  secrets: ProjectSecrets,
): Promise<Values> {
  const names = unique([
    ...Object.keys(flavor.facts).map((fact) => `facts.${fact}`),
    ...listUsedValues(flavor, 'final'),
  ]);
  if (names.length === 0) return {};
  const { values } = await readImageValues(run.staging, flavor, names, images);
  return Object.fromEntries(
    Object.entries(values).filter(
      ([name, value]) => !secrets.occurIn(value) || secrets.isHarmless(flavor.name, valueKey(name)),
    ),
  );
}
