import { canonicalJson } from '../../base/canonical-json.js';
import { digestHex } from '../../base/names/digest.js';
import { Label } from '../../catalog/labels.js';
import { BUILD_SECONDS, StagingTag, type Product } from '../../catalog/staged-images.js';
import type { PinnedPatch } from '../../config/sources/pins.js';
import { putArtifact, writeArtifactFile } from '../../oci/artifact.js';
import { readBlob } from '../../oci/content.js';
import { isObject, parseObject } from '../../oci/parse-manifest.js';
import type { Store } from '../../oci/store.js';
import { hashInputs, INPUTS_VERSION, type Inputs } from './inputs.js';

const INPUTS_TYPE = 'application/vnd.imgbuild.inputs.v1+json';
const MAX_INPUTS_BYTES = 64_000_000;

export interface PastBuild {
  readonly inputs: Inputs;
  readonly seconds?: number;
}

export async function storeInputs(
  store: Store,
  product: Product,
  { inputs, seconds }: PastBuild,
  date: string,
  /** A named release needs them, and by then the project's patch files may have changed. */
  patches: readonly PinnedPatch[] = [],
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
  const patchFiles = await Promise.all(
    patches.map(({ digest, content }) =>
      writeArtifactFile(store, `${digestHex(digest)}.patch`, 'text/x-diff', content),
    ),
  );
  const parts = { artifactType: INPUTS_TYPE, layers: [file, ...patchFiles], annotations };
  const manifest = await putArtifact(store, parts, { tag: StagingTag.inputs(product, fingerprint) });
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
