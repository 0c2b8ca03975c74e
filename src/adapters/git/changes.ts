import type { RunContext } from '../../base/events.js';
import { tryGit } from './run.js';

/** The paths, within the folder, that differ from where it left `base`. Undefined if git cannot tell. */
export async function changedPaths(folder: string, base: string, context: RunContext): Promise<string[] | undefined> {
  const fork = await tryGit(folder, ['merge-base', '--end-of-options', base, 'HEAD'], context);
  // A shallow clone may have the base and still not know where the two meet.
  const since = fork.exitCode === 0 ? fork.stdout.trim() : base;
  const diff = await tryGit(
    folder,
    ['diff', '--name-only', '--no-renames', '--relative', '-z', '--end-of-options', since, '--'],
    context,
  );
  return diff.exitCode === 0 ? diff.stdout.split('\0').filter(Boolean) : undefined;
}
