import { hostname } from 'node:os';
import { readUserName } from '../adapters/git/head.js';
import type { RunContext } from '../base/events.js';

/** Who did something, by their own account. */
export interface Actor {
  readonly by: string;
  /** The page of the CI run. */
  readonly runUrl?: string;
}

export async function readActor(folder: string, context: RunContext): Promise<Actor> {
  const { env, ci } = context;
  const by = ci.actor ?? (await readUserName(folder, context));
  return { by: by ?? `${env.USER ?? env.USERNAME ?? 'someone'}@${hostname()}`, runUrl: ci.runUrl };
}
