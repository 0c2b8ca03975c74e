import path from 'node:path';
import { allFinished, unique } from '../../base/collections.js';
import { warningAbout } from '../../base/events.js';
import type { Digest } from '../../base/names/digest.js';
import { formatPlatform } from '../../base/names/platform.js';
import { parseRepository } from '../../base/names/reference.js';
import { formatBytes } from '../../base/text.js';
import type { NamedFlavor } from '../../catalog/named-releases/record.js';
import { requireNamedRelease } from '../../catalog/named-releases/store.js';
import { isSbom } from '../../catalog/sbom.js';
import { isSignature } from '../../catalog/signatures.js';
import { VERDICT_TYPE } from '../../catalog/verdicts/artifact-type.js';
import { ArchiveStore } from '../../oci/archive/store.js';
import { checkArchiveName, writeArchive } from '../../oci/archive/write.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import { copyAttachments, findAttachments, type Attachment } from '../../oci/attachments.js';
import { copyContent } from '../../oci/copy.js';
import { readImageTree } from '../../oci/image.js';
import type { Store } from '../../oci/store.js';
import type { Run } from '../../run/run.js';
import { writeContents, type ArchivedImage } from './contents.js';
import { withDistinctTags } from './distinct-tags.js';

export interface ExportOptions {
  /** Of a named release. */
  readonly name: string;
  /** The tar file to write. */
  readonly out: string;
  /** False leaves them out. */
  readonly mealkits?: boolean;
}

/** Its `tags` are those in the archive. */
export interface ExportedImage extends ArchivedImage {
  readonly platforms: readonly string[];
  readonly signatures: number;
  readonly sboms: number;
  readonly verdicts: number;
}

export interface ExportResult {
  readonly release: string;
  readonly file: string;
  readonly bytes: number;
  /** Stands for everything in the archive. `import` gives the same. */
  readonly digest: Digest;
  readonly images: readonly ExportedImage[];
}

interface ReleasedImage extends ArchivedImage {
  readonly repository: string;
  readonly mirrors: readonly string[];
}

/** Writes a named release, with everything that is attached to its images, as one OCI archive. */
export async function exportRelease(run: Run, options: ExportOptions): Promise<ExportResult> {
  const { context } = run;
  const file = path.resolve(run.cwd, options.out);
  await checkArchiveName(file);
  const { name: release, flavors } = await requireNamedRelease(run.staging.own, options.name);
  const released = flavors.flatMap(listStages).filter(({ stage }) => stage === 'final' || options.mealkits !== false);
  const archive = new ArchiveStore(file);
  const task = path.basename(file);
  context.emit({ type: 'task-start', task, message: `exporting ${release}` });
  const added = await allFinished(withDistinctTags(released).map((image) => addImage(run, archive, image)));
  for (const { image } of added) warnOfGaps(run, image);
  await copyAttachments(
    added.flatMap(({ attachments }) => attachments),
    archive,
  );
  const images = released.map(({ flavor, stage, tags, digest }) => ({ flavor, stage, tags, digest }));
  const digest = await writeContents(archive, { release, images });
  const bytes = await writeArchive(archive, context);
  context.emit({ type: 'task-end', task, outcome: 'done', message: `wrote ${formatBytes(bytes)}` });
  return { release, file, bytes, digest, images: added.map(({ image }) => image) };
}

/** The mealkit comes first, which is the order that tags are written in. In an archive, it needs a tag to be found by. */
function listStages({ mealkit, ...final }: NamedFlavor): ReleasedImage[] {
  const own: ReleasedImage = { ...final, stage: 'final' };
  if (!mealkit) return [own];
  return [{ ...own, ...mealkit, stage: 'mealkit', tags: mealkit.tags.length > 0 ? mealkit.tags : final.tags }, own];
}

async function addImage(
  run: Run,
  archive: ArchiveStore,
  { flavor, stage, tags, digest, repository, mirrors }: ReleasedImage,
): Promise<{ image: ExportedImage; attachments: Attachment[] }> {
  const open = (name: string): Store => run.registries.open(parseRepository(name, run.project.home));
  const [store, spares] = [open(repository), [...run.staging.readable, ...mirrors.map(open)]];
  const { root, images, others } = await readImageTree(store, digest, spares);
  const subjects = unique([root.descriptor, ...images.map(({ entry }) => entry), ...others].map((each) => each.digest));
  const attachments = (await allFinished(subjects.map((subject) => findAttachments(store, subject)))).flat();
  await copyContent(store, archive, root.descriptor, { spares });
  for (const tag of tags) await archive.putManifest(root, { tag });
  const platforms = images.map(({ platform }) => formatPlatform(platform));
  return { image: { flavor, stage, tags, digest, platforms, ...countKinds(attachments) }, attachments };
}

function countKinds(attachments: readonly Attachment[]): Pick<ExportedImage, 'signatures' | 'sboms' | 'verdicts'> {
  return {
    signatures: attachments.filter(isSignature).length,
    sboms: attachments.filter(({ manifest }) => isSbom(manifest)).length,
    verdicts: attachments.filter(({ manifest }) => artifactTypeOf(manifest) === VERDICT_TYPE).length,
  };
}

/** A release may be older than the project's `sign` or `sbom`. */
function warnOfGaps({ project, context, mock }: Run, { flavor, stage, signatures, sboms }: ExportedImage): void {
  const warn = (noun: string): void =>
    context.emit(warningAbout(`${flavor} ${stage}`, `its repository has no ${noun} for it, so the archive has none`));
  if (project.sign && !mock && signatures === 0) warn('signature');
  if (project.sbom && sboms === 0) warn('SBOM');
}
