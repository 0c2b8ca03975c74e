import type * as z from 'zod';
import { ImgbuildError } from '../base/errors.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../oci/artifact.js';
import type { Store } from '../oci/store.js';

export const SUMMARY_TYPE = 'application/vnd.imgbuild.summary.v1+json';

/**
 * A summary holds copies of what never changes, to save requests. One that is missing, damaged or of another version
 * gives undefined, and the caller reads the originals.
 */
export async function readSummary<T>(store: Store, name: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const tag = formatTag(name);
  try {
    const manifest = (await store.tags.has(tag)) ? await store.getManifest(tag) : undefined;
    return manifest && schema.safeParse(await readArtifactJson(store, manifest)).data;
  } catch (error) {
    if (error instanceof ImgbuildError) return undefined;
    throw error;
  }
}

export async function writeSummary(store: Store, name: string, content: object): Promise<void> {
  const file = await writeArtifactFile(store, 'summary.json', SUMMARY_TYPE, JSON.stringify(content));
  await putArtifact(store, { artifactType: SUMMARY_TYPE, layers: [file] }, { tag: formatTag(name) });
}

function formatTag(name: string): string {
  return `summary-${name}`;
}
