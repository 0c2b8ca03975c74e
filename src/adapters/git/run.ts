import { failure } from '../../base/errors.js';
import type { Environment, RunContext } from '../../base/events.js';
import { hideCredentials } from '../../base/names/url.js';
import { runProgram, type ProgramResult } from '../../base/process.js';
import { moveLoginToEnvironment } from './login.js';

/** Hooks and `git rebase --exec` set these, and they would turn work in our own clones on the user's repository. */
const NO_REPOSITORY = Object.fromEntries(
  ['DIR', 'COMMON_DIR', 'WORK_TREE', 'INDEX_FILE', 'OBJECT_DIRECTORY'].map((name) => [`GIT_${name}`, undefined]),
);
/** Git would wait for ever on a server that has stopped sending. */
const STALL_LIMIT = { GIT_HTTP_LOW_SPEED_LIMIT: '1', GIT_HTTP_LOW_SPEED_TIME: '600' };

export interface GitOptions {
  readonly input?: string | Uint8Array;
  readonly env?: Environment;
}

export function tryGit(
  folder: string,
  args: readonly string[],
  context: RunContext,
  options: GitOptions = {},
): Promise<ProgramResult> {
  // Nobody is there to answer a prompt, and messages are matched in English.
  const env = {
    ...STALL_LIMIT,
    ...context.env,
    ...NO_REPOSITORY,
    GIT_TERMINAL_PROMPT: '0',
    LC_ALL: 'C',
    ...options.env,
  };
  const moved = moveLoginToEnvironment(args, env);
  return runProgram('git', ['-C', folder, ...moved.args], {
    env: moved.env,
    signal: context.signal,
    input: options.input,
  });
}

/** Git's output, or an error with git's message. */
export async function git(
  folder: string,
  args: readonly string[],
  context: RunContext,
  options?: GitOptions,
): Promise<string> {
  const { exitCode, stdout, stderr } = await tryGit(folder, args, context, options);
  if (exitCode === 0) return stdout;
  throw failure('git-failed', `git ${args[0] ?? ''}: ${extractGitError(stderr || stdout)}`);
}

export function extractGitError(output: string): string {
  const lines = output.split('\n').filter((line) => line.trim() !== '' && !line.startsWith('hint:'));
  const telling = lines.filter((line) => /^(fatal|error|remote:| !|CONFLICT)/.test(line));
  const shown = (telling.length > 0 ? telling : lines)
    .slice(0, 3)
    .map((line) => line.replace(/^(fatal|error): /, '').trim());
  return hideCredentials(shown.join('; '));
}
