import { ImgbuildError } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { formatPlatform } from '../base/names/platform.js';
import { formatReference, tagOrDigest } from '../base/names/reference.js';
import { readStoredValues } from '../catalog/facts/store.js';
import { Label, pinsIn, type Labels, type Pins } from '../catalog/labels.js';
import { valueKey, valueKind, type Values } from '../config/tags/values.js';
import { artifactTypeOf } from '../oci/artifact.js';
import { findAttachments } from '../oci/attachments.js';
import { imageLabels, imageSize, readImageTree, type PlatformImage } from '../oci/image.js';
import type { Access } from '../run/access.js';
import { findProject, imageNamed, openStaging } from '../run/image-name.js';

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
  /** Only inside the project that built it, since staging holds them. */
  readonly facts?: Values;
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
  const facts = await readFacts(access, images);
  return {
    ref: formatReference({ repository: reference.repository, digest }),
    digest,
    mediaType,
    artifactType: artifactTypeOf(root),
    annotations: root.body.annotations,
    images: images.map((each, index) => {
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
        facts: facts[index],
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

async function readFacts(access: Access, images: readonly PlatformImage[]): Promise<(Values | undefined)[]> {
  const [name] = images.flatMap((image) => imageLabels(image)[Label.flavor] ?? []);
  try {
    const project = name === undefined ? undefined : await findProject(access);
    if (!project || Object.keys(project.flavors.get(name ?? '')?.facts ?? {}).length === 0) return [];
    const staging = openStaging(access, project);
    const stored = await Promise.all(images.map((image) => readStoredValues(staging, image)));
    return stored.map((values) => {
      const facts = Object.entries(values).filter(([each]) => valueKind(each) === 'facts');
      return Object.fromEntries(facts.map(([each, { value }]) => [valueKey(each), value]));
    });
  } catch (error) {
    // The image itself can be shown without the project and its staging repository.
    if (!(error instanceof ImgbuildError) || error.code === 'interrupted') throw error;
    access.context.emit({ type: 'warning', message: `the image's facts cannot be read: ${error.message}` });
    return [];
  }
}
