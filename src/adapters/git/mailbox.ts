import { readFile } from 'node:fs/promises';
import path from 'node:path';
import type { Environment, RunContext } from '../../base/events.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { git } from './run.js';

/** The user's settings would change a patch's bytes, or run their hooks. */
export const NEUTRAL = {
  GIT_NO_LAZY_FETCH: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'imgbuild',
  GIT_AUTHOR_EMAIL: 'imgbuild@localhost',
  GIT_COMMITTER_NAME: 'imgbuild',
  GIT_COMMITTER_EMAIL: 'imgbuild@localhost',
};

/** The commits that the arguments select, in mailbox format. */
export function formatCommits(
  repository: string,
  args: readonly string[],
  context: RunContext,
  env: Environment = NEUTRAL,
): Promise<Buffer> {
  return inTemporaryFolder(async (folder) => {
    // Through a file, since a patch need not be UTF-8.
    const file = path.join(folder, 'patch');
    const format = [`--output=${file}`, '--zero-commit', '--no-signature', '--binary', '--full-index'];
    await git(repository, ['format-patch', ...format, ...args], context, { env });
    return readFile(file);
  });
}

/** The variables that give a new commit the author and date of this one. */
export async function authorOf(
  repository: string,
  commit: string,
  context: RunContext,
  env: Environment = NEUTRAL,
): Promise<Environment> {
  const log = await git(repository, ['log', '-1', '--format=%an%n%ae%n%aI', commit, '--'], context, { env });
  const [name, email, date] = log.split('\n');
  return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
}
