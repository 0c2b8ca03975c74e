import { symlink } from 'node:fs/promises';
import path from 'node:path';
import type { ClassicStore } from '../adapters/docker/classic-store.js';
import { failure } from '../base/errors.js';
import { formatPlatform, hostArch, linuxPlatform, parseArch, runnableArchs, toArch } from '../base/names/platform.js';
import { formatRepository } from '../base/names/reference.js';
import { expandWord, type Lookup } from '../config/dockerfile/words.js';
import { readImageTree, type PlatformImage } from '../oci/image.js';
import { LOCAL_BASE } from './build-args.js';
import type { BuildContext } from './build-context.js';
import { expandContext } from './context-images.js';
import { findContext, platformFlag } from './dockerfile/chains.js';
import { MEALKIT_IMAGE } from './dockerfile/rewrite.js';
import type { ResolvedImage } from './external-images.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import { baseImageArg } from './inputs.js';

/** A context that `imageContexts` makes of an on-disk image: the name of its link, and its digest. */
export const LAYOUT_CONTEXT = /^oci-layout:\/\/(layout-\d+):latest@(.*)$/;

/** The images that a job is built from, the nearest first. */
export function listImages({ mealkit, base, others }: FingerprintedBuild): ResolvedImage[] {
  return [mealkit, base, ...others.values()].filter((image) => image !== undefined);
}

/**
 * The flavor's contexts that go to the builder as they are written. It would look up even an image that no needed
 * stage reads, so those are left out. A context can also stand in for the frontend that `# syntax=` names.
 */
export function givenContexts(
  { job, spec, dependencies, others }: FingerprintedBuild,
  { context }: BuildContext,
): Record<string, string> {
  const { flavor, recipe } = job;
  const names = Object.keys(flavor.contexts);
  const frontend = findContext(
    names,
    (spec.args.BUILDKIT_SYNTAX ?? recipe.dockerfile.directives.syntax)?.split(' ')[0],
  );
  const given = names.filter((name) => !others.has(name) && (dependencies.paths.has(name) || name === frontend));
  return Object.fromEntries(given.map((name) => [name, expandContext(flavor, name, context.env)]));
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
    if (classic) {
      const only = image.image ?? (await findToolImage(image));
      checkOnlyPlatform(fingerprinted, image, only);
      return `docker-image://${await classic.copyIn(only)}`;
    }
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

/** For any other platform, the builder would look for the engine's private name of the image in a registry. */
function checkOnlyPlatform(
  { job, dependencies, base, others }: FingerprintedBuild,
  image: ResolvedImage,
  only: PlatformImage,
): void {
  const { globals, escape } = dependencies.scope;
  const builder: Record<string, string> = {
    BUILDPLATFORM: linuxPlatform(hostArch()),
    BUILDARCH: hostArch(),
    BUILDOS: 'linux',
  };
  const lookup: Lookup = (name) => globals.lookup(name) ?? builder[name];
  for (const stage of dependencies.stages.keys()) {
    const { base: name = '', stages } = dependencies.findChain(stage);
    const flag = stages[0] === stage ? platformFlag(stage) : undefined;
    const wanted = flag && expandWord(flag, lookup, escape);
    if (!wanted || (name === LOCAL_BASE ? base : others.get(name)) !== image) continue;
    if (runnableArchs(parseArch(wanted)).includes(toArch(only.platform))) continue;
    throw failure('platform-missing', "Docker's classic image store takes only one platform of an on-disk image", {
      hint: 'Put that image in a registry, or turn on the containerd image store.',
      location: { file: job.recipe.dockerfile.name, line: stage.from.line },
    });
  }
}
