import path from 'node:path';
import { Registries } from '../adapters/registries.js';
import type { ImgbuildError } from '../base/errors.js';
import { runContext, type ContextOptions, type RunContext } from '../base/events.js';
import { mockRepository, type Repository } from '../base/names/reference.js';
import type { Staging } from '../catalog/staging.js';
import { findProjectFile } from '../config/project/find.js';
import type { AccessSettings } from '../config/project/load.js';
import { ReleaseTools } from './release-tools.js';

export interface CommonOptions extends ContextOptions {
  /** Where to look for the project, and what relative paths start from. Default: the working directory. */
  readonly cwd?: string;
  /** Write to the mock repositories. Every pull request does. */
  readonly mock?: boolean;
}

/** What a command needs to reach registries, with or without a project. */
export interface Access {
  readonly cwd: string;
  readonly context: RunContext;
  readonly registries: Registries;
  readonly tools: ReleaseTools;
  readonly mock: boolean;
  /** The project's `repositories.mock`. */
  readonly mockPattern: string | undefined;
  /** Inside a project. It holds the records of the named releases, whose tags no write may change. */
  readonly staging?: Staging;
  /** Why a project's staging repository is not known. */
  readonly stagingError?: ImgbuildError;
}

/** For commands that need no project. Inside one, they still use its `hosts` and its names for mock repositories. */
export async function withAccess<T>(options: CommonOptions, work: (access: Access) => Promise<T>): Promise<T> {
  const file = await findProjectFile(path.resolve(options.cwd ?? '.'));
  if (file === undefined) return withSettings(options, { hosts: {} }, work);
  // The libraries that read a project take as long to load as all the rest of the start.
  const { readAccessSettings } = await import('../config/project/load.js');
  return withSettings(options, await readAccessSettings(file), work);
}

export async function withSettings<T>(
  options: CommonOptions,
  { hosts, mockPattern, sign, sbom }: AccessSettings,
  work: (access: Access) => Promise<T>,
): Promise<T> {
  const context = runContext(options);
  const mock = options.mock === true || context.ci.isPullRequest;
  const registries = new Registries(context, hosts);
  const tools = new ReleaseTools({ sign, sbom }, registries, context);
  try {
    return await work({ cwd: path.resolve(options.cwd ?? '.'), context, registries, tools, mock, mockPattern });
  } finally {
    registries.close();
  }
}

/** The repository that is written in place of a configured one. */
export function routeRepository(
  { mock, mockPattern }: Pick<Access, 'mock' | 'mockPattern'>,
  repository: Repository,
): Repository {
  return mock ? mockRepository(repository, mockPattern) : repository;
}
