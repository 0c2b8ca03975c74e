import {
  chmodSync,
  constants,
  copyFileSync,
  linkSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  readlinkSync,
  symlinkSync,
  writeFileSync,
  type BigIntStats,
} from 'node:fs';
import { copyFile } from 'node:fs/promises';
import path from 'node:path';
import { describeError, failure, systemCode, type ImgbuildError } from '../../base/errors.js';
import { Once } from '../../base/once.js';
import type { ContextSelection } from '../fingerprint/contexts.js';
import { FileDigests } from '../fingerprint/file-digests.js';
import { extractContent, extractMode, LINK, SPECIAL } from '../fingerprint/summary.js';

/** A larger file is copied off the main thread. */
const SMALL_BYTES = 4_000_000;
const IGNORE_FILE = '.dockerignore';

/** Copies what was hashed, and nothing else. Each file is copied once in a run, and linked to after that. */
export class SnapshotCopier {
  readonly #projectRoot: string;
  readonly #digests: FileDigests;
  readonly #copies = new Once<string>();

  constructor(projectRoot: string, signal: AbortSignal) {
    this.#projectRoot = projectRoot;
    this.#digests = new FileDigests(signal);
  }

  async copy({ folder, entries, ignoreFile }: ContextSelection, target: string): Promise<void> {
    mkdirSync(target);
    const sorted = [...entries].sort(([left], [right]) => (left < right ? -1 : 1));
    const folders = sorted.filter(([file]) => file.endsWith('/'));
    let original = folder;
    try {
      for (const [file] of folders) mkdirSync(path.join(target, file), { recursive: true });
      for (const [file, summary] of sorted) {
        original = path.join(folder, file);
        if (!file.endsWith('/')) await this.#copyEntry(original, path.join(target, file), summary);
      }
      // BuildKit reads a named context's rules from here. No step takes this file in, or it would be an entry.
      if (ignoreFile.path === path.join(folder, IGNORE_FILE) && !entries.has(IGNORE_FILE))
        writeFileSync(path.join(target, IGNORE_FILE), ignoreFile.text);
      // Last and from the inside out, since a write changes a folder's time and its mode may forbid one.
      for (const [file, summary] of folders.reverse()) {
        original = path.join(folder, file);
        copyTimes(lstatSync(original, { bigint: true }), path.join(target, file));
        chmodSync(path.join(target, file), extractMode(summary));
      }
    } catch (cause) {
      const code = systemCode(cause);
      if (code === 'ENOENT' || code === 'ENOTDIR') throw this.#changed(original);
      if (!code?.startsWith('E')) throw cause;
      throw failure('context-unreadable', `cannot copy the build context: ${describeError(cause)}`, {
        hint: 'Check that .imgbuild has room for it, or list the file in .dockerignore.',
        cause,
      });
    }
  }

  async #copyEntry(original: string, copy: string, summary: string): Promise<void> {
    const stats = lstatSync(original, { bigint: true });
    const content = extractContent(summary);
    if (summary.startsWith(LINK)) {
      const target = stats.isSymbolicLink() ? readlinkSync(original, 'buffer') : undefined;
      if (target?.toString() !== content) throw this.#changed(original);
      symlinkSync(target, copy);
      copyTimes(stats, copy);
    } else if (stats.isDirectory() || stats.isSymbolicLink() || stats.isFile() === (content === SPECIAL)) {
      throw this.#changed(original);
    } else if (stats.isSocket()) {
      // BuildKit takes a socket for an empty file.
      writeFileSync(copy, '');
      chmodSync(copy, extractMode(summary));
      copyTimes(stats, copy);
    } else if (content === SPECIAL) {
      // Node.js cannot make a pipe or a device, and neither has content that could change.
      linkSync(original, copy);
    } else {
      // The original's hard links stay hard links in this way.
      const first = await this.#copies.run(`${stats.dev} ${stats.ino} ${stats.mtimeNs} ${summary}`, async () => {
        await this.#copyChecked(original, copy, summary, stats);
        return copy;
      });
      if (first !== copy) await this.#link(first, copy);
    }
  }

  async #copyChecked(original: string, copy: string, summary: string, stats: BigIntStats): Promise<void> {
    // Where the file system can, the two share their blocks until one is written.
    if (stats.size > SMALL_BYTES) await copyFile(original, copy, constants.COPYFILE_FICLONE);
    else copyFileSync(original, copy, constants.COPYFILE_FICLONE);
    chmodSync(copy, extractMode(summary));
    if ((await this.#digests.summariseNow(copy)) !== summary) throw this.#changed(original);
    copyTimes(stats, copy);
  }

  async #link(first: string, copy: string): Promise<void> {
    try {
      linkSync(first, copy);
    } catch {
      // Some file systems have no hard links.
      await copyFile(first, copy, constants.COPYFILE_FICLONE);
      copyTimes(lstatSync(first, { bigint: true }), copy);
    }
  }

  #changed(file: string): ImgbuildError {
    return failure('context-changed', `${path.relative(this.#projectRoot, file)} changed after imgbuild had read it`, {
      hint: 'Run the command again. If the file changes all the time, list it in .dockerignore.',
    });
  }
}

function copyTimes({ mtimeNs }: BigIntStats, copy: string): void {
  // As text, because Node.js takes a negative number for "now".
  const seconds = String(Number(mtimeNs / 1000n) / 1e6);
  lutimesSync(copy, seconds, seconds);
}
