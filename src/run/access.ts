import path from 'node:path';
import { Registries } from '../adapters/registries.js';
import { runContext, type ContextOptions, type RunContext } from '../base/events.js';
import { mockRepository, type Repository } from '../base/names/reference.js';
import { findProjectFile, readProjectFile, resolveHosts } from '../config/project/load.js';

export interface CommonOptions extends ContextOptions {
  /** Where to look for the project, and what relative paths start from. Default: the working directory. */
  readonly cwd?: string;
  /** Write to `mock-` repositories. Every pull request does. */
  readonly mock?: boolean;
}

/** What a command needs to reach registries, with or without a project. */
export interface Access {
  readonly cwd: string;
  readonly context: RunContext;
  readonly registries: Registries;
  readonly mock: boolean;
}

/** For commands that need no project. Inside one, they still use its `hosts`. */
export async function withAccess<T>(options: CommonOptions, work: (access: Access) => Promise<T>): Promise<T> {
  const file = await findProjectFile(path.resolve(options.cwd ?? '.'));
  return withHosts(options, file === undefined ? {} : resolveHosts(await readProjectFile(file)), work);
}

export async function withHosts<T>(
  options: CommonOptions,
  hosts: Registries['hosts'],
  work: (access: Access) => Promise<T>,
): Promise<T> {
  const context = runContext(options);
  const mock = options.mock === true || context.ci.isPullRequest;
  const registries = new Registries(context, hosts);
  try {
    return await work({ cwd: path.resolve(options.cwd ?? '.'), context, registries, mock });
  } finally {
    registries.close();
  }
}

/** The repository that is written in place of a configured one. */
export function routeRepository({ mock }: Pick<Access, 'mock'>, repository: Repository): Repository {
  return mock ? mockRepository(repository) : repository;
}
