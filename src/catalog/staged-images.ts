import { digestHex, type Digest } from '../base/names/digest.js';
import { archSlug, type Arch } from '../base/names/platform.js';
import type { Manifest } from '../oci/manifest.js';
import type { Store } from '../oci/store.js';

export const BUILD_SECONDS = 'dev.imgbuild.build-seconds';

/** An image, or with `artifact-<name>` for its stage, a set of exported files. */
export interface Product {
  readonly flavor: string;
  readonly stage: string;
  readonly arch: Arch;
}

/** The tags that one product has in staging. */
export const StagingTag = {
  /** Builders push here, since the `docker` driver cannot push by digest. Nothing ever reads it. */
  scratch: (product: Product): string => `${stem(product)}-last`,
  built: (product: Product, fingerprint: Digest): string => `${stem(product)}-${digestHex(fingerprint).slice(0, 32)}`,
  inputs: (product: Product, fingerprint: Digest): string => `${StagingTag.built(product, fingerprint)}.inputs`,
  lastInputs: (product: Product): string => `${StagingTag.scratch(product)}.inputs`,
};

function stem({ flavor, stage, arch }: Product): string {
  return `${flavor}-${stage}-${archSlug(arch)}`;
}

/** Gives the digest that the tag ends up holding, which may be that of another runner with the same fingerprint. */
export async function claimFingerprint(store: Store, tag: string, built: Manifest): Promise<Digest> {
  await store.putManifest(built, { tag });
  return (await store.resolve(tag))?.digest ?? built.descriptor.digest;
}

/** `build` is the tag without `.inputs`. With no `fingerprint`, it is one of the tags for the last build. */
export function parseStagingTag(tag: string): { flavor: string; build: string; fingerprint?: string } | undefined {
  const [, build, flavor, fingerprint] =
    /^((.+)-(?:mealkit|final|artifact-.+)-\w+-(?:([0-9a-f]{32})|last))(?:\.inputs)?$/.exec(tag) ?? [];
  return build && flavor ? { flavor, build, fingerprint } : undefined;
}
