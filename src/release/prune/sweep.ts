import { allFinished, groupBy } from '../../base/collections.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { subjectKeyOfTag } from '../../catalog/verdicts/store.js';
import { PROBE_TAGS, PROBE_TYPE, type Deleter } from './deleters.js';
import type { DigestMap } from './digest-map.js';
import type { Outline } from './outline.js';
import { isOwnAttachment } from './ownership.js';
import type { RepositoryScan } from './repository-scan.js';

/** Up to this many tags, all are read again before every single delete. */
const SMALL = 200;
const MOST_AT_ONCE = 200;
/** Such a tag is not expected to move, so in a large repository only the others are read again. */
const SETTLED_TAG = /\d{4}-?\d\d-?\d\d|[0-9a-f]{16}|^history-|^channel-/;

export interface Removal {
  readonly removed: string[];
  readonly stuck: { readonly tag: string; readonly reason: string }[];
  /** Of the manifests and blobs that nothing in the repository names any more. */
  bytes: number;
}

interface Outcome {
  readonly kept: DigestMap<Outline>;
  /** The lists of attachments whose subject is not kept. */
  readonly orphaned: readonly string[];
}

/** Works out what can go from one repository along with its expired tags, and removes it. */
export class Sweep {
  readonly #scan: RepositoryScan;
  readonly #expired = new Map<string, Digest>();
  readonly #pinned: Digest[];
  /** Worked out when it is next needed, since each pass over a large repository takes much memory. */
  #outcome?: Outcome;

  /** `pinned` stay although no tag may name them. */
  constructor(scan: RepositoryScan, pinned: Iterable<Digest>) {
    this.#scan = scan;
    this.#pinned = [...pinned];
    const isProbe = (tag: string): boolean => scan.manifests.get(scan.tags.get(tag) ?? 'sha256:')?.type === PROBE_TYPE;
    this.expire(PROBE_TAGS.filter(isProbe));
  }

  get kept(): DigestMap<Outline> {
    return (this.#outcome ??= this.#findOutcome()).kept;
  }

  get hasWork(): boolean {
    return this.#doomedTags().size > 0;
  }

  expire(tags: readonly string[]): void {
    for (const tag of tags) {
      const digest = this.#scan.tags.get(tag);
      if (digest) this.#expired.set(tag, digest);
    }
    this.#outcome = undefined;
  }

  /** With no deleter, only says what would go. Parents go before their children, so that a kill breaks no tag. */
  async run(removal: Removal, deleter?: Deleter, confirmLease?: () => Promise<void>): Promise<void> {
    const scan = this.#scan;
    const deleted = new Set<Digest>();
    if (deleter?.reserve) this.#postponeExcess(removal, deleter);
    const tagged = groupBy(this.#doomedTags(), ([, digest]) => digest);
    const size = scan.tags.size <= SMALL ? 1 : Math.min(MOST_AT_ONCE, Math.ceil(scan.tags.size / 25));
    const levels = this.#levels(tagged.keys());
    const content = await scan.readContent(levels.flat());
    let freed;
    try {
      for (const level of levels) {
        for (let start = 0; start < level.length; start += size) {
          const batch = level
            .slice(start, start + size)
            .map((digest) => ({ digest, tags: tagged.get(digest)?.map(([tag]) => tag) ?? [] }));
          if (deleter) await this.#lookAgain(batch.flatMap(({ tags }) => tags));
          await confirmLease?.();
          const tagsByDigest = groupBy(
            this.#listTagsOn(new Set(batch.map(({ digest }) => digest))),
            ([, digest]) => digest,
          );
          const before = removal.stuck.length;
          await allFinished(
            batch.map((item) =>
              this.#removeOne(item, tagsByDigest.get(item.digest)?.map(([tag]) => tag) ?? [], {
                removal,
                deleted,
                deleter,
              }),
            ),
          );
          if (removal.stuck.length > before) this.#outcome = undefined;
        }
      }
    } finally {
      removal.removed.sort();
      freed = scan.listUnused(
        [...deleted].flatMap((digest) => content.get(digest) ?? []),
        deleted,
      );
      removal.bytes = freed.reduce((sum, { size: bytes }) => sum + bytes, 0);
    }
    await confirmLease?.();
    if (deleter) for (const blob of freed) await scan.store.deleteBlob?.(blob);
    if (deleter) for (const digest of deleted) scan.manifests.delete(digest);
  }

  *#listTagsOn(digests: ReadonlySet<Digest>): Generator<[string, Digest]> {
    for (const entry of this.#scan.tags) if (digests.has(entry[1])) yield entry;
  }

