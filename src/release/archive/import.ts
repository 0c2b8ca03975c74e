import path from 'node:path';
import { allFinished, groupBy } from '../../base/collections.js';
import { ImgbuildError, usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { Digest } from '../../base/names/digest.js';
import { formatRepository, parseRepository, type Repository } from '../../base/names/reference.js';
import { count, formatBytes } from '../../base/text.js';
import { checkBlobs, checkComplete, openArchive } from '../../oci/archive/read.js';
import type { ArchiveStore } from '../../oci/archive/store.js';
import { readImageTree } from '../../oci/image.js';
import { routeRepository, type Access } from '../../run/access.js';
import { findProjectStaging } from '../../run/image-name.js';
import { ReleaseTools } from '../../run/release-tools.js';
import { publishResult, type PublishResult } from '../publish/options.js';
import type { ReleaseWrite, TargetWrite } from '../write/target-write.js';
import { applyWrites, planWrites } from '../write/write-releases.js';
import { findContents, readContents, type ArchivedImage } from './contents.js';
import { withDistinctTags } from './distinct-tags.js';

const PROGRESS_INTERVAL_MS = 100;

export interface ImportOptions {
  /** A file that `export` wrote. */
  readonly file: string;
  /** The repository. `{{flavor}}` and `{{stage}}` in it give each image its own. */
  readonly target: string;
  /** Check the archive and the target's tags, and write nothing. */
  readonly dryRun?: boolean;
  readonly createRepositories?: boolean;
}

export interface ImportResult extends PublishResult {
  readonly release: string;
  /** Stands for everything in the archive. `export` gave the same. */
  readonly digest: Digest;
}

interface PlacedImage extends ArchivedImage {
  readonly repository: Repository;
}

/** Checks the whole archive, and then publishes its images under their release tags. */
export async function importRelease(access: Access, options: ImportOptions): Promise<ImportResult> {
  const { context, registries } = access;
  const { dryRun, createRepositories } = options;
  const targetOf = parseTarget(access, options.target);
  const archive = await openArchive(path.resolve(access.cwd, options.file), context);
  const digest = await findContents(archive);
  await checkArchive(archive, context);
  const { release, images: archived } = await readContents(archive);

  const placed = archived.map((image) => ({ ...image, repository: targetOf(image) }));
  const images = [...groupBy(placed, ({ repository }) => formatRepository(repository)).values()].flatMap(
    withDistinctTags,
  );
  if (!dryRun) for (const { repository } of images) registries.expectWrites(repository);
  // Even inside a project, its key must not vouch for whatever an archive holds.
  const unsigned = { ...access, tools: new ReleaseTools({}, registries, context) };
  const staging = await findProjectStaging(access);
  const groups = await allFinished(
    images.map((image) => planWrites(toRelease(archive, image), { ...unsigned, ...staging })),
  );
  refuseTakenTags(groups.flat());
  // A repository with no tags may hold the layers of an interrupted import.
  for (const write of groups.flat()) write.plan &&= { ...write.plan, isNew: false };
  const results = await applyWrites(groups, access, {
    dryRun,
    createRepositories,
    allOrNothing: true,
    doneAs: 'imported',
  });
  const written = images.flatMap(({ flavor, stage }, at) =>
    (results[at] ?? []).map((each) => ({ flavor, stage, ...each })),
  );
  return { release, digest, ...publishResult(written, options) };
}

function parseTarget(access: Access, text: string): (image: Pick<ArchivedImage, 'flavor' | 'stage'>) => Repository {
  const targetOf = (image: Pick<ArchivedImage, 'flavor' | 'stage'>): Repository => {
    const name = text.replace(/\{\{\s*(flavor|stage)\s*\}\}/g, (_, key: 'flavor' | 'stage') => image[key]);
    if (!name.includes('{{')) return routeRepository(access, parseRepository(name, access.cwd));
    throw usageError('invalid-option', '--target can use only {{flavor}} and {{stage}}');
  };
  // A mistake shows before a large file is read.
  targetOf({ flavor: 'flavor', stage: 'final' });
  return targetOf;
}

async function checkArchive(archive: ArchiveStore, { emit }: RunContext): Promise<void> {
  const task = path.basename(archive.repository.path);
  let shownAt = 0;
  emit({ type: 'task-start', task, message: 'checking every digest' });
  await checkBlobs(archive, (bytes, total) => {
    if (performance.now() - shownAt < PROGRESS_INTERVAL_MS) return;
    shownAt = performance.now();
    emit({ type: 'task-progress', task, message: `checked ${formatBytes(bytes)} of ${formatBytes(total)}` });
  });
  await checkComplete(archive);
  emit({ type: 'task-end', task, outcome: 'done', message: `checked ${count(archive.listBlobs().length, 'digest')}` });
}

function toRelease(archive: ArchiveStore, { flavor, stage, tags, digest, repository }: PlacedImage): ReleaseWrite {
  const name = `${flavor} ${stage}`;
  return {
    name,
    flavor,
    allow: {},
    readSources: async () => [{ name, tree: await readImageTree(archive, digest), isVerbatim: true }],
    destinations: [
      {
        target: { repository, mediaTypes: 'keep', attestations: true },
        tags: tags.map((tag) => ({ name: tag, fixed: true })),
      },
    ],
  };
}

/** The guard's own remedies are flags of `publish`, which an import does not have. */
function refuseTakenTags(writes: readonly TargetWrite[]): void {
  const taken = writes.flatMap(({ result }) => result.refusals ?? []).filter(({ code }) => code === 'fixed-tag-exists');
  if (taken.length === 0) return;
  throw new ImgbuildError('refused', 'already-exists', taken.map(({ message }) => message).join('; '), {
    hint: 'A release tag never moves, so nothing was imported. Give another --target, or delete the tag if it is wrong.',
  });
}
