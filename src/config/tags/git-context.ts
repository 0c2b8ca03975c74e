import { readCommitDate, readHead } from '../../adapters/git/head.js';
import { readWorkflowRun, type RepositoryInfo } from '../../adapters/github/workflow-run.js';
import { usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';

/** The event, ref and commit that a run is for. */
export interface GitContext {
  readonly event?: string;
  readonly ref?: string;
  readonly sha?: string;
  readonly shortShaLength?: number;
  readonly commitDate?: string;
  readonly baseRef?: string;
  readonly defaultBranch?: string;
  readonly repository?: RepositoryInfo;
}

/** From CI's environment, else from git; empty where there is neither. */
export async function readGitContext(folder: string, context: RunContext): Promise<GitContext> {
  const length = context.env.DOCKER_METADATA_SHORT_SHA_LENGTH?.trim();
  if (length && !/^[1-9]\d*$/.test(length)) {
    throw usageError(
      'invalid-environment',
      `DOCKER_METADATA_SHORT_SHA_LENGTH must be a number above zero, not "${length}"`,
    );
  }
  const shortShaLength = length ? Number(length) : undefined;
  const run = await readWorkflowRun(context);
  if (!run) return { ...(await readHead(folder, context)), shortShaLength };
  return { ...run, shortShaLength, commitDate: run.commitDate ?? (await readCommitDate(folder, run.sha, context)) };
}

export function branchName({ ref }: GitContext): string | undefined {
  return /^refs\/heads\/(.+)$/s.exec(ref ?? '')?.[1];
}

export function gitTagName({ ref }: GitContext): string | undefined {
  return /^refs\/tags\/(.+)$/s.exec(ref ?? '')?.[1];
}

export function pullRequestNumber({ ref }: GitContext): string | undefined {
  return /^refs\/pull\/(.+?)(?:\/merge)?$/s.exec(ref ?? '')?.[1];
}

export function shortSha({ sha, shortShaLength = 7 }: GitContext): string | undefined {
  return sha?.slice(0, shortShaLength);
}

export function isDefaultBranch(checkout: GitContext): boolean {
  if (!checkout.ref) return false;
  // A schedule on GitLab can run on any branch.
  const onAnotherBranch = checkout.defaultBranch !== undefined && branchName(checkout) !== checkout.defaultBranch;
  if (checkout.event === 'schedule' && onAnotherBranch) return false;
  // These events carry no branch of their own, and the action counts them as the default branch's.
  if (/create|discussion|issues|schedule/.test(checkout.event ?? '')) return true;
  return checkout.defaultBranch !== undefined && branchName(checkout) === checkout.defaultBranch;
}
