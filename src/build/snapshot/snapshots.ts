import { mkdtemp, symlink } from 'node:fs/promises';
import path from 'node:path';
import type { FileVersions } from '../../adapters/git/uncommitted.js';
import { hashJson } from '../../base/canonical-json.js';
import { ImgbuildError } from '../../base/errors.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { statePath } from '../../config/project/state-folder.js';
import { summarisePins, writeSourcesContext, type Pin } from '../../config/sources/pins.js';
import type { BuildContext } from '../build-context.js';
import { resolveBuildSpec } from '../build-spec.js';
import type { FingerprintedBuild } from '../fingerprint-build.js';
import { MAIN_CONTEXT, type ContextSelection } from '../fingerprint/contexts.js';
import type { Planned } from '../plan.js';
import { SnapshotCopier } from './copy.js';
import { writeDockerfile } from './dockerfile.js';
import { UncommittedFiles } from './uncommitted.js';

/** The private copies that the builder reads in place of the project's files. */
export interface BuilderFiles {
  readonly dockerfile: string;
  readonly context: string;
  /** The flavor's named contexts that are folders. */
  readonly folders: Readonly<Record<string, string>>;
  /** The named context `sources`. */
  readonly sources: string;
  /** What the image holds that no commit does. */
  readonly uncommitted: FileVersions;
}

interface Snapshot {
  readonly folder: string;
  readonly key: string;
}

/** One run's snapshots of its contexts. Jobs that read the same files share one, and nothing writes to it again. */
export class Snapshots {
  readonly #run: BuildContext;
  readonly #copier: SnapshotCopier;
  readonly #uncommitted: UncommittedFiles;
  readonly #taken = new Map<ContextSelection, Promise<Snapshot>>();
  #folder = '';

  constructor(run: BuildContext) {
    this.#run = run;
    this.#copier = new SnapshotCopier(run.project.root, run.context.signal);
    this.#uncommitted = new UncommittedFiles(run);
  }

  /** Takes the snapshots of these jobs before the work starts, so that edits during a long run do no harm. */
  keepDuring<T>(jobs: readonly Planned[], work: () => Promise<T>): Promise<T> {
    if (jobs.length === 0) return work();
    const keep = async (folder: string): Promise<T> => {
      this.#folder = folder;
      for (const planned of jobs) {
        await this.#takeEarly(planned).catch((error: unknown) => {
          this.#run.context.signal.throwIfAborted();
          // The job meets the same fault when its turn comes, and fails alone.
          if (!(error instanceof ImgbuildError)) throw error;
        });
      }
      return work();
    };
    return inTemporaryFolder(keep, statePath(this.#run.project, 'tmp'));
  }

  /** Lays out one job's files in its own folder. */
  async prepare(fingerprinted: FingerprintedBuild, folder: string): Promise<BuilderFiles> {
    const { job, spec, dependencies } = fingerprinted;
    const selections = await this.#run.contexts.select(job, dependencies);
    const snapshots = new Map<string, Snapshot>();
    for (const [name, selection] of selections) snapshots.set(name, await this.#take(selection));
    const sources = path.join(folder, 'sources');
    await writeSourcesContext(sources, spec.pins);

    // BuildKit keeps the files of every local context under the name of the main context's folder, and takes a file
    // with the same path, size and time for the same file. So that name stands for the content of all of them.
    const pins = dependencies.paths.has('sources') ? [summarisePins(spec.pins), spec.pins.map(describeEntry)] : [];
    const context = path.join(folder, nameByContent([[...snapshots].map(([name, { key }]) => [name, key]), pins]));
    const { [MAIN_CONTEXT]: main = '', ...folders } = Object.fromEntries(
      [...snapshots].map(([name, snapshot]) => [name, snapshot.folder]),
    );
    await symlink(main, context, 'junction');

    const ignoreText = selections.get(MAIN_CONTEXT)?.ignoreFile.text ?? '';
    const dockerfile = await writeDockerfile(path.join(folder, 'dockerfile'), fingerprinted, ignoreText);
    const uncommitted = new Map([
      ...(await this.#uncommitted.findInherited(fingerprinted)),
      ...(await this.#uncommitted.findOwn(job, [...selections.values()])),
    ]);
    return { dockerfile, context, folders, sources, uncommitted };
  }

  async #takeEarly({ job, fingerprinted }: Planned): Promise<void> {
    const dependencies = fingerprinted?.dependencies ?? (await resolveBuildSpec(job, this.#run)).dependencies();
    const selections = [...(await this.#run.contexts.select(job, dependencies)).values()];
    for (const selection of selections) await this.#take(selection);
    await this.#uncommitted.findOwn(job, selections);
  }

  #take(selection: ContextSelection): Promise<Snapshot> {
    const snapshot = this.#taken.get(selection) ?? this.#copy(selection);
    this.#taken.set(selection, snapshot);
    return snapshot;
  }

  async #copy(selection: ContextSelection): Promise<Snapshot> {
    const key = nameByContent([...selection.entries]);
    const folder = path.join(await mkdtemp(path.join(this.#folder, 'context-')), key);
    await this.#copier.copy(selection, folder);
    return { folder, key };
  }
}

function describeEntry({ as, mode }: Pin): string {
  return `${as} ${mode}`;
}

function nameByContent(content: unknown): string {
  return hashJson(content).slice(-32);
}
