import { hash } from 'node:crypto';
import { lstatSync, readdirSync, readlinkSync, type Dirent, type Stats } from 'node:fs';
import path from 'node:path';
import { failure } from '../../base/errors.js';
import { Once } from '../../base/once.js';
import type { FileDigests } from './file-digests.js';
import type { IgnoreRules } from './ignore-file.js';
import { coversFile, hasWildcard, splitPattern, wildcard } from './source-pattern.js';
import { extractContent, formatMode, LINK, SPECIAL, type Listing } from './summary.js';

/** A folder with more entries than this is listed as one, so that a build's list of inputs stays small. */
const MOST_LISTED = 200;
const MAX_LINKS = 40;
const STATE_FOLDER = '.imgbuild';

type TreeEntry = readonly [file: string, summary: string];

interface Folder {
  /** As the fingerprint lists it, with all that is below it. */
  readonly listed: readonly TreeEntry[];
  /** The folder itself, and the files that are directly in it. */
  readonly own: readonly TreeEntry[];
  readonly subfolders: readonly Folder[];
}

/** What one pattern takes in. */
interface Match {
  readonly listing: Listing;
  readonly wholeFolders: Folder[];
  /** The single files, and the folders on the way. */
  readonly singles: TreeEntry[];
  /** The pattern, and each one that a link turned it into. */
  readonly patterns: (readonly string[])[];
}

/** The files that some patterns take in. */
export interface FileSelection {
  /** Every file, link and folder, each on its own. */
  readonly entries: ReadonlyMap<string, string>;
  /** Whether a file at this path would be among them, if there were one. */
  readonly wouldHold: (file: string) => boolean;
}

/** A build context as BuildKit sees it at one moment: what `.dockerignore` leaves, by content and mode, not time. */
export class ContextTree {
  readonly #root: string;
  readonly #rules: IgnoreRules;
  readonly #digests: FileDigests;
  readonly #folders = new Once<Folder>();
  readonly #matches = new Once<Match>();
  readonly #children = new Map<string, Dirent[]>();
  /** imgbuild's own state was found among the files. It changes with every run, and is left out. */
  sawState = false;

  constructor(root: string, rules: IgnoreRules, digests: FileDigests) {
    this.#root = root;
    this.#rules = rules;
    this.#digests = digests;
  }