  /**
   * Leaves whole images for the next prune, since one that stopped between an index and its children would never find those
   * again. The verdicts of an image also stay or go together, and after the builds.
   */
  #postponeExcess({ stuck }: Removal, deleter: Deleter): void {
    const counted = this.#scan.reach(this.kept.keys());
    const doomed = [...this.#doomedTags()].filter(([, digest]) => !this.kept.has(digest));
    for (const group of groupBy(doomed, ([tag, digest]) => subjectKeyOfTag(tag) ?? digest).values()) {
      const before = counted.size;
      this.#scan.reach(
        group.map(([, digest]) => digest),
        isOwnAttachment,
        counted,
      );
      const reason = deleter.reserve?.(counted.size - before);
      if (reason === undefined) continue;
      for (const [tag, digest] of group) {
        if (this.#expired.delete(tag)) stuck.push({ tag, reason });
        else this.#pinned.push(digest);
      }
    }
    this.#outcome = undefined;
  }

  async #removeOne(
    { digest, tags }: { digest: Digest; tags: readonly string[] },
    present: readonly string[],
    { removal, deleted, deleter }: { removal: Removal; deleted: Set<Digest>; deleter?: Deleter },
  ): Promise<void> {
    const note = (tag: string, reason: string | undefined): void => {
      if (reason === undefined) removal.removed.push(tag);
      else removal.stuck.push({ tag, reason });
      if (reason === undefined && deleter) this.#scan.tags.delete(tag);
    };
    const own = tags.filter((tag) => present.includes(tag));
    for (const tag of tags)
      if (!own.includes(tag) && this.#scan.tags.has(tag)) note(tag, 'it has moved since the scan');
    if (this.kept.has(digest)) {
      // A list of attachments is wanted again once its image is.
      for (const tag of own.filter((each) => this.#expired.has(each)))
        note(tag, await deleter?.untag(tag, present.length > own.length));
      return;
    }
    const reason = await deleter?.remove(digest, own);
    for (const tag of own) note(tag, reason);
    if (reason === undefined) deleted.add(digest);
    else this.#pinned.push(digest);
  }

  /** The tags may have changed since the scan. */
  async #lookAgain(own: readonly string[]): Promise<void> {
    const scan = this.#scan;
    const listed = await scan.store.listTags();
    const watched = listed.filter((tag) => listed.length <= SMALL || !scan.tags.has(tag) || !SETTLED_TAG.test(tag));
    const names = [...new Set([...watched, ...own])];
    const before = names.map((tag) => scan.tags.get(tag));
    await scan.readTags(names);
    if (names.some((tag, index) => scan.tags.get(tag) !== before[index])) this.#outcome = undefined;
  }

  #findOutcome(): Outcome {
    const scan = this.#scan;
    const kept = scan.reach(this.#pinned);
    let lists: string[] = [];
    for (const [tag, digest] of scan.tags) {
      if (this.#isAttachmentList(tag, digest)) lists.push(tag);
      else if (this.#expired.get(tag) !== digest) scan.reach([digest], undefined, kept);
    }
    const isWanted = (tag: string): boolean => kept.has(tag.replace('-', ':') as Digest);
    // An attachment may have attachments of its own.
    for (let wanted; (wanted = lists.filter(isWanted)).length > 0;) {
      lists = lists.filter((tag) => !isWanted(tag));
      scan.reach(
        wanted.flatMap((tag) => scan.tags.get(tag) ?? []),
        undefined,
        kept,
      );
    }
    return { kept, orphaned: lists };
  }

  /** A fallback tag that lists nothing but our attachments. Other people's attachments are never removed. */
  #isAttachmentList(tag: string, digest: Digest): boolean {
    const { manifests } = this.#scan;
    const list = manifests.get(digest);
    return (
      isDigest(tag.replace('-', ':')) &&
      list?.blobs === '' &&
      list.children.length > 0 &&
      list.children.every((entry) => isOwnAttachment(manifests.get(entry)))
    );
  }

  #doomedTags(): Map<string, Digest> {
    const { orphaned } = (this.#outcome ??= this.#findOutcome());
    return new Map([...this.#expired, ...orphaned.map((tag) => [tag, this.#scan.tags.get(tag) ?? 'sha256:'] as const)]);
  }

  /** The tagged manifests and all below them that is not kept, each after everything that names it. */
  #levels(tagged: Iterable<Digest>): Digest[][] {
    const { manifests } = this.#scan;
    const roots = new Set(tagged);
    const reached = this.#scan.reach(roots, isOwnAttachment);
    // Releases are listed newest first, and go oldest first. The order of `reached` depends on the registry's timing.
    let left = [
      ...[...roots].reverse().filter((digest) => reached.has(digest)),
      ...[...reached.keys()].filter((digest) => !roots.has(digest) && !this.kept.has(digest)),
    ];
    const levels: Digest[][] = [];
    while (left.length > 0) {
      const named = new Set(left.flatMap((digest) => manifests.get(digest)?.children ?? []));
      levels.push(left.filter((digest) => !named.has(digest)));
      left = left.filter((digest) => named.has(digest));
    }
    return levels;
  }
}
