import { digestHex, type Digest } from '../../base/names/digest.js';
import { factsTag } from '../../catalog/facts/store.js';
import type { Labels } from '../../catalog/labels.js';
import { isOwnSbom } from '../../catalog/sbom.js';
import { signerOf } from '../../catalog/signatures.js';
import { VERDICT_TYPE } from '../../catalog/verdicts/artifact-type.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import { storedBlobs } from '../../oci/content.js';
import type { Descriptor, Manifest } from '../../oci/manifest.js';
import { MANIFEST_TYPES } from '../../oci/parse-manifest.js';

const KEY_LENGTH = 12;
export const NO_CHILDREN: readonly Digest[] = [];

/** What prune needs to know of a manifest that stays. It follows from the digest, so it never goes out of date. */
export interface Outline {
  readonly children: readonly Digest[];
  /** The keys of everything else that it names, end to end. */
  readonly blobs: string;
  readonly type?: string;
  readonly created?: string;
  /** imgbuild attached it to an image, and removes it with that. */
  readonly isAttachment?: boolean;
  /** The tag that an image's facts would have. */
  readonly facts?: string;
  /** Filled in when first asked for. */
  labels?: readonly Labels[];
}

export function outlineOf(manifest: Manifest): Outline {
  const type = artifactTypeOf(manifest);
  const children = listChildren(manifest);
  const others = (manifest.body.manifests ?? []).filter((entry) => !children.includes(entry));
  return {
    children: children.map(({ digest }) => digest),
    blobs: [...storedBlobs(manifest), ...others].map(({ digest }) => blobKey(digest)).join(''),
    type,
    created: manifest.body.annotations?.['org.opencontainers.image.created'],
    isAttachment: type === VERDICT_TYPE || isOwnSbom(manifest) || signerOf(manifest) !== undefined || undefined,
    facts: manifest.body.config && type === undefined ? factsTag(manifest) : undefined,
  };
}

export function listChildren({ body }: Manifest): Descriptor[] {
  return (body.manifests ?? []).filter(({ mediaType }) => MANIFEST_TYPES.includes(mediaType));
}

/** Short, to save memory. If two blobs share a key, one is at worst taken to be still in use. */
export function blobKey(digest: Digest): string {
  return digestHex(digest).slice(0, KEY_LENGTH);
}

export function* listBlobKeys({ blobs }: Outline): Generator<string> {
  for (let start = 0; start < blobs.length; start += KEY_LENGTH) yield blobs.slice(start, start + KEY_LENGTH);
}
