import { failure } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { hideCredentials } from '../../base/names/url.js';
import { withTimeout } from '../../base/timeout.js';
import { extractGitError, tryGit } from './run.js';

const LOOKUP_SECONDS = 120;

/** The refs that a name can mean, the most likely first. */
function refsNamed(name: string): string[] {
  if (name === 'HEAD' || name.startsWith('refs/')) return [name];
  return [`refs/heads/${name}`, `refs/tags/${name}`, `refs/${name}`];
}

/** The exact branch, else the tag, peeled to its commit. Undefined when the remote has neither. */
export async function findRemoteRef(
  folder: string,
  url: string,
  name: string,
  context: RunContext,
): Promise<{ ref: string; commit: string } | undefined> {
  const candidates = refsNamed(name);
  const unreachable = (reason: string): Error =>
    failure('upstream-unreachable', `cannot read ${hideCredentials(url)}: ${reason}`, {
      hint: 'Check the URL, and your access to it.',
    });
  const { exitCode, stdout, stderr } = await withTimeout(
    LOOKUP_SECONDS,
    unreachable('it does not answer'),
    context.signal,
    (signal) =>
      tryGit(folder, ['ls-remote', '--', url, ...candidates.flatMap((ref) => [ref, `${ref}^{}`])], {
        ...context,
        signal,
      }),
  );
  if (exitCode !== 0) throw unreachable(extractGitError(stderr));
  // Git matches these patterns by their ends, so `x/refs/heads/main` comes back too.
  const commits = new Map(stdout.split('\n').map((line) => line.split('\t').reverse() as [string, string]));
  const ref = candidates.find((candidate) => commits.has(candidate));
  return ref === undefined ? undefined : { ref, commit: commits.get(`${ref}^{}`) ?? commits.get(ref) ?? '' };
}
