import type { Environment } from './events.js';

/** The CI run that this process is part of. Outside CI, `event` is `local` and the rest is false or absent. */
export interface CiEnvironment {
  readonly isCi: boolean;
  /** Workflow commands in the output are obeyed. */
  readonly isGithubActions: boolean;
  /** What started the run, in GitHub's words: `push`, `schedule`, `pull_request`. */
  readonly event: string;
  readonly isPullRequest: boolean;
  readonly isSchedule: boolean;
  readonly ref?: string;
  readonly sha?: string;
  /** The path of a JSON file with the event's details. */
  readonly eventFile?: string;
  /** `owner/name`. */
  readonly repository?: string;
  readonly repositoryUrl?: string;
  readonly runId?: string;
  /** The run's page. */
  readonly runUrl?: string;
  /** Who started the run. */
  readonly actor?: string;
}

export const LOCAL_EVENT = 'local';

export function readCiEnvironment(env: Environment): CiEnvironment {
  const value = (name: string): string | undefined => (env[name] === '' ? undefined : env[name]);
  const event = value('GITHUB_EVENT_NAME') ?? LOCAL_EVENT;
  const repository = value('GITHUB_REPOSITORY');
  const repositoryUrl = repository && `${value('GITHUB_SERVER_URL') ?? 'https://github.com'}/${repository}`;
  const githubRunId = value('GITHUB_RUN_ID');
  return {
    isCi: value('CI') !== undefined,
    isGithubActions: env.GITHUB_ACTIONS === 'true',
    event,
    isPullRequest: event.startsWith('pull_request'),
    isSchedule: event === 'schedule',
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
