import type { Digest } from '../base/names/digest.js';
import { formatPlatform } from '../base/names/platform.js';
import { formatReference, tagOrDigest } from '../base/names/reference.js';
import { Label, pinsIn, type Labels, type Pins } from '../catalog/labels.js';
import { artifactTypeOf } from '../oci/artifact.js';
import { findAttachments } from '../oci/attachments.js';
import { imageLabels, imageSize, readImageTree } from '../oci/image.js';
import type { Access } from '../run/access.js';
import { imageNamed } from '../run/image-name.js';

export interface InspectedImage {
  readonly platform: string;
  readonly digest: Digest;
  readonly mediaType: string;
  /** Compressed, in bytes. */
  readonly size: number;
  readonly layers: number;
  readonly attestations: number;
  readonly created?: string;
  readonly flavor?: string;
  readonly stage?: string;
  readonly fingerprint?: string;
  readonly base?: string;
  readonly pins: Pins;
  readonly labels: Labels;
}

export interface Inspection {
  readonly ref: string;
  readonly digest: Digest;
  readonly mediaType: string;
  readonly artifactType?: string;
  readonly annotations?: Labels;
  readonly images: readonly InspectedImage[];
  /** Signatures and other referrers. */
  readonly attachments: readonly { readonly subject: Digest; readonly digest: Digest; readonly type: string }[];
}

/** Reads manifests and configs, and no layer. */
export async function inspectImage(
  access: Access,
  { image, flavor }: { readonly image?: string; readonly flavor?: string },
): Promise<Inspection> {
  const reference = await imageNamed(access, image, flavor);
  const store = access.registries.open(reference.repository);
  const { root, images } = await readImageTree(store, tagOrDigest(reference));
  const { digest, mediaType } = root.descriptor;
  const subjects = new Set([digest, ...images.map(({ entry }) => entry.digest)]);
  const attachments = await Promise.all([...subjects].map((subject) => findAttachments(store, subject)));
  return {
    ref: formatReference({ repository: reference.repository, digest }),
    digest,
    mediaType,
    artifactType: artifactTypeOf(root),
    annotations: root.body.annotations,
    images: images.map((each) => {
      const labels = imageLabels(each);
      return {
        platform: formatPlatform(each.platform),
        digest: each.entry.digest,
        mediaType: each.entry.mediaType,
        size: imageSize(each),
        layers: each.manifest.body.layers?.length ?? 0,
        attestations: each.attestations.length,
        created: each.config.created,
        flavor: labels[Label.flavor],
        stage: labels[Label.stage],
        fingerprint: labels[Label.fingerprint],
        base: labels[Label.base],
        pins: pinsIn(labels),
        labels,
      };
    }),
    attachments: attachments.flat().map(({ subject, manifest, tag }) => ({
      subject,
      digest: manifest.descriptor.digest,
      type: tag
        ? `cosign ${tag.replace(/.*\./, '')}`
        : (artifactTypeOf(manifest) ?? manifest.body.config?.mediaType ?? ''),
    })),
  };
}
