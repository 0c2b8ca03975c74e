import type { Registries } from '../adapters/registries.js';
import { usageError } from '../base/errors.js';
import type { RunContext } from '../base/events.js';
import { isDigest, type Digest } from '../base/names/digest.js';
import type { Stage } from '../base/names/image.js';
import { isTag, mockRepository, parseReference, type Reference } from '../base/names/reference.js';
import { runTime } from '../base/time.js';
import type { Flavor, Project, Target } from '../config/project/project.js';
import { rankTags, readGitContextForTags, type FamilyTags, type TargetTags } from '../config/project/tagging.js';
import type { Tag } from '../config/tags/evaluate.js';
import { compareReleaseOrders, formatPattern, parseReleaseOrder, type ReleaseOrder } from '../config/tags/order.js';
import type { Store } from '../oci/store.js';

const LOOKUPS_AT_ONCE = 16;

interface CatalogScope {
  readonly project: Project;
  readonly context: RunContext;
  readonly cwd: string;
  readonly registries: Registries;
  readonly mock: boolean;
}

export interface Destination {
  readonly target: Target;
  readonly tags: readonly Pick<Tag, 'name' | 'fixed'>[];
}

export interface FixedTag {
  readonly name: string;
  readonly age: ReleaseOrder;
}

/** Where one flavor and stage is released, and under which tags. */
export interface Shelf {
  readonly flavor: Flavor;
  readonly stage: Stage;
  /** The main repository. */
  readonly store: Store;
  /** For the main repository and then each mirror: what `publish` writes, and what `promote` does. */
  readonly released: readonly Destination[];
  readonly verified: readonly Destination[];
}

/** The released images of a family, as its tag rules find them. */
export class Catalog {
  readonly #run: CatalogScope;
  readonly #date?: string;
  readonly #rankings = new Map<boolean, Promise<FamilyTags>>();

  /** The date matters only to tags that hold one. */
  constructor(run: CatalogScope, date?: string) {
    this.#run = run;
    this.#date = date;
  }

  async shelf(flavor: Flavor, stage: Stage): Promise<Shelf> {
    const mock = this.#run.mock || flavor.experimental;
    const ranking = this.#rankings.get(mock) ?? this.#rank(mock);
    this.#rankings.set(mock, ranking);
    const own = (entries: readonly TargetTags[]): Destination[] =>
      entries
        .filter((entry) => entry.flavor === flavor && entry.stage === stage)
        .map(({ target, tags }) => ({
          tags,
          target: { ...target, repository: mock ? mockRepository(target.repository) : target.repository },
        }));
    const { released, verified } = await ranking;
    const [main] = own(released);
    if (!main) throw usageError('invalid-option', `${flavor.name} has no ${stage}`);
    return {
      flavor,
      stage,
      store: this.#run.registries.open(main.target.repository),
      released: own(released),
      verified: own(verified),
    };
  }

  /** A full reference, or a bare tag or digest in the shelf's repository. */
  reference({ store: { repository } }: Shelf, given: string): Reference {
    const text = given.trim();
    if (isDigest(text)) return { repository, digest: text };
    return isTag(text) ? { repository, tag: text } : parseReference(text, this.#run.cwd);
  }

  async #rank(mock: boolean): Promise<FamilyTags> {
    const { project, context } = this.#run;
    return rankTags(
      project,
      { ...runTime(project.timezone, this.#date), checkout: await readGitContextForTags(project, context) },
      mock,
    );
  }
}

/** The shelf's fixed tags, newest first. */
export async function fixedTagsOf({ store, released }: Shelf): Promise<FixedTag[]> {
  const [pattern] =
    released[0]?.tags.flatMap(({ name, fixed }) => (fixed ? (parseReleaseOrder(name) ?? []) : [])) ?? [];
  return pattern
    ? releasesLike(pattern, await store.tags.startingWith(pattern.before.split('*')[0] ?? '')).toReversed()
    : [];
}

/** The first moving tag of a list that is the flavor's own in the main repository. */
export function mainMovingTag(destinations: readonly Destination[]): string | undefined {
  return destinations[0]?.tags.find(({ fixed }) => !fixed)?.name;
}

/** What the verified tags point at. */
export async function verifiedDigest({ store, verified }: Shelf): Promise<Digest | undefined> {
  const tag = mainMovingTag(verified);
  return tag === undefined ? undefined : (await store.resolve(tag))?.digest;
}

/** The newest fixed tag of each digest, which is that release's age. Stops looking once it has them all. */
export async function newestTags(shelf: Shelf, digests: readonly Digest[]): Promise<Map<Digest, FixedTag>> {
  const tags = await fixedTagsOf(shelf);
  const found = new Map<Digest, FixedTag>();
  for (let start = 0; start < tags.length && digests.some((digest) => !found.has(digest)); start += LOOKUPS_AT_ONCE) {
    const batch = await Promise.all(
      tags
        .slice(start, start + LOOKUPS_AT_ONCE)
        .map(async (tag) => ({ tag, held: await shelf.store.resolve(tag.name) })),
    );
    for (const { tag, held } of batch) if (held && !found.has(held.digest)) found.set(held.digest, tag);
  }
  return found;
}

/** The listed tags that differ from this one only in their date or version, oldest first. */
export function releasesLike(age: ReleaseOrder, listed: Iterable<string>): FixedTag[] {
  const start = age.before.split('*')[0] ?? '';
  return [...listed]
    .flatMap((name) => {
      const own = name.startsWith(start) ? parseReleaseOrder(name) : undefined;
      return own && formatPattern(own) === formatPattern(age) ? [{ name, age: own }] : [];
    })
    .sort((left, right) => compareReleaseOrders(left.age, right.age));
}
