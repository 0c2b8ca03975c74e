import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { hashFile } from '../base/files/tree.js';
import { hashContent } from '../base/names/digest.js';
import { readBlob, writeBlob } from './content.js';
import { encodeManifest, MediaType, type Annotations, type Descriptor, type Manifest } from './manifest.js';
import { parseObject } from './parse-manifest.js';
import { RegistryError } from './registry/errors.js';
import type { Store, TagWrite } from './store.js';

export const MAX_JSON_BYTES = 128_000_000;

/** ORAS saves a layer under this name. */
export const TITLE = 'org.opencontainers.image.title';
const EMPTY_FILE = 'dev.imgbuild.empty-file';
const PLAIN_TYPE = 'dev.imgbuild.artifact-type';
/** What ORAS wrote before manifests had an `artifactType`. No runtime takes it for an image. */
const PLAIN_CONFIG = 'application/vnd.unknown.config.v1+json';
const BYTES = 'application/octet-stream';
const NOTHING = Buffer.from('{}');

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
  content: string | Buffer,
): Promise<Descriptor> {
  return { ...(await writeBlob(store, mediaType, Buffer.from(content))), annotations: { [TITLE]: title } };
}

/** An artifact's manifest as ORAS lays it out. Its config is stored; the manifest is left to the caller to put. */
export async function packArtifact(store: Store, parts: ArtifactParts): Promise<Manifest> {
  const { artifactType, layers, annotations, subject } = parts;
  const config = await writeBlob(store, MediaType.empty, NOTHING);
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

/** Packs an artifact and puts it, in the plain form if the registry refuses its types. Gives what was stored. */
export async function putArtifact(store: Store, parts: ArtifactParts, write?: TagWrite): Promise<Manifest> {
  const typed = await packArtifact(store, parts);
  if (!store.cache.needsPlainArtifacts) {
    try {
      await store.putManifest(typed, write);
      return typed;
    } catch (error) {
      if (!isTypeRefusal(error)) throw error;
    }
  }
  const plain = toPlainForm(typed);
  await store.putManifest(plain, write);
  store.cache.needsPlainArtifacts = true;
  return plain;
}

/** GitLab takes only the media types on its list. */
export function isTypeRefusal(error: unknown): boolean {
  return error instanceof RegistryError && error.registryCodes.includes('MANIFEST_INVALID');
}

/** The same blobs under types that every registry knows. The artifact's own type moves to an annotation. */
export function toPlainForm(manifest: Manifest): Manifest {
  const { artifactType, config, layers, annotations, ...rest } = manifest.body;
  if (artifactType === undefined || !config) return manifest;
  return encodeManifest({
    ...rest,
    mediaType: MediaType.ociManifest,
    config: { ...config, mediaType: PLAIN_CONFIG },
    layers: layers?.map((layer) => ({ ...layer, mediaType: BYTES })),
    annotations: { ...annotations, [PLAIN_TYPE]: artifactType },
  });
}

/** Of either form. Undefined for an image. */
export function artifactTypeOf(manifest: Manifest | undefined): string | undefined {
  const { artifactType, config, annotations } = manifest?.body ?? {};
  return artifactType ?? (config?.mediaType === PLAIN_CONFIG ? annotations?.[PLAIN_TYPE] : undefined);
}

/** Stores a file as a layer that `oras pull` saves under `title`. An empty one is only noted if the registry refuses it. */
export async function uploadArtifactFile(store: Store, title: string, file: string): Promise<Descriptor> {
  const blob = { mediaType: BYTES, digest: await hashFile(file), size: (await stat(file)).size };
  try {
    await store.putBlob(blob, { open: () => Promise.resolve(createReadStream(file)) });
  } catch (error) {
    if (blob.size === 0 && error instanceof RegistryError && error.code === 'registry-refused')
      return noteEmptyFile(title);
    throw error;
  }
  return { ...blob, annotations: { [TITLE]: title } };
}

/**
 * A layer for an empty file, since ECR and Artifact Registry refuse empty blobs. Its blob is the artifact's config.
 * It has no title, or `oras pull` would save that blob as the file.
 */
export function noteEmptyFile(title: string): Descriptor {
  const { length: size } = NOTHING;
  return { mediaType: MediaType.empty, digest: hashContent(NOTHING), size, annotations: { [EMPTY_FILE]: title } };
}

export function artifactFileName({ annotations }: Descriptor): string {
  return annotations?.[TITLE] ?? annotations?.[EMPTY_FILE] ?? '';
}

export function openArtifactFile(store: Store, layer: Descriptor): Promise<Readable> {
  return layer.annotations?.[EMPTY_FILE] === undefined ? store.openBlob(layer) : Promise.resolve(Readable.from([]));
}

/** The JSON object in an artifact's first layer. Undefined if that is something else. */
export async function readArtifactJson(store: Store, { body }: Manifest): Promise<Record<string, unknown> | undefined> {
  const file = body.layers?.[0];
  return file && parseObject(await readBlob(store, file, MAX_JSON_BYTES));
}
