import { ImgbuildError } from '../../base/errors.js';
import type { Digest } from '../../base/names/digest.js';
import { toArch, type Arch } from '../../base/names/platform.js';
import { formatRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { Label } from '../../catalog/labels.js';
import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { StagingTag } from '../../catalog/staged-images.js';
import type { Flavor } from '../../config/project/project.js';
import { imageLabels, readImageTree, type PlatformImage } from '../../oci/image.js';
import type { Store } from '../../oci/store.js';
import { withMock, type Run } from '../../run/run.js';

/** How many of a parent's releases are tried on each side of a child's date. */
const MOST_TRIED = 5;

/** A child stands on its parent's mealkit, but suites run on final images. This finds the one that goes with a mealkit. */
export class ParentFinals {
  readonly #run: Run;
  readonly #releases = new Once<FlavorReleases>();
  readonly #images = new Once<readonly PlatformImage[]>();

  constructor(run: Run) {
    this.#run = run;
  }

  /**
   * The flavor's final image that is `base` or is built on it: in its newest release, else in one from around `date`,
   * else its last build. The labels decide, so a tag only says where to look.
   */
  async find(flavor: Flavor, base: Digest, arch: Arch, date?: string): Promise<PlatformImage | undefined> {
    const fits = (image: PlatformImage): boolean =>
      toArch(image.platform) === arch &&
      (imageLabels(image)[Label.mealkit] === base || image.manifest.descriptor.digest === base);
    const lastBuild = StagingTag.scratch({ flavor: flavor.name, stage: 'final', arch });
    const search = async (run: Run): Promise<PlatformImage | undefined> => {
      const key = `${flavor.name} ${String(run.mock)}`;
      const releases = await this.#releases.run(key, () => Promise.resolve(run.releases.open(flavor)));
      for await (const digest of listCandidates(releases, date)) {
        const found = digest && (await this.#read(releases.store, digest)).find(fits);
        if (found) return found;
      }
      const built = await run.staging.own.resolve(lastBuild);
      return built && (await this.#read(run.staging.own, built.digest)).find(fits);
    };
    const own = await search(this.#run);
    // A mock run builds on real images too, but may have no access to their repositories.
    return own ?? (this.#run.mock ? search(withMock(this.#run, false)).catch(ignoreNoAccess) : undefined);
  }

  #read(store: Store, digest: Digest): Promise<readonly PlatformImage[]> {
    return this.#images.run(
      `${formatRepository(store.repository)} ${digest}`,
      async () => (await readImageTree(store, digest, this.#run.staging.readable)).images,
    );
  }
}

async function* listCandidates(releases: FlavorReleases, date = ''): AsyncGenerator<Digest | undefined> {
  yield releases.newest();
  const all = await releases.list();
  const place = all.filter(({ time }) => (time?.date ?? '') > date).length;
  const later = all.slice(Math.max(place - MOST_TRIED, 0), place);
  for (const { tag } of [...all.slice(place, place + MOST_TRIED), ...later]) yield releases.resolve(tag);
}

function ignoreNoAccess(error: unknown): undefined {
  if (!(error instanceof ImgbuildError) || error.code !== 'unauthorized') throw error;
}
