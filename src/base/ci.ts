import type { Environment } from './events.js';

/** The CI run that this process is part of. Outside CI, `event` is `local` and the rest is false or absent. */
export interface CiEnvironment {
  readonly isCi: boolean;
  /** Workflow commands in the output are obeyed. */
  readonly isGithubActions: boolean;
  readonly isGitlabCi: boolean;
  /** What started the run, in GitHub's words: `push`, `schedule`, `pull_request`. */
  readonly event: string;
  readonly isPullRequest: boolean;
  readonly isSchedule: boolean;
  readonly ref?: string;
  readonly sha?: string;
  /** The path of a JSON file with the event's details. */
  readonly eventFile?: string;
  /** What GitLab says in variables, and GitHub in that file. */
  readonly defaultBranch?: string;
  readonly baseRef?: string;
  readonly baseSha?: string;
  readonly description?: string;
  /** `owner/name`, on GitHub. */
  readonly repository?: string;
  readonly repositoryUrl?: string;
  readonly runId?: string;
  /** The run's page. */
  readonly runUrl?: string;
  /** Who started the run. */
  readonly actor?: string;
}

export const LOCAL_EVENT = 'local';

type ReadVariable = (name: string) => string | undefined;
type Pipeline = Omit<CiEnvironment, 'isCi' | 'isGithubActions' | 'isGitlabCi' | 'isPullRequest' | 'isSchedule'>;

export function readCiEnvironment(env: Environment): CiEnvironment {
  const value: ReadVariable = (name) => (env[name] === '' ? undefined : env[name]);
  // gitlab-ci-local sets GITLAB_CI to false, and its merge requests must be mock runs too.
  const isGitlabCi = value('CI_PIPELINE_SOURCE') !== undefined;
  // GitHub's variables are how other CI systems tell imgbuild their event, so they count on GitLab too.
  const pipeline = isGitlabCi && !value('GITHUB_EVENT_NAME') ? readGitlab(value) : readGithub(value);
  return {
    ...pipeline,
    isCi: value('CI') !== undefined,
    isGithubActions: env.GITHUB_ACTIONS === 'true',
    isGitlabCi,
    isPullRequest: pipeline.event.startsWith('pull_request') || (isGitlabCi && isMergeRequest(value)),
    isSchedule: pipeline.event === 'schedule',
  };
}

function readGithub(value: ReadVariable): Pipeline {
  const repository = value('GITHUB_REPOSITORY');
  const repositoryUrl = repository && `${value('GITHUB_SERVER_URL') ?? 'https://github.com'}/${repository}`;
  const githubRunId = value('GITHUB_RUN_ID');
  return {
    event: value('GITHUB_EVENT_NAME') ?? LOCAL_EVENT,
    ref: value('GITHUB_REF'),
    sha: value('GITHUB_SHA'),
    eventFile: value('GITHUB_EVENT_PATH'),
    repository,
    repositoryUrl,
    runId: githubRunId ?? value('CI_PIPELINE_ID'),
    runUrl: repositoryUrl && githubRunId && `${repositoryUrl}/actions/runs/${githubRunId}`,
    actor: value('GITHUB_TRIGGERING_ACTOR') ?? value('GITHUB_ACTOR'),
  };
}

function readGitlab(value: ReadVariable): Pipeline {
  const common = {
    sha: value('CI_COMMIT_SHA'),
    defaultBranch: value('CI_DEFAULT_BRANCH'),
    description: value('CI_PROJECT_DESCRIPTION'),
    repositoryUrl: value('CI_PROJECT_URL'),
    runId: value('CI_PIPELINE_ID'),
    runUrl: value('CI_PIPELINE_URL'),
    actor: value('GITLAB_USER_LOGIN'),
  };
  if (isMergeRequest(value)) {
    return {
      ...common,
      event: 'pull_request',
      ref: `refs/pull/${mergeRequestNumber(value) ?? 0}/merge`,
      baseRef: value('CI_MERGE_REQUEST_TARGET_BRANCH_NAME') ?? value('CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME'),
      baseSha: value('CI_MERGE_REQUEST_DIFF_BASE_SHA'),
    };
  }
  const [source, tag, branch] = ['CI_PIPELINE_SOURCE', 'CI_COMMIT_TAG', 'CI_COMMIT_BRANCH'].map(value);
  return {
    ...common,
    event: source === 'push' || source === 'schedule' ? source : 'workflow_dispatch',
    ref: tag ? `refs/tags/${tag}` : branch && `refs/heads/${branch}`,
    baseSha: source === 'push' ? value('CI_COMMIT_BEFORE_SHA') : undefined,
  };
}

/** The source of a child pipeline is `parent_pipeline`, and only the number says that it belongs to a merge request. */
function isMergeRequest(value: ReadVariable): boolean {
  const source = value('CI_PIPELINE_SOURCE');
  return (
    source === 'merge_request_event' ||
    source === 'external_pull_request_event' ||
    mergeRequestNumber(value) !== undefined
  );
}

function mergeRequestNumber(value: ReadVariable): string | undefined {
  return value('CI_MERGE_REQUEST_IID') ?? value('CI_EXTERNAL_PULL_REQUEST_IID');
}
