import path from 'node:path';
import { GitClone, unknownRef, type Commit } from '../../adapters/git/history.js';
import { findRemoteRef } from '../../adapters/git/remote.js';
import type { RunContext } from '../../base/events.js';
import { Once } from '../../base/once.js';
import type { Project } from '../../config/project/project.js';
import { stateFolder } from '../../config/project/state-folder.js';
import { COMMIT, sourceKey } from '../../config/sources/manifest.js';

/** One run's way to the sources' git repositories. Clones are kept, so that the next run fetches little. */
export class Upstreams {
  readonly #base: string;
  readonly #cache: () => Promise<string>;
  readonly #context: RunContext;
  readonly #histories = new Once<GitClone>();

  /** Relative URLs start from `base`. `cache` makes the folder for clones, when the first is needed. */
  constructor(base: string, cache: () => Promise<string>, context: RunContext) {
    this.#base = base;
    this.#cache = cache;
    this.#context = context;
  }

  openClone(source: string): Promise<GitClone> {
    const name = sourceKey(source).toLowerCase().replace(/\W/g, '_');
    return this.#histories.run(name, async () =>
      GitClone.open(path.join(await this.#cache(), `${name}.git`), this.#base, this.#context),
    );
  }

  /** The first-parent commits after `from` up to `to`, oldest first. They come without their files, into a clone of their own. */
  async commitsBetween(source: string, url: string, from: string, to: string): Promise<Commit[]> {
    const history = await this.openClone(`${source} commits`);
    // The names may come from an image's labels, so only the ids that git gives for them go on.
    const last = await history.fetch(url, to, true);
    return history.commitsBetween(await history.fetch(url, from, true), last);
  }

  /** A full commit id stands for itself. Only a short one takes a clone. */
  async resolve(source: string, url: string, ref = 'HEAD'): Promise<string> {
    if (COMMIT.test(ref)) return ref.toLowerCase();
    const found = await findRemoteRef(this.#base, url, ref, this.#context);
    if (found) return found.commit;
    if (/^[0-9a-f]{7,}$/i.test(ref)) return (await this.openClone(source)).fetch(url, ref);
    throw unknownRef(url, ref);
  }
}

/** Keeps its clones in the project's state folder. */
export function openUpstreams({
  project,
  context,
}: {
  readonly project: Project;
  readonly context: RunContext;
}): Upstreams {
  return new Upstreams(path.dirname(project.manifest.file), () => stateFolder(project, 'git'), context);
}
