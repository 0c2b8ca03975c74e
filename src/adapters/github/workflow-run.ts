import { LOCAL_EVENT } from '../../base/ci.js';
import type { RunContext } from '../../base/events.js';
import { readJson } from '../../base/files/read.js';

const MAX_EVENT_BYTES = 50_000_000;

export interface RepositoryInfo {
  readonly name?: string;
  readonly description?: string;
  readonly url?: string;
  readonly license?: string;
}

export interface WorkflowRun {
  readonly event: string;
  readonly ref?: string;
  readonly sha: string;
  readonly commitDate?: string;
  readonly baseRef?: string;
  /** The commit that a pull request or a push starts from. */
  readonly baseSha?: string;
  readonly defaultBranch?: string;
  readonly repository: RepositoryInfo;
}

interface PushedCommit {
  readonly id?: string;
  readonly timestamp?: string;
}

interface EventPayload {
  readonly number?: number;
  readonly before?: string;
  readonly base_ref?: string | null;
  readonly commits?: readonly PushedCommit[];
  readonly head_commit?: PushedCommit | null;
  readonly pull_request?: {
    readonly base?: { readonly ref?: string; readonly sha?: string };
    readonly head?: { readonly sha?: string };
  };
  readonly repository?: {
    readonly name?: string;
    readonly description?: string | null;
    readonly html_url?: string;
    readonly default_branch?: string;
    readonly license?: { readonly spdx_id?: string } | null;
  };
}

/** The CI environment, completed from GitHub's event file. */
export async function readWorkflowRun({ ci, env }: RunContext): Promise<WorkflowRun | undefined> {
  const { event, sha: triggerSha, eventFile } = ci;
  if (event === LOCAL_EVENT || !triggerSha) return undefined;
  const payload = ((eventFile ? await readJson(eventFile, { maxBytes: MAX_EVENT_BYTES }) : undefined) ??
    {}) as EventPayload;
  const { pull_request: pull, repository } = payload;
  // This event runs on the base branch, whose tags a pull request must not take.
  const ref = event === 'pull_request_target' ? `refs/pull/${payload.number ?? 0}/merge` : ci.ref;
  const sha = (/true/i.test(env.DOCKER_METADATA_PR_HEAD_SHA ?? '') ? pull?.head?.sha : undefined) ?? triggerSha;
  const tagBase = ref?.startsWith('refs/tags/') ? payload.base_ref?.replace(/^refs\/heads\//, '') : undefined;
  return {
    event,
    ref,
    sha,
    commitDate: [...(payload.commits ?? []), payload.head_commit].find((commit) => commit?.id === sha)?.timestamp,
    baseSha: pull?.base?.sha ?? payload.before ?? ci.baseSha,
    baseRef: ref?.startsWith('refs/pull/') ? (pull?.base?.ref ?? ci.baseRef) : tagBase,
    // A schedule's payload may name no repository, but GitHub's schedules run on the default branch only.
    defaultBranch:
      repository?.default_branch ??
      ci.defaultBranch ??
      (ci.isSchedule ? ref?.replace(/^refs\/heads\//, '') : undefined),
    repository: {
      name: repository?.name ?? ci.repositoryUrl?.split('/').at(-1),
      description: repository?.description ?? ci.description,
      url: repository?.html_url ?? ci.repositoryUrl,
      license: repository?.license?.spdx_id,
    },
  };
}
