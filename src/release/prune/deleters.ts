import { ContainerPackages, isGhcr } from '../../adapters/github/packages.js';
import type { Digest } from '../../base/names/digest.js';
import type { RegistryRepository } from '../../base/names/reference.js';
import { putArtifact } from '../../oci/artifact.js';
import { RegistryError } from '../../oci/registry/errors.js';
import type { Store } from '../../oci/store.js';
import type { Access } from '../../run/access.js';

export const PROBE_TYPE = 'application/vnd.imgbuild.probe.v1';
export const PROBE_TAGS = ['imgbuild-prune-probe-a', 'imgbuild-prune-probe-b'] as const;
const BY_DIGEST_ONLY = 'this registry deletes only by digest, and that image is kept';

/** One repository's way of deleting. Each call gives the reason if the thing has to stay. */
export interface Deleter {
  /** Where deletes are rationed: sets aside enough for so many manifests, or gives the reason why they have to wait. */
  reserve?(manifests: number): string | undefined;
  /** Removes a tag from a manifest that stays. */
  untag(tag: string, hasOtherTag: boolean): Promise<string | undefined>;
  /** Removes a manifest with these tags, which are all that it has. */
  remove(digest: Digest, tags: readonly string[]): Promise<string | undefined>;
}

/** Gives each repository's deleter. Those of one prune share GitHub's hourly limit. */
export function deleters(access: Access): (store: Store) => Promise<Deleter> {
  let packages: ContainerPackages | undefined;
  return (store) => deleterFor(store, access, () => (packages ??= new ContainerPackages(access.context)));
}

async function deleterFor(store: Store, access: Access, packages: () => ContainerPackages): Promise<Deleter> {
  const { repository } = store;
  if (repository.kind === 'layout') return standardDeleter(store, () => Promise.resolve(true));
  if (access.registries.ecr.serves(repository.host)) return ecrDeleter(repository, access);
  if (!isGhcr(repository.host, access.context.env)) return standardDeleter(store, () => untagsAlone(store));
  const versions = await packages().open(repository.path);
  return {
    reserve: (manifests) => versions.reserve(manifests),
    untag: () => Promise.resolve(BY_DIGEST_ONLY),
    remove: (digest, tags) => versions.deleteVersion(digest, tags),
  };
}

function standardDeleter(store: Store, probe: () => Promise<boolean>): Deleter {
  let isSafe: Promise<boolean> | undefined;
  let deletesTags = true;
  return {
    async untag(tag, hasOtherTag) {
      if (!hasOtherTag && store.repository.kind === 'registry')
        return 'it is the last tag of a kept image, which the registry might then collect';
      return (await (isSafe ??= probe())) && (await store.deleteTag(tag)) ? undefined : BY_DIGEST_ONLY;
    },
    async remove(digest, tags) {
      // Artifact Registry refuses to delete a digest that still has tags.
      for (const tag of tags) deletesTags &&= await store.deleteTag(tag);
      const reason = await deleteByDigest(store, digest);
      return deletesTags && tags.length > 0 ? undefined : reason;
    },
  };
}

/** Gives the reason if the manifest stays. A login that may not delete at all has failed before this, on a tag. */
async function deleteByDigest(store: Store, digest: Digest): Promise<string | undefined> {
  try {
    return (await store.deleteManifest(digest)) ? undefined : 'deleting is turned off in this registry';
  } catch (error) {
    // Docker Hub answers so for as long as a tag or an index names the digest.
    if (!(error instanceof RegistryError) || error.code !== 'unauthorized' || error.status !== 403) throw error;
    return "the registry forbids deleting this image: check that the login may delete, or remove the tag on the registry's website";
  }
}

/** Some registries answer the DELETE of a tag by removing its manifest with all other tags. A throwaway one shows which kind this is. */
async function untagsAlone(store: Store): Promise<boolean> {
  const [first, second] = PROBE_TAGS;
  if (!(await store.deleteTag(first))) return false;
  const probe = await putArtifact(store, { artifactType: PROBE_TYPE, layers: [] }, { tag: first });
  await store.putManifest(probe, { tag: second });
  const isAlone =
    (await store.deleteTag(first)) && !(await store.resolve(first)) && (await store.resolve(second)) !== undefined;
  await store.deleteTag(second);
  await deleteByDigest(store, probe.descriptor.digest);
  return isAlone;
}

function ecrDeleter(repository: RegistryRepository, { registries: { ecr } }: Access): Deleter {
  return {
    untag: (imageTag, hasOtherTag) =>
      hasOtherTag
        ? ecr.deleteImage(repository, { imageTag })
        : Promise.resolve('ECR deletes an image with its last tag, and that image is kept'),
    remove: (imageDigest) => ecr.deleteImage(repository, { imageDigest }),
  };
}
