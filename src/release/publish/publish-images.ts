import { unique } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import { parseArchFlag } from '../../base/names/platform.js';
import { formatRepository } from '../../base/names/reference.js';
import { suggest } from '../../base/suggest.js';
import { refuseFutureDate } from '../../catalog/releases/future.js';
import type { Target } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import { renderLabels } from '../../config/tags/labels.js';
import type { Access } from '../../run/access.js';
import { findProjectStaging, sourceNamed } from '../../run/image-name.js';
import type { ReleaseWrite } from '../write/target-write.js';
import { writeReleases } from '../write/write-releases.js';
import { evaluateOptions, type RuleEvaluation, type RuleOptions } from './metadata.js';
import { releasesAtRevision } from './next-revision.js';
import { publishResult, type PublishResult, type SharedPublishOptions } from './options.js';
import { checkSecrets } from './secret-guard.js';
import { readSource } from './sources.js';
import { reportNotes } from './tag-notes.js';
import { checkCommitted } from './uncommitted.js';

const MEDIA_TYPES = ['keep', 'docker'] as const;

export interface PublishImagesOptions extends SharedPublishOptions, Omit<RuleOptions, 'labels' | 'revision'> {
  readonly sources: readonly string[];
  /** The platforms that the release holds: no more, and no fewer. Default: all that the sources have. */
  readonly arch?: readonly string[];
  /** False leaves BuildKit's attestations out. */
  readonly attestations?: boolean;
  /** `keep` (the default) or `docker`. */
  readonly mediaTypes?: string;
}

/** Publishes any images as one release, with no project. */
export async function publishImages(access: Access, options: PublishImagesOptions): Promise<PublishResult> {
  const { context, mock } = access;
  const references = await Promise.all(unique(options.sources).map((source) => sourceNamed(access, source)));
  const archs = options.arch?.length ? unique(options.arch.map(parseArchFlag)) : undefined;
  const mediaTypes = parseMediaTypes(options.mediaTypes ?? 'keep');
  const evaluateAt = (revision?: number): Promise<RuleEvaluation> => evaluateOptions(access, { ...options, revision });
  const { tags, notes, facts, targets, releaseTags } = await evaluateAt(
    options.revision === 'next' ? undefined : options.revision,
  );
  if (references.length === 0 || !targets) {
    throw usageError('invalid-option', `${targets ? '--source' : '--target'} is missing or empty`, {
      hint: 'Give --source, --target and --tags together.',
    });
  }
  const annotations = await renderLabels((options.annotations ?? []).map(withoutLevel), facts);
  reportNotes(notes, context, true);
  if (tags.length === 0 || targets.length === 0) {
    context.emit({
      type: 'warning',
      message: `nothing is published, because ${tags.length === 0 ? 'no rule gave a tag' : 'no target is enabled'}`,
    });
    return publishResult([], options);
  }
  for (const date of [facts.date, ...tags.map(({ name }) => releaseTags.read(name)?.time?.date)])
    refuseFutureDate({ date, mock }, options);
  const repositories = new Map(targets.map(({ repository }) => [formatRepository(repository), repository]));
  if (!options.dryRun) for (const repository of repositories.values()) access.registries.expectWrites(repository);
  const attestations = options.attestations ?? true;
  const isVerbatim = mediaTypes === 'keep' && attestations && Object.keys(annotations).length === 0;
  const toRelease = (tags: RuleEvaluation['tags']): ReleaseWrite => ({
    name: tags[0]?.name ?? '',
    archs,
    annotations,
    releaseTags: [...repositories.keys()].map(() => releaseTags),
    allow: { ...options, overwrite: mock || options.overwrite },
    checkImages: mock ? undefined : ({ images }) => checkSecrets(images, new ProjectSecrets()),
    warnOfImages: mock ? undefined : ({ images }) => checkCommitted(images, access.cwd, context),
    readSources: () =>
      Promise.all(references.map(async (reference) => ({ ...(await readSource(access, reference)), isVerbatim }))),
    destinations: [...repositories.values()].map((repository) => ({
      tags,
      target: { repository, mediaTypes, attestations },
    })),
  });
  const releasesAt = async (revision?: number): Promise<ReleaseWrite[]> => [
    toRelease(revision === facts.revision ? tags : (await evaluateAt(revision)).tags),
  ];
  const releases = await releasesAtRevision(options.revision, releasesAt, access);
  const staging = await findProjectStaging(access);
  return publishResult((await writeReleases(releases, { ...access, ...staging }, options)).flat(), options);
}

function parseMediaTypes(text: string): Target['mediaTypes'] {
  const chosen = MEDIA_TYPES.find((candidate) => candidate === text.toLowerCase());
  if (chosen) return chosen;
  throw usageError('invalid-option', `unknown media types "${text}"`, { hint: suggest(text, MEDIA_TYPES) });
}

/** An annotation on a manifest would change its digest, and orphan its signatures and verdicts. */
function withoutLevel(lines: string): string {
  const level = /^\s*(manifest|manifest-descriptor|index-descriptor)(\[.*\])?:/m.exec(lines)?.[1];
  if (level === undefined) return lines.replace(/^\s*index:/gm, '');
  throw usageError('invalid-option', `cannot write annotations at the level "${level}"`, {
    hint: 'Only the index takes them: write key=value or index:key=value.',
  });
}
