import * as z from 'zod';
import { canonicalJson } from '../../base/canonical-json.js';
import { digestField, parseStored } from '../../base/files/stored.js';
import type { Digest } from '../../base/names/digest.js';
import { isTag } from '../../base/names/reference.js';
import { archiveDamaged, archiveForeign } from '../../oci/archive/errors.js';
import type { ArchiveStore } from '../../oci/archive/store.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';

const CONTENTS_TAG = 'imgbuild-contents';
const CONTENTS_TYPE = 'application/vnd.imgbuild.archive.v1+json';
const CONTENTS_VERSION = 1;

const nameField = z.string().refine(isTag, 'not a tag');

const imageSchema = z.object({
  flavor: nameField,
  stage: z.enum(['mealkit', 'final']),
  /** As in the repository that it was exported from. */
  tags: z.array(nameField).min(1).readonly(),
  digest: digestField,
});

const contentsSchema = z.object({
  version: z.literal(CONTENTS_VERSION),
  release: nameField,
  images: z.array(imageSchema).min(1).readonly(),
  /** The other tags of index.json. No digest covers that file, and a signature must not get lost unnoticed. */
  index: z.record(z.string(), digestField),
});

export type ArchivedImage = z.output<typeof imageSchema>;

/** Which release an archive holds. */
export interface Contents {
  readonly release: string;
  readonly images: readonly ArchivedImage[];
}

/** Call this last. The digest that it gives stands for everything in the archive. */
export async function writeContents(archive: ArchiveStore, contents: Contents): Promise<Digest> {
  const stored = { version: CONTENTS_VERSION, ...contents, index: listOtherTags(archive) };
  const file = await writeArtifactFile(archive, 'contents.json', CONTENTS_TYPE, `${JSON.stringify(stored, null, 2)}\n`);
  const parts = { artifactType: CONTENTS_TYPE, layers: [file] };
  return (await putArtifact(archive, parts, { tag: CONTENTS_TAG })).descriptor.digest;
}

/** Needs no blob but index.json, so it answers at once for a large file. */
export async function findContents(archive: ArchiveStore): Promise<Digest> {
  const found = await archive.resolve(CONTENTS_TAG);
  if (found) return found.digest;
  throw archiveForeign(
    archive.repository.path,
    'an OCI archive, but not one that "imgbuild export" wrote',
    'Copy its images with "skopeo copy --all oci-archive:FILE docker://REPOSITORY:TAG".',
  );
}

export async function readContents(archive: ArchiveStore): Promise<Contents> {
  const file = archive.repository.path;
  const manifest = await archive.getManifest(CONTENTS_TAG);
  const about = { file, noun: 'release archive', hint: 'Export the release again.' };
  const json = manifest && (await readArtifactJson(archive, manifest));
  const { release, images, index } = parseStored(contentsSchema, CONTENTS_VERSION, json, about);
  const digests = new Set(Object.values(index));
  if (
    canonicalJson(index) !== canonicalJson(listOtherTags(archive)) ||
    images.some(({ digest }) => !digests.has(digest))
  )
    throw archiveDamaged(file, 'index.json does not list what was exported');
  return { release, images };
}

function listOtherTags(archive: ArchiveStore): Record<string, Digest> {
  const others = archive.listTagged().filter(([tag]) => tag !== CONTENTS_TAG);
  return Object.fromEntries(others.map(([tag, { digest }]) => [tag, digest]));
}
