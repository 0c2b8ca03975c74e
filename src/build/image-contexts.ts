import { symlink } from 'node:fs/promises';
import path from 'node:path';
import type { ClassicStore } from '../adapters/docker/classic-store.js';
import { failure } from '../base/errors.js';
import { formatPlatform, hostArch, linuxPlatform } from '../base/names/platform.js';
import { formatRepository } from '../base/names/reference.js';
import { readImageTree, type PlatformImage } from '../oci/image.js';
import { MEALKIT_IMAGE } from './dockerfile/rewrite.js';
import type { ResolvedImage } from './external-images.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import { baseImageArg } from './inputs.js';

/** The images that a job is built from, the nearest first. */
export function listImages({ mealkit, base, others }: FingerprintedBuild): ResolvedImage[] {
  return [mealkit, base, ...others.values()].filter((image) => image !== undefined);
}

/** The named contexts that pin the job's images. `folder` is the one that buildx runs in. */
export async function imageContexts(
  fingerprinted: FingerprintedBuild,
  folder: string,
  classic: ClassicStore | undefined,
): Promise<Record<string, string>> {
  const { base, mealkit, others, edits } = fingerprinted;
  const images = new Map([...others].map(([name, image]) => [edits.aliases.get(name) ?? name, image]));
  if (base?.store.repository.kind === 'layout') images.set(baseImageArg(fingerprinted), base);
  if (mealkit) images.set(edits.inheritedArgs.length > 0 ? MEALKIT_IMAGE : 'mealkit', mealkit);

  const locate = async (image: ResolvedImage, link: string): Promise<string> => {
    const { repository } = image.store;
    if (repository.kind === 'registry') return `docker-image://${formatRepository(repository)}@${image.digest}`;
    if (classic) return `docker-image://${await classic.copyIn(image.image ?? (await findToolImage(image)))}`;
    // buildx cuts the path at an "@" or ":", so it gets a relative one. Version 0.33.0 needs a tag, which none reads.
    await symlink(repository.path, path.join(folder, link), 'junction');
    return `oci-layout://${link}:latest@${image.digest}`;
  };
  const contexts: [string, string][] = [];
  for (const [name, image] of images) contexts.push([name, await locate(image, `layout-${contexts.length}`)]);
  return Object.fromEntries(contexts);
}

/** The classic store holds one platform under a name. Without the job's, the Dockerfile most likely wants the builder's. */
async function findToolImage({ store, digest, name }: ResolvedImage): Promise<PlatformImage> {
  const { images } = await readImageTree(store, digest);
  const image = images.find(({ platform }) => formatPlatform(platform) === linuxPlatform(hostArch())) ?? images[0];
  if (image) return image;
  throw failure('platform-missing', `${name} holds no image`);
}