  /** What a COPY source or a bind mount takes in, as the fingerprint lists it. */
  async read(pattern: string): Promise<Listing> {
    return (await this.#find(pattern)).listing;
  }

  /** The same files as `read` gives, from the same look at the disk. */
  async select(patterns: Iterable<string>): Promise<FileSelection> {
    const matches: Match[] = [];
    for (const pattern of patterns) matches.push(await this.#find(pattern));
    const entries = new Map(matches.flatMap(({ singles }) => singles));
    const folders = new Set(matches.flatMap(({ wholeFolders }) => wholeFolders));
    for (const { own, subfolders } of folders) {
      for (const [file, summary] of own) entries.set(file, summary);
      for (const subfolder of subfolders) folders.add(subfolder);
    }
    const followed = matches.flatMap((match) => match.patterns);
    return {
      entries,
      wouldHold: (file) => followed.some((segments) => coversFile(segments, file)) && !this.#rules.ignores(file),
    };
  }

  #find(pattern: string): Promise<Match> {
    return this.#matches.run(pattern, async () => {
      const match: Match = { listing: new Map(), wholeFolders: [], singles: [], patterns: [] };
      await this.#matchFromRoot(splitPattern(pattern), match);
      return match;
    });
  }

  #matchFromRoot(segments: readonly string[], match: Match): Promise<void> {
    match.patterns.push(segments);
    return this.#match('', segments, match);
  }

  async #match(folder: string, segments: readonly string[], match: Match): Promise<void> {
    const { listing, singles } = match;
    const [segment, ...rest] = segments;
    // `**` can reach any depth.
    if (segment === undefined || segment.includes('**')) {
      const whole = await this.#folder(folder);
      match.wholeFolders.push(whole);
      for (const [file, summary] of whole.listed) listing.set(file, summary);
    }
    // Even there the matches are gone through, since a link among them leads out of the folder.
    if (segment === undefined) return;
    const names = hasWildcard(segment) ? this.#namesIn(folder).filter(wildcard(segment)) : [segment];
    for (const name of names) {
      const file = path.posix.join(folder, name);
      const stats = this.#stat(file);
      if (!stats || this.#isLeftOut(file, stats)) continue;
      if (stats.isDirectory()) {
        const before = listing.size;
        singles.push([`${file}/`, formatMode(stats)]);
        await this.#match(file, rest, match);
        if (listing.size > before && rest.length > 0 && !listing.has(`${file}/`))
          listing.set(`${file}/`, formatMode(stats));
      } else if (stats.isSymbolicLink() || rest.length === 0) {
        const summary = await this.#summary(this.#pathTo(folder), name, stats);
        listing.set(file, summary);
        singles.push([file, summary]);
        if (stats.isSymbolicLink()) await this.#followLink(file, extractContent(summary), rest, match);
      }
    }
  }

  /** A link in a source's own path is followed, and never leads out of the context. */
  #followLink(file: string, target: string, rest: readonly string[], match: Match): Promise<void> {
    const within = target.startsWith('/') ? target : `${path.posix.dirname(file)}/${target}`;
    // A `..` after another link goes up from that link's target.
    const isPlain = match.patterns.length <= MAX_LINKS && !/[^./][^/]*\/\.\.(\/|$)/.test(target);
    return this.#matchFromRoot(isPlain ? [...splitPattern(within), ...rest] : [], match);
  }

  #folder(folder: string): Promise<Folder> {
    return this.#folders.run(folder, async () => {
      const [listed, own, subfolders]: [TreeEntry[], TreeEntry[], Folder[]] = [[], [], []];
      const within = this.#pathTo(folder);
      for (const child of this.#childrenIn(folder)) {
        const file = folder ? `${folder}/${child.name}` : child.name;
        if (this.#isLeftOut(file, child)) continue;
        if (child.name.includes('\uFFFD') && !this.#stat(file)) continue;
        if (child.isDirectory()) {
          const subfolder = await this.#folder(file);
          subfolders.push(subfolder);
          listed.push(...subfolder.listed);
        } else {
          const summary = this.#summary(within, child.name, child);
          const entry = [file, typeof summary === 'string' ? summary : await summary] as const;
          own.push(entry);
          listed.push(entry);
        }
      }
      this.#children.delete(folder);
      const stats = folder && (listed.length > 0 || !this.#rules.ignores(folder)) && this.#stat(folder);
      if (stats) for (const entries of [own, listed]) entries.push([`${folder}/`, formatMode(stats)]);
      if (listed.length <= MOST_LISTED) return { listed, own, subfolders };
      const contents = listed.map(([file, summary]) => [file, extractContent(summary)]);
      const hashes = [listed, contents].map((entries) => hash('sha256', JSON.stringify(entries)));
      return { listed: [[`${folder || '.'}/`, hashes.join(' ')]], own, subfolders };
    });
  }

  #isLeftOut(file: string, kind: Stats | Dirent): boolean {
    if (this.#rules.ignores(file)) return !kind.isDirectory() || !this.#rules.mayRestore(file);
    const isState = kind.isDirectory() && path.basename(file) === STATE_FOLDER;
    this.sawState ||= isState;
    return isState;
  }

  #summary(within: string, name: string, kind: Stats | Dirent): string | Promise<string> {
    if (kind.isFile()) return this.#digests.summarise(within, name);
    const absolute = within + name;
    if (kind.isSymbolicLink()) return `${LINK} ${readlinkSync(absolute)}`;
    return `${formatMode(lstatSync(absolute))} ${SPECIAL}`;
  }

  #namesIn(folder: string): string[] {
    return this.#childrenIn(folder).map(({ name }) => name);
  }

  #childrenIn(folder: string): Dirent[] {
    const children =
      this.#children.get(folder) ??
      readdirSync(this.#absolute(folder), { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    this.#children.set(folder, children);
    return children;
  }

  #stat(file: string): Stats | undefined {
    const stats = lstatSync(this.#absolute(file), { throwIfNoEntry: false });
    // Node.js puts this character for bytes that are not UTF-8, and then cannot find the file.
    if (stats || !file.includes('\uFFFD') || this.#rules.ignores(file)) return stats;
    throw failure('context-unreadable', `the name of ${this.#absolute(file)} is not valid UTF-8`, {
      hint: 'Rename it, or list it in .dockerignore.',
    });
  }

  /** What comes before the name in the absolute path of each of the folder's files. */
  #pathTo(folder: string): string {
    return this.#absolute(folder && `${folder}/`);
  }

  /** `file` is in normal form already, and `path.join` would cost as much as the system call. */
  #absolute(file: string): string {
    return `${this.#root}${path.sep}${file}`;
  }
}
