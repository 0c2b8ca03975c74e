import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import path from 'node:path';
import { Once } from '../../base/once.js';
import type { FileDigests } from './file-digests.js';
import type { IgnoreRules } from './ignore-file.js';

/** A folder with more entries than this is listed as one, so that a build's list of inputs stays small. */
const MOST_LISTED = 200;
const MAX_LINKS = 40;
const STATE_FOLDER = '.imgbuild';

/** From a path within the context to its mode and content. */
export type Listing = Map<string, string>;
type TreeEntry = readonly [file: string, summary: string];

/** A build context as BuildKit sees it at one moment: what `.dockerignore` leaves, by content and mode, not time. */
export class ContextTree {
  readonly #root: string;
  readonly #rules: IgnoreRules;
  readonly #digests: FileDigests;
  readonly #folders = new Once<readonly TreeEntry[]>();
  readonly #listings = new Once<Listing>();
  readonly #names = new Map<string, string[]>();
  /** imgbuild's own state was found among the files. It changes with every run, and is left out like the date. */
  sawState = false;

  constructor(root: string, rules: IgnoreRules, digests: FileDigests) {
    this.#root = root;
    this.#rules = rules;
    this.#digests = digests;
  }

  /** What a COPY source or a bind mount takes in. */
  read(pattern: string): Promise<Listing> {
    return this.#listings.run(pattern, async () => {
      const listing: Listing = new Map();
      await this.#match('', splitPattern(pattern), listing, { links: 0 });
      return listing;
    });
  }

  async #match(
    folder: string,
    segments: readonly string[],
    listing: Listing,
    followed: { links: number },
  ): Promise<void> {
    const [segment, ...rest] = segments;
    // `**` can reach any depth.
    if (segment === undefined || segment.includes('**')) {
      for (const [file, summary] of await this.#folder(folder)) listing.set(file, summary);
    }
    // Even there the matches are gone through, since a link among them leads out of the folder.
    if (segment === undefined) return;
    const names = /[*?[\\]/.test(segment) ? this.#namesIn(folder).filter(wildcard(segment)) : [segment];
    for (const name of names) {
      const file = path.posix.join(folder, name);
      const stats = this.#stat(file);
      if (!stats || this.#isLeftOut(file, stats)) continue;
      if (stats.isDirectory()) {
        const before = listing.size;
        await this.#match(file, rest, listing, followed);
        if (listing.size > before && rest.length > 0 && !listing.has(`${file}/`))
          listing.set(`${file}/`, formatMode(stats));
      } else if (stats.isSymbolicLink() || rest.length === 0) {
        listing.set(file, await this.#summary(file, stats));
      }
      if (stats.isSymbolicLink()) await this.#followLink(file, rest, listing, followed);
    }
  }

  /** A link in a source's own path is followed, and never leads out of the context. */
  async #followLink(
    file: string,
    rest: readonly string[],
    listing: Listing,
    followed: { links: number },
  ): Promise<void> {
    if (++followed.links > MAX_LINKS) return this.#match('', [], listing, followed);
    const target = readlinkSync(path.join(this.#root, file));
    const within = target.startsWith('/') ? target : `${path.posix.dirname(file)}/${target}`;
    // A `..` after another link goes up from that link's target.
    const isPlain = !/[^./][^/]*\/\.\.(\/|$)/.test(target);
    return this.#match('', isPlain ? [...splitPattern(within), ...rest] : [], listing, followed);
  }

  #folder(folder: string): Promise<readonly TreeEntry[]> {
    return this.#folders.run(folder, async () => {
      const entries: TreeEntry[] = [];
      for (const name of this.#namesIn(folder)) {
        const file = folder ? `${folder}/${name}` : name;
        const stats = this.#stat(file);
        if (!stats || this.#isLeftOut(file, stats)) continue;
        if (stats.isDirectory()) entries.push(...(await this.#folder(file)));
        else entries.push([file, await this.#summary(file, stats)]);
      }
      this.#names.delete(folder);
      if (folder && entries.length === 0 && this.#rules.ignores(folder)) return [];
      const stats = folder ? this.#stat(folder) : undefined;
      if (stats) entries.push([`${folder}/`, formatMode(stats)]);
      if (entries.length <= MOST_LISTED) return entries;
      const hash = (part: (summary: string) => string): string =>
        createHash('sha256')
          .update(JSON.stringify(entries.map(([file, summary]) => [file, part(summary)])))
          .digest('hex');
      return [[`${folder || '.'}/`, `${hash((summary) => summary)} ${hash(extractContentHash)}`]];
    });
  }

  #isLeftOut(file: string, stats: Stats): boolean {
    if (this.#rules.ignores(file)) return !stats.isDirectory() || !this.#rules.mayRestore(file);
    const isState = stats.isDirectory() && path.basename(file) === STATE_FOLDER;
    this.sawState ||= isState;
    return isState;
  }

  async #summary(file: string, stats: Stats): Promise<string> {
    const absolute = this.#absolute(file);
    if (stats.isSymbolicLink()) return `link ${readlinkSync(absolute)}`;
    return `${formatMode(stats)} ${stats.isFile() ? await this.#digests.of(absolute, stats) : 'special'}`;
  }

  #namesIn(folder: string): string[] {
    const names = this.#names.get(folder) ?? readdirSync(path.join(this.#root, folder)).sort();
    this.#names.set(folder, names);
    return names;
  }

  #stat(file: string): Stats | undefined {
    return lstatSync(this.#absolute(file), { throwIfNoEntry: false });
  }

  /** `file` is in normal form already, and `path.join` would cost as much as the system call. */
  #absolute(file: string): string {
    return `${this.#root}${path.sep}${file}`;
  }
}

/** The part of a summary that does not depend on modes, and so not on the machine's umask. */
export function extractContentHash(summary: string): string {
  return summary.replace(/^\S+ ?/, '');
}

function formatMode({ mode }: Stats): string {
  return (mode & 0o7777).toString(8);
}

function splitPattern(pattern: string): string[] {
  return path.posix.normalize(`/${pattern}`).split('/').filter(Boolean);
}

/** Matches at least what Go's `filepath.Match` does: from a class or an escape onwards, anything fits. */
function wildcard(segment: string): (name: string) => boolean {
  const [first = '', ...parts] = segment.replace(/[[\\].*/s, '*').split(/[*?]+/);
  const last = parts.pop() ?? '';
  return (name) => {
    let at = first.length;
    for (const part of parts) at = at < 0 || !name.includes(part, at) ? -1 : name.indexOf(part, at) + part.length;
    return name.startsWith(first) && name.endsWith(last) && at >= 0 && at <= name.length - last.length;
  };
}
