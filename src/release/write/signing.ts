import { allFinished } from '../../base/collections.js';
import { ImgbuildError } from '../../base/errors.js';
import { attachSbom, findSbom } from '../../catalog/sbom.js';
import { attachSignature, listBundles, signerOf } from '../../catalog/signatures.js';
import type { Descriptor, Manifest } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import type { ReleaseTools } from '../../run/release-tools.js';
import type { Assembly } from './assembly.js';
import type { Selection } from './selection.js';

/** Makes one signature or SBOM, and attaches it. Its subject must be in the repository. */
export type Addition = () => Promise<Manifest>;

interface SigningRequest {
  readonly store: Store;
  readonly assembly: Assembly;
  readonly selection: Selection;
  readonly tools: ReleaseTools;
  readonly mock: boolean;
  readonly isRollback?: boolean;
}

/** Stops a release whose program or key is missing. A rollback is urgent, so it needs them only for what it must make. */
export async function checkTools(tools: ReleaseTools, mock: boolean, isRollback = false): Promise<void> {
  if (isRollback) return;
  await tools.signer(mock);
  await tools.sbomMaker();
}

/** The signatures and SBOMs that a release lacks in one repository. Writes nothing. */
export async function planAdditions(request: SigningRequest): Promise<Addition[]> {
  return (await allFinished([planSignatures(request), planSboms(request)])).flat();
}

async function planSignatures(request: SigningRequest): Promise<Addition[]> {
  const { store, assembly, selection, tools, mock } = request;
  const all = [assembly.root.descriptor, ...assembly.images.map(({ descriptor }) => descriptor)];
  const subjects = [...new Map(all.map((each) => [each.digest, each])).values()];
  const wasSigned = async ({ digest }: Descriptor): Promise<boolean> =>
    (await listBundles(store, digest)).some(signerOf);
  const signer = await unlessNeedless(request, tools.signer(mock), () => subjects.map(wasSigned));
  if (!signer) return [];
  const sources = new Set(selection.images.map((image) => image.store));
  const planned = subjects.map(async (subject): Promise<Addition[]> => {
    if (await signer.hasSigned(store, subject.digest)) return [];
    const elsewhere = await allFinished([...sources].map((source) => signer.hasSigned(source, subject.digest)));
    // A wrong password must show before the first write.
    if (!elsewhere.includes(true)) await signer.unlock();
    return [
      async () => attachSignature(store, subject, await signer.sign(store.repository, subject.digest), signer.id),
    ];
  });
  return (await allFinished(planned)).flat();
}

async function planSboms(request: SigningRequest): Promise<Addition[]> {
  const { store, assembly, tools } = request;
  const maker = await unlessNeedless(request, tools.sbomMaker(), () =>
    assembly.images.map(async ({ descriptor }) => (await findSbom(store, descriptor.digest)) !== undefined),
  );
  if (!maker) return [];
  const planned = assembly.images.map(async ({ source, descriptor }): Promise<Addition[]> => {
    if (await maker.isListed(source, store, descriptor.digest)) return [];
    await maker.isListed(source, source.store, source.entry.digest);
    return [async () => attachSbom(store, descriptor, await maker.make(source))];
  });
  return (await allFinished(planned)).flat();
}

/** Undefined for a tool that is missing, if this is a rollback and all of that tool's work is there already. */
async function unlessNeedless<T>(
  { isRollback }: SigningRequest,
  opening: Promise<T>,
  areDone: () => Promise<boolean>[],
): Promise<T | undefined> {
  try {
    return await opening;
  } catch (error) {
    if (isRollback && error instanceof ImgbuildError && (await allFinished(areDone())).every(Boolean)) return undefined;
    throw error;
  }
}
