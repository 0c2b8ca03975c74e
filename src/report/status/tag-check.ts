import { attempt } from '../../base/attempt.js';
import { unique } from '../../base/collections.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { formatPlatform } from '../../base/names/platform.js';
import { formatRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { requireManifest } from '../../oci/content.js';
import { findLostParts } from '../../oci/copy.js';
import { attestedDigest } from '../../oci/image.js';
import { isIndex } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import type { Run } from '../../run/run.js';

/** A tag, and the repositories that must have it. */
export interface ShownTag {
  readonly tag: string;
  /** What it points at in the first of the `stores`. Absent if that one lacks it. */
  readonly digest?: Digest;
  /** Whether a history says that the first of the `stores` has got the tag. */
  readonly wasWritten?: boolean;
  readonly stores: readonly Store[];
}

export interface TagFindings {
  readonly problems: readonly string[];
  readonly unknown: readonly string[];
}

/** Finds out whether tags are whole, and whether their mirrors hold the same images. */
export class TagCheck {
  readonly #run: Run;
  readonly #lost = new Once<string[]>();

  constructor(run: Run) {
    this.#run = run;
  }

  async check(tags: readonly ShownTag[]): Promise<TagFindings> {
    const [problems, unknown]: [string[], string[]] = [[], []];
    // A repository that fails is not asked for this flavor's other tags, since each try may take a long time.
    const faults = new Map<Store, string>();
    for (const shown of tags) {
      for (const store of shown.stores) {
        const repository = formatRepository(store.repository, this.#run.project.home);
        const problem = faults.has(store)
          ? undefined
          : await attempt(
              this.#run.context.signal,
              () => this.#findProblem(store, shown),
              (reason) => void faults.set(store, reason),
            );
        if (problem !== undefined) problems.push(`${repository}:${shown.tag} ${problem}`);
        const fault = faults.get(store);
        if (fault !== undefined) unknown.push(`tags in ${repository}: ${fault}`);
      }
    }
    return { problems: unique(problems), unknown: unique(unknown) };
  }

  async #findProblem(store: Store, shown: ShownTag): Promise<string | undefined> {
    const { tag, digest, wasWritten } = shown;
    const [main = store] = shown.stores;
    if (!digest) {
      if (store === main) return wasWritten ? 'is missing, although a release was promoted to it' : undefined;
      return (await store.resolve(tag)) ? 'is in this mirror, but not in the main repository' : undefined;
    }
    const held = store === main ? digest : (await store.resolve(tag))?.digest;
    if (!held) return 'is missing from this mirror';
    const lost = await this.#listLost(store, held);
    if (lost.length > 0) return `has lost ${lost.join(', ')}`;
    // The main repository's own damage is reported once, and leaves nothing to compare with.
    if (held === digest || (await this.#listLost(main, digest)).length > 0) return undefined;
    const [own, wanted] = await Promise.all([listConfigs(store, held), listConfigs(main, digest)]);
    if (own.sort().join() === wanted.sort().join()) return undefined;
    return `points at ${shortDigest(held)}, but the main repository has ${shortDigest(digest)}`;
  }

  #listLost(store: Store, digest: Digest): Promise<string[]> {
    return this.#lost.run(`${formatRepository(store.repository)}@${digest}`, async () => {
      const root = await store.getManifest(digest);
      if (!root) return ['its index'];
      return (await findLostParts(store, root)).map(({ platform, digest: part }) =>
        platform?.os === 'linux' ? formatPlatform(platform) : shortDigest(part),
      );
    });
  }
}

/** A mirror may want other media types, or no attestations. That changes its digests, but not those of the configs. */
async function listConfigs(store: Store, digest: Digest): Promise<string[]> {
  const { descriptor, body } = await requireManifest(store, digest);
  if (!isIndex(descriptor)) return [body.config?.digest ?? digest];
  const images = (body.manifests ?? []).filter((entry) => !attestedDigest(entry));
  return (await Promise.all(images.map((entry) => listConfigs(store, entry.digest)))).flat();
}
