import * as z from 'zod';
import { parseStored } from '../../base/files/stored.js';
import { digestHex } from '../../base/names/digest.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';
import { manifestName } from '../../oci/content.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Manifest } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import type { Staging } from '../staging.js';

export const FACTS_TYPE = 'application/vnd.imgbuild.facts.v1+json';
const FACTS_VERSION = 1;

const factsSchema = z.object({
  version: z.literal(FACTS_VERSION),
  /** By names such as `facts.python`. The args and matrix versions that tags use are kept too, as the build had them. */
  values: z.record(z.string(), z.object({ value: z.string(), definition: z.string().optional() })),
});

export type StoredValues = z.output<typeof factsSchema>['values'];

/** It goes by the digest of the image's config, which stays the same under Docker's media types. */
export function factsTag({ body, descriptor }: Manifest): string {
  return `facts-${digestHex((body.config ?? descriptor).digest).slice(0, 40)}`;
}

export function isFactsTag(tag: string): boolean {
  return /^facts-[0-9a-f]{40}$/.test(tag);
}

/** A mock run's own values come before the real ones. */
export async function readStoredValues(staging: Staging, { manifest }: PlatformImage): Promise<StoredValues> {
  const found = await staging.askEach((store) => readFrom(store, factsTag(manifest)));
  return Object.fromEntries(found.flatMap((values) => Object.entries(values)));
}

export async function storeValues(staging: Staging, { manifest }: PlatformImage, values: StoredValues): Promise<void> {
  const store = staging.own;
  await staging.prepare();
  const text = `${JSON.stringify({ version: FACTS_VERSION, values }, null, 2)}\n`;
  const layers = [await writeArtifactFile(store, 'facts.json', FACTS_TYPE, text)];
  const annotations = {
    'dev.imgbuild.subject': manifest.descriptor.digest,
    'org.opencontainers.image.created': new Date().toISOString(),
  };
  await putArtifact(store, { artifactType: FACTS_TYPE, layers, annotations }, { tag: factsTag(manifest) });
}

async function readFrom(store: Store, tag: string): Promise<StoredValues | undefined> {
  const manifest = await store.getManifest(tag);
  const about = {
    file: manifestName(store, tag),
    noun: 'list of facts',
    hint: 'Delete that tag, and run "imgbuild flavor" again.',
  };
  return manifest && parseStored(factsSchema, FACTS_VERSION, await readArtifactJson(store, manifest), about).values;
}
