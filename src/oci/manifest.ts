import { hashContent, type Digest } from '../base/names/digest.js';
import type { Platform } from '../base/names/platform.js';

export const MediaType = {
  ociIndex: 'application/vnd.oci.image.index.v1+json',
  ociManifest: 'application/vnd.oci.image.manifest.v1+json',
  ociConfig: 'application/vnd.oci.image.config.v1+json',
  dockerList: 'application/vnd.docker.distribution.manifest.list.v2+json',
  dockerManifest: 'application/vnd.docker.distribution.manifest.v2+json',
  dockerConfig: 'application/vnd.docker.container.image.v1+json',
  empty: 'application/vnd.oci.empty.v1+json',
} as const;

export type Annotations = Readonly<Record<string, string>>;

export interface Descriptor {
  readonly mediaType: string;
  readonly digest: Digest;
  readonly size: number;
  readonly platform?: Platform;
  readonly annotations?: Annotations;
  readonly artifactType?: string;
  readonly urls?: readonly string[];
  readonly data?: string;
}

/** An index has `manifests`; an image or artifact has `config` and `layers`. */
export interface ManifestBody {
  readonly schemaVersion: 2;
  readonly mediaType?: string;
  readonly artifactType?: string;
  readonly manifests?: readonly Descriptor[];
  readonly config?: Descriptor;
  readonly layers?: readonly Descriptor[];
  readonly subject?: Descriptor;
  readonly annotations?: Annotations;
}

/** The digest is over `bytes`, so a copy sends those. `body` is only for reading. */
export interface Manifest {
  readonly descriptor: Descriptor;
  readonly bytes: Buffer;
  readonly body: ManifestBody;
}

export function isIndex({ mediaType }: Pick<Descriptor, 'mediaType'>): boolean {
  return mediaType === MediaType.ociIndex || mediaType === MediaType.dockerList;
}

export function encodeManifest(body: ManifestBody & { readonly mediaType: string }): Manifest {
  const bytes = Buffer.from(JSON.stringify(body));
  return { descriptor: { mediaType: body.mediaType, digest: hashContent(bytes), size: bytes.length }, bytes, body };
}
