import { realpath } from 'node:fs/promises';
import path from 'node:path';
import {
  dropCommitted,
  findCheckout,
  listUncommitted,
  readWorkingVersions,
  type FileVersions,
} from '../../adapters/git/uncommitted.js';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { unlessMissing } from '../../base/files/read.js';
import { relativeName } from '../../base/files/tree.js';
import { Once } from '../../base/once.js';
import { uncommittedIn } from '../../catalog/uncommitted.js';
import { imageLabels } from '../../oci/image.js';
import { isHandWritten } from '../../run/pins/patches.js';
import type { BuildContext } from '../build-context.js';
import type { FingerprintedBuild } from '../fingerprint-build.js';
import type { ContextSelection } from '../fingerprint/contexts.js';
import type { Job } from '../jobs.js';

interface Status {
  readonly top: string;
  readonly changed: readonly string[];
}

/** Finds what an image reads that is not committed. It asks git only once something is to be built. */
export class UncommittedFiles {
  readonly #run: BuildContext;
  readonly #byJob = new Once<FileVersions>();
  readonly #byFiles = new Once<FileVersions>();
  #status?: Promise<Status | undefined>;

  constructor(run: BuildContext) {
    this.#run = run;
  }

  /** The first answer stands, so ask when the job's snapshots are taken. */
  findOwn(job: Job, selections: readonly ContextSelection[]): Promise<FileVersions> {
    return this.#byJob.run(job.name, async () => {
      try {
        return await this.#compare(job, selections);
      } catch (error) {
        if (!(error instanceof ImgbuildError) || error.code !== 'git-failed') throw error;
        throw failure('git-failed', `cannot tell whether its files are committed: ${describeError(error)}`, {
          hint: 'Mend the checkout until "git status" works.',
          cause: error,
        });
      }
    });
  }

  /** Those of the family's images below it, which it holds too. */
  findInherited({ job, base, mealkit, others }: FingerprintedBuild): Promise<FileVersions> {
    const below = [mealkit ?? (job.parent && base), ...[...job.siblings.keys()].map((name) => others.get(name))];
    const files = below.flatMap((each) => (each?.image ? [...uncommittedIn(imageLabels(each.image))] : []));
    return dropCommitted(this.#run.project.home, new Map(files), this.#run.context);
  }

  async #compare({ flavor, recipe }: Job, selections: readonly ContextSelection[]): Promise<FileVersions> {
    const { project, context } = this.#run;
    const status = await (this.#status ??= this.#readStatus());
    if (!status || status.changed.length === 0) return new Map();
    const { top, changed } = status;
    const locate = async (file: string): Promise<string> =>
      relativeName(top, (await unlessMissing(realpath(file))) ?? file);
    const definitions = [
      ...flavor.definedIn.map((file) => path.resolve(project.root, file)),
      recipe.dockerfilePath,
      ...flavor.sources.flatMap(({ patches }) => patches.filter(isHandWritten).flatMap((patch) => patch.file ?? [])),
      ...selections.flatMap(({ ignoreFile }) => ignoreFile.path ?? []),
    ];
    const named = new Set(await Promise.all(definitions.map(locate)));
    const read = new Set(changed.filter((file) => named.has(file)));
    for (const { folder, entries, wouldHold } of selections) {
      const prefix = await locate(folder);
      if (isOutside(prefix)) continue;
      for (const file of changed) {
        const inner = path.posix.relative(`/${prefix}`, `/${file}`);
        // Git lists a submodule as one path.
        if (!isOutside(inner) && (wouldHold(inner) || entries.has(`${inner}/`))) read.add(file);
      }
    }
    // A nightly run builds its new pins first, and commits them only once they pass.
    read.delete(await locate(project.manifest.file));
    if (read.size === 0) return new Map();
    return this.#byFiles.run(JSON.stringify([...read]), () => readWorkingVersions(top, [...read], context));
  }

  async #readStatus(): Promise<Status | undefined> {
    const { project, context } = this.#run;
    const top = await findCheckout(project.home, context);
    return top === undefined ? undefined : { top, changed: await listUncommitted(top, context) };
  }
}

function isOutside(file: string): boolean {
  return file.split('/')[0] === '..';
}
