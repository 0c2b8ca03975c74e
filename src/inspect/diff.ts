import type { Commit } from '../adapters/git/history.js';
import { allFinished, mapValues } from '../base/collections.js';
import { describeError, ImgbuildError, usageError } from '../base/errors.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import { formatPlatform, parseArchFlag, toArch } from '../base/names/platform.js';
import { formatReference, tagOrDigest } from '../base/names/reference.js';
import { Once } from '../base/once.js';
import { pinsIn } from '../catalog/labels.js';
import { findSbom, listPackages, readSbom } from '../catalog/sbom.js';
import { COMMIT } from '../config/sources/manifest.js';
import { imageLabels, readImageTree, type PlatformImage } from '../oci/image.js';
import type { Access } from '../run/access.js';
import { imageNamed } from '../run/image-name.js';
import { Upstreams } from '../run/pins/upstreams.js';
import { Checkouts } from './checkouts.js';
import { comparePlatform, type PlatformDiff, type Side, type SourceChange } from './differences.js';

export interface DiffOptions {
  readonly from: string;
  readonly to: string;
  /** Default: every platform that both have. */
  readonly arch?: readonly string[];
  /** Git checkouts in the images, whose commits are read from the layers. */
  readonly repoDirs?: readonly string[];
  /** False leaves out the commit lists, which are fetched from the sources' upstreams. */
  readonly commits?: boolean;
}

export interface ImageDiff {
  readonly from: string;
  readonly to: string;
  readonly platforms: readonly PlatformDiff[];
  readonly addedPlatforms: readonly string[];
  readonly removedPlatforms: readonly string[];
}

/** Downloads no layer, unless `repoDirs` asks for it. */
export async function diffImages(access: Access, options: DiffOptions): Promise<ImageDiff> {
  const archs = options.arch?.length ? options.arch.map(parseArchFlag) : undefined;
  const read = async (name: string): Promise<{ ref: string; images: Map<string, PlatformImage> }> => {
    const reference = await imageNamed(access, name);
    const { root, images } = await readImageTree(access.registries.open(reference.repository), tagOrDigest(reference));
    const wanted = images.filter(({ platform }) => archs?.includes(toArch(platform)) ?? true);
    if (wanted.length === 0)
      throw usageError('platform-missing', `${name} has no image${archs ? ` for ${archs.join(', ')}` : ''}`);
    const ref = formatReference({ repository: reference.repository, digest: root.descriptor.digest });
    return { ref, images: new Map(wanted.map((image) => [formatPlatform(image.platform), image])) };
  };
  const [before, after] = await Promise.all([read(options.from), read(options.to)]);
  const checkouts = new Checkouts(options.repoDirs ?? []);
  const readSide = async (image: PlatformImage): Promise<Side> => {
    const found = await checkouts.of(image);
    const absent =
      options.repoDirs?.filter((folder) => !(folder.replace(/\/*$/, '').replace(/.*\//, '') in found)) ?? [];
    for (const folder of absent)
      access.context.emit({ type: 'warning', message: `${folder} is not a git checkout in ${image.entry.digest}` });
    const labelled = pinsIn(imageLabels(image));
    return { image, pins: { ...labelled, ...mapValues(found, (pin, name) => ({ ...labelled[name], ...pin })) } };
  };
  const platforms: PlatformDiff[] = [];
  for (const [platform, image] of after.images) {
    const earlier = before.images.get(platform);
    if (!earlier) continue;
    const [from, to] = await readPackages([earlier, image]);
    platforms.push(
      comparePlatform({ ...(await readSide(earlier)), packages: from }, { ...(await readSide(image)), packages: to }),
    );
  }
  return {
    from: before.ref,
    to: after.ref,
    platforms: options.commits === false ? platforms : await withCommits(access, platforms),
    addedPlatforms: [...after.images.keys()].filter((platform) => !before.images.has(platform)),
    removedPlatforms: [...before.images.keys()].filter((platform) => !after.images.has(platform)),
  };
}

/** Downloads nothing unless all the images have an SBOM. */
async function readPackages(images: readonly PlatformImage[]): Promise<Side['packages'][]> {
  const sboms = await allFinished(images.map(({ store, entry }) => findSbom(store, entry.digest)));
  if (!sboms.every(Boolean)) return [];
  return allFinished(
    images.map(async ({ store }, index) => sboms[index] && listPackages(await readSbom(store, sboms[index]))),
  );
}

function withCommits({ cwd, context }: Access, platforms: readonly PlatformDiff[]): Promise<PlatformDiff[]> {
  return inTemporaryFolder((clones) => {
    const upstreams = new Upstreams(cwd, () => Promise.resolve(clones), context);
    const lists = new Once<Commit[] | undefined>();
    const complete = async (change: SourceChange): Promise<SourceChange> => {
      const { name, url, from = '', to = '' } = change;
      if (url === undefined || !COMMIT.test(from) || !COMMIT.test(to)) return change;
      const list = (): Promise<Commit[] | undefined> =>
        upstreams.commitsBetween(name, url, from, to).catch((error: unknown) => {
          context.signal.throwIfAborted();
          if (!(error instanceof ImgbuildError)) throw error;
          context.emit({ type: 'warning', message: `cannot list the commits of ${name}: ${describeError(error)}` });
          return undefined;
        });
      return { ...change, commits: await lists.run(`${name} ${from} ${to}`, list) };
    };
    return allFinished(
      platforms.map(async (diff) => ({ ...diff, sources: await allFinished(diff.sources.map(complete)) })),
    );
  });
}
