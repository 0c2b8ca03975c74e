import { canonicalJson } from '../base/canonical-json.js';
import { digestHex, type Digest } from '../base/names/digest.js';
import { archSlug, type Arch } from '../base/names/platform.js';
import { packArtifact, writeArtifactFile } from '../oci/artifact.js';
import { readBlob } from '../oci/content.js';
import type { Manifest } from '../oci/manifest.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';
import type { Store } from '../oci/store.js';
import { hashInputs, INPUTS_VERSION, type Inputs } from '../build/fingerprint/inputs.js';
import { Label } from './labels.js';

export const INPUTS_TYPE = 'application/vnd.imgbuild.inputs.v1+json';
export const BUILD_SECONDS = 'dev.imgbuild.build-seconds';
const MAX_INPUTS_BYTES = 64_000_000;

/** An image, or with `artifact-<name>` for its stage, a set of exported files. */
export interface Product {
  readonly flavor: string;
  readonly stage: string;
  readonly arch: Arch;
}

export interface PastBuild {
  readonly inputs: Inputs;
  readonly seconds?: number;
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

export async function storeInputs(
  store: Store,
  product: Product,
  { inputs, seconds }: PastBuild,
  date: string,
): Promise<void> {
  const fingerprint = hashInputs(inputs);
  // These are the very bytes that the fingerprint is the digest of.
  const file = await writeArtifactFile(
    store,
    'inputs.json',
    INPUTS_TYPE,
    canonicalJson({ version: INPUTS_VERSION, inputs }),
  );
  const annotations = {
    [Label.flavor]: product.flavor,
    [Label.fingerprint]: fingerprint,
    [Label.date]: date,
    [BUILD_SECONDS]: String(seconds ?? ''),
  };
  const manifest = await packArtifact(store, { artifactType: INPUTS_TYPE, layers: [file], annotations });
  await store.putManifest(manifest, { tag: StagingTag.inputs(product, fingerprint) });
  await store.putManifest(manifest, { tag: StagingTag.lastInputs(product) });
}

/** The product's most recent build on any machine. */
export async function readLastBuild(store: Store, product: Product): Promise<PastBuild | undefined> {
  const manifest = await store.getManifest(StagingTag.lastInputs(product));
  const file = manifest?.body.layers?.[0];
  const inputs = file && parseObject(await readBlob(store, file, MAX_INPUTS_BYTES))?.inputs;
  if (!isObject(inputs) || Object.values(inputs).some((value) => typeof value !== 'string')) return undefined;
  return { inputs: inputs as Inputs, seconds: Number(manifest?.body.annotations?.[BUILD_SECONDS]) || undefined };
}

/** `build` is the tag without `.inputs`. With no `fingerprint`, it is one of the tags for the last build. */
export function parseStagingTag(tag: string): { flavor: string; build: string; fingerprint?: string } | undefined {
  const [, build, flavor, fingerprint] =
    /^((.+)-(?:mealkit|final|artifact-.+)-\w+-(?:([0-9a-f]{32})|last))(?:\.inputs)?$/.exec(tag) ?? [];
  return build && flavor ? { flavor, build, fingerprint } : undefined;
}
