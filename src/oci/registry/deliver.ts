import type { Descriptor } from '../manifest.js';
import { checkedName } from '../parse-manifest.js';
import type { BlobDelivery, BlobSource, DeliveryOptions } from '../store.js';
import { RegistryError, type Purpose } from './errors.js';
import type { Remote } from './remote.js';
import { UploadSession } from './session.js';
import { upload } from './upload.js';

/** Mounts a blob where that is possible, and uploads it otherwise. Each host gets its bytes only once. */
export async function deliverBlob(
  remote: Remote,
  blob: Descriptor,
  source: BlobSource,
  options: DeliveryOptions,
): Promise<BlobDelivery> {
  const { blobRepositories, config } = remote.host;
  const origin = source.repository;
  if (origin?.kind === 'registry' && origin.host === config.name) {
    return mountOrUpload(remote, blob, source, origin.path, options);
  }
  // Each delivery waits for the one before it, so that when the first fails, only the second takes its place.
  const earlier = blobRepositories.get(blob.digest) ?? Promise.resolve(undefined);
  const delivery = earlier.then((mountFrom) => mountOrUpload(remote, blob, source, mountFrom, options));
  const ownRepository = delivery.then(
    () => remote.path,
    () => undefined,
  );
  blobRepositories.set(
    blob.digest,
    earlier.then((mountFrom) => mountFrom ?? ownRepository),
  );
  return delivery;
}

async function mountOrUpload(
  remote: Remote,
  blob: Descriptor,
  source: BlobSource,
  mountFrom: string | undefined,
  { assumeEmpty }: DeliveryOptions,
): Promise<BlobDelivery> {
  const purpose = remote.purpose('write', `upload ${checkedName(blob.digest)} to`);
  // A mount costs as much as asking whether it is needed.
  const mount =
    mountFrom === undefined || mountFrom === remote.path ? undefined : await tryMount(remote, purpose, blob, mountFrom);
  if (mount === 'mounted') return mount;
  if (!assumeEmpty && (await remote.hasBlob(blob))) {
    await mount?.cancel();
    return 'present';
  }
  await upload(remote, purpose, blob, source, mount);
  return 'sent';
}

/** A registry that will not mount opens an upload instead, or answers with an error that an upload may not meet. */
async function tryMount(
  remote: Remote,
  purpose: Purpose,
  { digest }: Descriptor,
  from: string,
): Promise<'mounted' | UploadSession | undefined> {
  const target = `blobs/uploads/?${new URLSearchParams({ mount: digest, from }).toString()}`;
  const headers = { 'content-length': 0 };
  try {
    const response = await remote.require({ method: 'POST', target, purpose, headers, mountsFrom: from });
    return response.status === 201 ? 'mounted' : new UploadSession(remote, purpose, response);
  } catch (error) {
    if (error instanceof RegistryError && error.status !== undefined && error.code !== 'rate-limited') return undefined;
    throw error;
  }
}
