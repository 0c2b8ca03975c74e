import { usageError } from '../../base/errors.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { formatPlatform } from '../../base/names/platform.js';
import { formatRepository } from '../../base/names/reference.js';
import { compareText } from '../../base/text.js';
import type { Target } from '../../config/project/project.js';
import { hasDockerType, toDockerManifest } from '../../oci/docker-types.js';
import { ATTESTED_DIGEST, REFERENCE_TYPE, type PlatformImage } from '../../oci/image.js';
import {
  encodeManifest,
  isIndex,
  MediaType,
  type Annotations,
  type Descriptor,
  type Manifest,
} from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import type { Selection } from './selection.js';

export interface AssemblyPart {
  readonly store: Store;
  readonly descriptor: Descriptor;
  /** The manifest that is published in its place, with the same blobs. */
  readonly converted?: Manifest;
  readonly spares?: readonly Store[];
}

/** A release in the form that one target wants. */
export interface Assembly {
  readonly root: Manifest;
  readonly parts: readonly AssemblyPart[];
  /** Each platform image, and the manifest that it has in this form. */
  readonly images: readonly { readonly source: PlatformImage; readonly descriptor: Descriptor }[];
  /** The digests that stay as they are, so that their signatures and referrers still apply. */
  readonly subjects: readonly { readonly store: Store; readonly digest: Digest }[];
  readonly warnings: readonly string[];
}

export interface Shape {
  /** Write an index even for a single plain manifest. */
  readonly alwaysIndex?: boolean;
  readonly annotations?: Annotations;
  /** A flavor's annotations, which a target with Docker's media types goes without. `keep` takes the source's. */
  readonly flavorAnnotations?: Annotations | 'keep';
}

export function assemble(
  { images, lone }: Selection,
  target: Target,
  { alwaysIndex, annotations: given = {}, flavorAnnotations = {} }: Shape,
): Assembly {
  const wantsDocker = target.mediaTypes === 'docker';
  const wanted = flavorAnnotations === 'keep' ? (lone?.root.body.annotations ?? {}) : flavorAnnotations;
  const annotations = { ...(wantsDocker ? {} : wanted), ...given };
  const isAnnotated = Object.keys(annotations).length > 0;
  if (wantsDocker && isAnnotated) {
    throw usageError('invalid-option', "Docker's media types cannot hold annotations", {
      hint: 'Ask for one or the other.',
    });
  }
  // Docker's lists have no annotations to tie an attestation to its image.
  const listAttestations = (image: PlatformImage): readonly Descriptor[] =>
    target.attestations && !wantsDocker ? image.attestations : [];
  const members = images.map((image) => ({
    image,
    manifest: wantsDocker ? toDockerManifest(image.manifest) : image.manifest,
  }));
  const published = members.map(({ image, manifest }) => ({ source: image, descriptor: manifest.descriptor }));
  const kept = members.filter(({ image, manifest }) => manifest === image.manifest).map(({ image }) => image);
  const subjects = kept.flatMap(({ store, entry }) => [{ store, digest: entry.digest }]);

  const addsAnnotations = isAnnotated && flavorAnnotations !== 'keep';
  const needsIndex = alwaysIndex === true || addsAnnotations || !lone || isIndex(lone.root.descriptor);
  const fitsAsItIs =
    lone &&
    !addsAnnotations &&
    needsIndex === isIndex(lone.root.descriptor) &&
    images.every((image) => listAttestations(image).length === image.attestations.length) &&
    (!wantsDocker || (kept.length === images.length && hasDockerType(lone.root.descriptor)));
  if (fitsAsItIs) {
    const { store, root, spares } = lone;
    const own = [root.descriptor, ...lone.others].map(({ digest }) => ({ store, digest }));
    return {
      root,
      images: published,
      parts: [{ store, descriptor: root.descriptor, spares }],
      subjects: [...subjects, ...own],
      warnings: [],
    };
  }

  if (members.length === 0) {
    throw usageError('invalid-option', 'the source holds no runnable image, so its index cannot be rewritten', {
      hint: 'Leave out the options that change the index, and it is copied as it is.',
    });
  }
  const warnings = members
    .filter(({ image, manifest }) => manifest !== image.manifest)
    .map(
      ({ image, manifest }) =>
        `Docker's media types change the digest of ${formatPlatform(image.platform)}: ${shortDigest(image.entry.digest)} → ${shortDigest(manifest.descriptor.digest)}`,
    );
  if (wantsDocker && flavorAnnotations !== 'keep' && Object.keys(wanted).length > 0)
    warnings.push(
      `${formatRepository(target.repository)} gets no annotations, because Docker's media types cannot hold them`,
    );
  if (lone?.others.length) warnings.push('the index is rewritten, so its entries that are not images are left out');
  const parts: AssemblyPart[] = members.flatMap(({ image, manifest }) => [
    {
      store: image.store,
      descriptor: image.manifest.descriptor,
      converted: manifest === image.manifest ? undefined : manifest,
    },
    ...listAttestations(image).map((descriptor) => ({ store: image.store, descriptor, spares: lone?.spares })),
  ]);
  const [only] = members;
  if (!needsIndex && only) return { root: only.manifest, images: published, parts, subjects, warnings };

  const entries = [
    ...members.map(({ image, manifest }) => ({ ...bare(manifest.descriptor), platform: image.platform })),
    ...images.flatMap((image) =>
      listAttestations(image)
        .toSorted((left, right) => compareText(left.digest, right.digest))
        .map((each) => attestationEntry(each, image)),
    ),
  ];
  const isDockerList = !isAnnotated && entries.every(hasDockerType);
  if (!isDockerList && members.some(({ manifest }) => hasDockerType(manifest.descriptor))) {
    warnings.push("the OCI index holds manifests with Docker's media types, a mix that a few registries refuse");
  }
  const root = encodeManifest({
    schemaVersion: 2,
    mediaType: isDockerList ? MediaType.dockerList : MediaType.ociIndex,
    manifests: entries,
    annotations: isAnnotated
      ? Object.fromEntries(Object.entries(annotations).sort(([left], [right]) => compareText(left, right)))
      : undefined,
  });
  return { root, images: published, parts, subjects, warnings };
}

/** An entry holds nothing of the run that built or wrapped the image, so an unchanged image keeps its index. */
function bare({ mediaType, digest, size }: Descriptor): Descriptor {
  return { mediaType, digest, size };
}

function attestationEntry(attestation: Descriptor, { entry }: PlatformImage): Descriptor {
  return {
    ...bare(attestation),
    annotations: { [ATTESTED_DIGEST]: entry.digest, [REFERENCE_TYPE]: 'attestation-manifest' },
    platform: { architecture: 'unknown', os: 'unknown' },
  };
}
