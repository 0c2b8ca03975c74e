import { usageError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { suggest } from '../../base/suggest.js';
import { parseDate } from '../../base/time.js';
import { VERIFIED } from '../../config/project/channels.js';
import { selectFlavors } from '../../config/project/graph.js';
import type { Flavor, Project } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import { findLostParts } from '../../oci/copy.js';
import type { PlatformImage } from '../../oci/image.js';
import { RunBuilds } from '../../run/builds.js';
import type { Run } from '../../run/run.js';
import { readChannel } from '../promote/channel-state.js';
import { findMealkit } from '../promote/mealkit.js';
import { readReleaseTree } from '../promote/release-tree.js';
import { toRequest } from '../publish/publish.js';
import { checkSecrets } from '../publish/secret-guard.js';
import { readReleaseValues } from '../publish/release-values.js';
import { assemble } from '../write/assembly.js';
import type { ReleaseRequest } from '../write/plan.js';
import type { Refusal } from '../write/refusal.js';
import { selectImages } from '../write/selection.js';
import { BUILDS } from './options.js';

/** One stage of a flavor, on its way to the name. */
export interface CandidateImage {
  readonly stage: Stage;
  /** In the main repository. */
  readonly digest: Digest;
  readonly images: readonly PlatformImage[];
  /** How to assemble a hotfix, which is only in staging so far. */
  readonly staged?: Pick<ReleaseRequest, 'readSources' | 'archs' | 'alwaysIndex' | 'flavorAnnotations'>;
}

/** What one flavor would give the name to. Without a `final`, the refusals say why there is nothing. */
export interface Candidate {
  readonly flavor: Flavor;
  readonly final?: CandidateImage;
  readonly mealkit?: CandidateImage;
  readonly sourceTag?: string;
  readonly wasVerified?: boolean;
  readonly hotfixOf?: string;
  readonly refusals: readonly Refusal[];
}

export function parseFrom({ channels }: Project, given: string): string {
  const text = given.trim().toLowerCase();
  const words = [VERIFIED, ...channels.keys(), BUILDS];
  if (words.includes(text)) return text;
  if (/^\d/.test(text)) return parseDate(text);
  throw usageError('invalid-option', `--from: "${given}" is neither a channel nor a date`, {
    hint: suggest(text, words),
  });
}

/** With no names, it leaves out the flavors that can never be verified, and says so. */
export async function selectReleasedFlavors(run: Run, names: readonly string[], from: string): Promise<Flavor[]> {
  const builds = from === BUILDS && names.length === 0 ? await RunBuilds.read(run) : undefined;
  const isHotfix = (flavor: Flavor): boolean =>
    builds?.list(flavor).some(({ record, stage }) => stage === 'final' && record?.fromRelease !== undefined) ?? true;
  const flavors = selectFlavors(run.project, names).filter((flavor) => {
    if (!isHotfix(flavor)) return false;
    const why =
      flavor.experimental && !run.mock
        ? 'is experimental'
        : names.length === 0 && flavor.tests.length === 0 && 'has no suites';
    if (why && names.includes(flavor.name))
      throw usageError('invalid-option', `${flavor.name} ${why}, so it has no real releases`, {
        hint: 'Leave it out.',
      });
    if (why) run.context.emit({ type: 'notice', message: `${flavor.name} is left out, because it ${why}` });
    return !why;
  });
  if (flavors.length > 0) return flavors;
  throw usageError('nothing-to-publish', 'there is no flavor to release', {
    hint: builds
      ? 'Build the hotfix first, with "imgbuild run --publish --from-release NAME".'
      : 'Only a flavor that has suites and is not experimental can be released.',
  });
}

export function findCandidate(run: Run, flavor: Flavor, from: string): Promise<Candidate> {
  return from === BUILDS ? findBuilt(run, flavor) : findPublished(run, flavor, from);
}

async function findPublished(run: Run, flavor: Flavor, from: string): Promise<Candidate> {
  const finals = run.releases.open(flavor);
  const isChannel = from === VERIFIED || run.project.channels.has(from);
  const [dated] = isChannel ? [] : await finals.onDate(from);
  const digest = isChannel ? (await readChannel(run, flavor, from)).digest : dated && (await finals.resolve(dated.tag));
  if (!digest) {
    const message = `it has no ${isChannel ? `${from} release` : `release of ${from}`}`;
    const command = `imgbuild promote ${flavor.name}${from === VERIFIED ? '' : ` --to ${from}`}`;
    const hint = `${isChannel ? `Run "${command}"` : 'Choose another date'}, or name only the other flavors.`;
    return { flavor, refusals: [{ code: 'not-released', message, hint }] };
  }
  const refusals: Refusal[] = [];
  const read = async (stage: Stage, own: Digest): Promise<CandidateImage> => {
    const releases = run.releases.open(flavor, stage);
    const { root, images } = await readReleaseTree(run, releases, own);
    if ((await findLostParts(releases.store, root)).length > 0) {
      const message = `${formatRepository(releases.store.repository)}@${own} has lost a part`;
      refusals.push({ code: 'not-whole', message, hint: 'Publish or promote it again, which copies what is missing.' });
    }
    return { stage, digest: own, images };
  };
  const [final, source] = await Promise.all([read('final', digest), dated ?? finals.name(digest)]);
  const found = { flavor, final, sourceTag: source?.tag, wasVerified: isChannel, refusals };
  if (!flavor.stages.includes('mealkit')) return found;
  const mealkit = await findMealkit(run, run.releases.open(flavor, 'mealkit'), final.images, source);
  if (mealkit) return { ...found, mealkit: await read('mealkit', mealkit) };
  refusals.push({
    code: 'not-whole',
    message: 'its mealkit is not published',
    hint: 'Publish it, or choose another release with --from.',
  });
  return found;
}

/** The guards are those of `publish`, except that a hotfix is meant to have overrides. */
async function findBuilt(run: Run, flavor: Flavor): Promise<Candidate> {
  const [builds, secrets] = await Promise.all([RunBuilds.read(run), ProjectSecrets.read(run.project, run.context.env)]);
  const found: Partial<Record<Stage, CandidateImage>> = {};
  const origins = new Set<string | undefined>();
  for (const stage of flavor.stages) {
    const records = new Map(flavor.arch.map((arch) => [arch, builds.find(flavor, stage, arch).record]));
    const {
      refusals: early = [],
      readSources,
      archs,
      alwaysIndex,
    } = toRequest({ flavor, stage, records }, run, { allowOverrides: true });
    const hint = `Run "imgbuild run ${flavor.name} --publish --from-release NAME".`;
    if (early.length > 0) return { flavor, refusals: early.map((refusal) => ({ ...refusal, hint })) };
    for (const record of records.values()) origins.add(record?.fromRelease);
    if (origins.has(undefined) || origins.size > 1)
      return {
        flavor,
        refusals: [{ code: 'not-a-hotfix', message: 'its last build was not made from one named release', hint }],
      };
    const { annotations, ...content } = await readReleaseValues(
      run,
      { flavor, stage },
      { readSources, archs },
      secrets,
    );
    const selection = selectImages(await content.readSources(), archs, {});
    const refusals = [
      ...content.refusals,
      ...selection.refusals,
      ...(run.mock ? [] : checkSecrets(selection.images, secrets, flavor)),
    ];
    if (refusals.length > 0) return { flavor, refusals };
    const staged = { readSources: content.readSources, archs, alwaysIndex, flavorAnnotations: annotations };
    const { root } = assemble(selection, run.releases.open(flavor, stage).repositories[0].target, staged);
    found[stage] = { stage, digest: root.descriptor.digest, images: selection.images, staged };
  }
  return { flavor, ...found, hotfixOf: [...origins][0], refusals: [] };
}
