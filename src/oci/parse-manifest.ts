import { failure, type ImgbuildError } from '../base/errors.js';
import { digestAlgorithm, hashContent, isDigest, type Digest } from '../base/names/digest.js';
import { isTag } from '../base/names/reference.js';
import { isIndex, MediaType, type Descriptor, type Manifest, type ManifestBody } from './manifest.js';

export const MAX_MANIFEST_BYTES = 4 * 1024 * 1024;

export const MANIFEST_TYPES: readonly string[] = [
  MediaType.ociIndex,
  MediaType.ociManifest,
  MediaType.dockerList,
  MediaType.dockerManifest,
];

/** `name` is for messages. The bytes must hash to `digest`, if one is given. */
export function parseManifest(bytes: Buffer, name: string, digest?: Digest): Manifest {
  if (bytes.length > MAX_MANIFEST_BYTES) throw manifestTooLarge(name);
  const actual = checkedDigest(bytes, name, digest);
  const body = parseObject(bytes);
  if (!body) throw invalid(name, 'it is not a JSON object');
  if (body.schemaVersion !== 2) throw invalid(name, 'its schemaVersion is not 2');
  // Early OCI manifests leave their type out.
  const mediaType = body.mediaType ?? ('manifests' in body ? MediaType.ociIndex : MediaType.ociManifest);
  if (typeof mediaType !== 'string' || !MANIFEST_TYPES.includes(mediaType)) {
    throw invalid(name, 'its mediaType is not that of an OCI or Docker manifest');
  }
  // Go writes an empty list as null.
  for (const key of ['manifests', 'layers']) if (body[key] === null) body[key] = undefined;
  const flaw = findManifestProblem(body, mediaType);
  if (flaw) throw invalid(name, flaw);
  return {
    descriptor: { mediaType, digest: actual, size: bytes.length },
    bytes,
    body: body as unknown as ManifestBody,
  };
}

/** A manifest of any type. It is taken to need the descriptors under the keys that the known types and OCI's drafts use. */
export function parseUnknownManifest(bytes: Buffer, name: string, entry: Descriptor): Manifest {
  const digest = checkedDigest(bytes, name, entry.digest);
  const { mediaType, schemaVersion, config, layers, blobs, manifests } = parseObject(bytes) ?? {};
  const isKnown = isString(mediaType)
    ? MANIFEST_TYPES.includes(mediaType)
    : schemaVersion === 2 && (manifests ?? config);
  if (isKnown) return parseManifest(bytes, name, digest);
  return {
    descriptor: { mediaType: isString(mediaType) ? mediaType : entry.mediaType, digest, size: bytes.length },
    bytes,
    body: {
      schemaVersion: 2,
      layers: [config, layers, blobs].flat().filter(isDescriptor),
      manifests: [manifests].flat().filter(isDescriptor),
    },
  };
}

/** A layout keeps manifests among its blobs, so only the content tells them apart. Undefined for a plain blob. */
export function parseStoredEntry(bytes: Buffer, name: string, entry: Descriptor): Manifest | undefined {
  const body = parseObject(bytes);
  const isManifest = body?.schemaVersion === 2 || (body?.mediaType === entry.mediaType && 'blobs' in body);
  return isManifest ? parseUnknownManifest(bytes, name, entry) : undefined;
}

function checkedDigest(bytes: Buffer, name: string, digest: Digest | undefined): Digest {
  const actual = hashContent(bytes, digest && digestAlgorithm(digest));
  if (!digest || actual === digest) return actual;
  throw failure('digest-mismatch', `the manifest of ${name} has the digest ${actual}, not ${digest}`, {
    hint: 'The stored copy is damaged, or a proxy changes it. Push the image again.',
  });
}

function findManifestProblem(body: Record<string, unknown>, mediaType: string): string | undefined {
  const { manifests, config, layers, subject, annotations } = body;
  const index = isIndex({ mediaType });
  // Clients that disagree on which of the two it is would run different content under one digest.
  if (index ? (config ?? layers) : manifests) return 'it is both an index and an image';
  if (!index && !isDescriptor(config)) return 'its config is not a valid descriptor';
  const entries = (index ? manifests : layers) ?? [];
  if (!Array.isArray(entries) || !entries.every(isDescriptor)) {
    return `its ${index ? 'manifests' : 'layers'} are not all valid descriptors`;
  }
  if (subject != null && !isDescriptor(subject)) return 'its subject is not a valid descriptor';
  return isAnnotations(annotations) ? undefined : 'its annotations are not all strings';
}

export function isDescriptor(value: unknown): value is Descriptor {
  if (!isObject(value)) return false;
  const { mediaType, digest, size, platform, annotations, urls } = value;
  return (
    typeof mediaType === 'string' &&
    isDigest(digest) &&
    Number.isSafeInteger(size) &&
    Number(size) >= 0 &&
    (platform == null || isPlatform(platform)) &&
    (urls == null || Array.isArray(urls)) &&
    isAnnotations(annotations)
  );
}

function isPlatform(value: unknown): boolean {
  return isObject(value) && [value.os, value.architecture, value.variant ?? ''].every(isString);
}

function isAnnotations(value: unknown): boolean {
  return value == null || (isObject(value) && Object.values(value).every(isString));
}

function isString(value: unknown): value is string {
  return typeof value === 'string';
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined for anything but a JSON object. */
export function parseObject(json: Buffer | string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(json.toString());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Tags and digests become parts of URLs and file paths, so stores take nothing else. */
export function checkedName(tagOrDigest: string): string {
  if (isTag(tagOrDigest) || isDigest(tagOrDigest)) return tagOrDigest;
  throw failure('invalid-reference', `${JSON.stringify(tagOrDigest.slice(0, 200))} is neither a tag nor a digest`);
}

export function manifestTooLarge(name: string): ImgbuildError {
  return invalid(name, 'it is larger than 4 MiB');
}

function invalid(name: string, reason: string): ImgbuildError {
  return failure('manifest-invalid', `cannot read the manifest of ${name}: ${reason}`, {
    hint: 'Check that the reference names an image, and push it again with a current tool.',
  });
}
