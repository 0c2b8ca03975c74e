import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { hashFile } from '../base/files/tree.js';
import { readBlob, writeBlob } from './content.js';
import { encodeManifest, MediaType, type Annotations, type Descriptor, type Manifest } from './manifest.js';
import { parseObject } from './parse-manifest.js';
import type { Store } from './store.js';

const MAX_JSON_BYTES = 128_000_000;

/** ORAS saves a layer under this name. */
export const TITLE = 'org.opencontainers.image.title';

export interface ArtifactParts {
  readonly artifactType: string;
  /** Already in the store. */
  readonly layers: readonly Descriptor[];
  readonly annotations?: Annotations;
  readonly subject?: Descriptor;
}

export async function writeArtifactFile(
  store: Store,
  title: string,
  mediaType: string,
  content: string,
): Promise<Descriptor> {
  return { ...(await writeBlob(store, mediaType, Buffer.from(content))), annotations: { [TITLE]: title } };
}

/** An artifact's manifest as ORAS lays it out. Its config is stored; the manifest is left to the caller to put. */
export async function packArtifact(store: Store, parts: ArtifactParts): Promise<Manifest> {
  const { artifactType, layers, annotations, subject } = parts;
  const config = await writeBlob(store, MediaType.empty, Buffer.from('{}'));
  return encodeManifest({
    schemaVersion: 2,
    mediaType: MediaType.ociManifest,
    artifactType,
    config,
    layers: layers.length > 0 ? layers : [config],
    subject: subject && { mediaType: subject.mediaType, digest: subject.digest, size: subject.size },
    annotations,
  });
}

/** Stores a file as a layer that `oras pull` saves under `title`. */
export async function uploadArtifactFile(store: Store, title: string, file: string): Promise<Descriptor> {
  const blob = {
    mediaType: 'application/octet-stream',
    digest: await hashFile(file),
    size: (await stat(file)).size,
  };
  await store.putBlob(blob, { open: () => Promise.resolve(createReadStream(file)) });
  return { ...blob, annotations: { [TITLE]: title } };
}

/** The JSON object in an artifact's first layer. Undefined if that is something else. */
export async function readArtifactJson(store: Store, { body }: Manifest): Promise<Record<string, unknown> | undefined> {
  const file = body.layers?.[0];
  return file && parseObject(await readBlob(store, file, MAX_JSON_BYTES));
}
