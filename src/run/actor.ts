import { hostname } from 'node:os';
import type { RunContext } from '../base/events.js';
import { readUserName } from '../adapters/git/head.js';
import { formatRunUrl } from '../adapters/github/workflow-run.js';

/** Who did something, by their own account. */
export interface Actor {
  readonly by: string;
  /** The page of the CI run. */
  readonly runUrl?: string;
}

export async function readActor(folder: string, context: RunContext): Promise<Actor> {
  const { env } = context;
  const by = env.GITHUB_TRIGGERING_ACTOR ?? env.GITHUB_ACTOR ?? (await readUserName(folder, context));
  return { by: by ?? `${env.USER ?? env.USERNAME ?? 'someone'}@${hostname()}`, runUrl: formatRunUrl(env) };
}
