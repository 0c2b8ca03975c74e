import { groupBy, unique } from '../base/collections.js';
import type { Digest } from '../base/names/digest.js';
import { compareText } from '../base/text.js';
import { artifactTypeOf, MAX_JSON_BYTES, putArtifact, TITLE } from '../oci/artifact.js';
import { readBlob, writeBlob } from '../oci/content.js';
import type { Descriptor, Manifest } from '../oci/manifest.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';
import type { Store } from '../oci/store.js';

const SBOM_TYPE = 'application/spdx+json';
/** Marks an SBOM as ours. Its value is the version of the format. */
const OWN_SBOM = 'dev.imgbuild.sbom';

export function isSbom(manifest: Manifest | undefined): boolean {
  return artifactTypeOf(manifest) === SBOM_TYPE;
}

export function isOwnSbom(manifest: Manifest | undefined): boolean {
  return isSbom(manifest) && manifest?.body.annotations?.[OWN_SBOM] !== undefined;
}

/** The image's SPDX document: ours if there is one, or else anyone's. */
export async function findSbom(store: Store, subject: Digest): Promise<Manifest | undefined> {
  const found = (await store.referrers.list(subject)).filter(isSbom);
  return found.find(isOwnSbom) ?? found[0];
}

export async function readSbom(store: Store, { body }: Manifest): Promise<Buffer> {
  const file = body.layers?.[0];
  return file ? readBlob(store, file, MAX_JSON_BYTES) : Buffer.alloc(0);
}

export async function attachSbom(store: Store, subject: Descriptor, document: Buffer): Promise<Manifest> {
  const layers = [{ ...(await writeBlob(store, SBOM_TYPE, document)), annotations: { [TITLE]: 'sbom.spdx.json' } }];
  const annotations = { [OWN_SBOM]: '1' };
  const manifest = await putArtifact(store, { artifactType: SBOM_TYPE, layers, subject, annotations });
  await store.referrers.register(subject.digest, [manifest]);
  return manifest;
}

/** From each package, as `<ecosystem>/<name>`, to its versions. Undefined for what is not an SPDX document. */
export function listPackages(document: Buffer): Record<string, string> | undefined {
  const { spdxVersion, packages } = parseObject(document) ?? {};
  if (typeof spdxVersion !== 'string') return undefined;
  const found = (Array.isArray(packages) ? packages : [])
    .filter(isObject)
    // syft lists the image itself too.
    .filter(({ primaryPackagePurpose }) => primaryPackagePurpose !== 'CONTAINER')
    .flatMap(({ name, versionInfo, externalRefs }) => {
      const ecosystem = (Array.isArray(externalRefs) ? externalRefs : [])
        .filter(isObject)
        .map(({ referenceLocator }) => /^pkg:([\w.+-]+\/)/.exec(String(referenceLocator))?.[1])
        .find(Boolean);
      const version = typeof versionInfo === 'string' ? versionInfo : 'unknown';
      return typeof name === 'string' ? [{ name: `${ecosystem ?? ''}${name}`, version }] : [];
    });
  return Object.fromEntries(
    [...groupBy(found, ({ name }) => name)].map(([name, same]) => [
      name,
      unique(same.map(({ version }) => version))
        .sort(compareText)
        .join(', '),
    ]),
  );
}
