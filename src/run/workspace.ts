import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { runContext, type RunContext, type ContextOptions } from '../base/events.js';
import { statIfExists } from '../base/files/read.js';
import { writeAtomically } from '../base/files/write.js';
import { mockRepository, type Repository } from '../base/names/reference.js';
import { packageRoot } from '../base/package.js';
import { Ecr } from '../adapters/ecr/ecr.js';
import { isPullRequest } from '../adapters/github/workflow-run.js';
import { Stores } from '../oci/stores.js';
import { Upstreams } from './pins/upstreams.js';
import { findProjectFile, resolveHosts, loadProject, readProjectFile } from '../config/project/load.js';
import type { Host, Project } from '../config/project/project.js';

export interface CommonOptions extends ContextOptions {
  /** Where to look for the project, and what relative paths start from. Default: the working directory. */
  readonly cwd?: string;
  /** Write to `mock-` repositories. Every pull request does. */
  readonly mock?: boolean;
}

/** What any command needs to reach registries. */
export interface Access {
  readonly cwd: string;
  readonly context: RunContext;
  readonly stores: Stores;
  readonly ecr: Ecr;
  readonly hosts: Readonly<Record<string, Host>>;
  readonly mock: boolean;
}

export interface Workspace extends Access {
  readonly project: Project;
}

export async function inWorkspace<T>(options: CommonOptions, work: (workspace: Workspace) => Promise<T>): Promise<T> {
  const cwd = path.resolve(options.cwd ?? '.');
  const file = await findProjectFile(cwd);
  if (file === undefined) {
    const message =
      'no imgbuild.yaml here or above, so this is the bundled JAX family ("imgbuild init" starts your own)';
    options.onEvent?.({ type: 'notice', message });
  }
  const env = options.env ?? process.env;
  const project = await (file
    ? loadProject(file, env)
    : loadProject(path.join(packageRoot(), 'imgbuild.yaml'), env, cwd));
  return open(options, project.hosts, (access) => work({ ...access, project }));
}

/** For commands that need no project. Inside one, they still use its `hosts`. */
export async function withAccess<T>(options: CommonOptions, work: (access: Access) => Promise<T>): Promise<T> {
  const file = await findProjectFile(path.resolve(options.cwd ?? '.'));
  return open(options, file === undefined ? {} : resolveHosts(await readProjectFile(file)), work);
}

/** Runs a step with stores of its own. A store remembers its listings, which an earlier step's writes have outdated. */
export function afresh<T>(
  { project, cwd, mock, hosts, context }: Workspace,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  return open({ cwd, mock, env: context.env, signal: context.signal, onEvent: context.emit }, hosts, (access) =>
    work({ ...access, project }),
  );
}

async function open<T>(
  options: CommonOptions,
  hosts: Access['hosts'],
  work: (access: Access) => Promise<T>,
): Promise<T> {
  const context = runContext(options);
  const mock = options.mock === true || isPullRequest(context.env);
  const ecr = new Ecr(context);
  const stores = new Stores(context, { hosts, vendor: ecr });
  try {
    return await work({ cwd: path.resolve(options.cwd ?? '.'), context, stores, ecr, hosts, mock });
  } finally {
    stores.close();
    ecr.close();
  }
}

/** The repository that this run writes in place of a configured one. */
export function writable({ mock }: Pick<Access, 'mock'>, repository: Repository): Repository {
  return mock ? mockRepository(repository) : repository;
}

/** Makes sure that a repository can be pushed to, where its registry does not do so by itself. */
export async function prepareRepository({ ecr, hosts }: Access, repository: Repository, create = false): Promise<void> {
  if (repository.kind !== 'registry') return;
  if (create || hosts[repository.host]?.createRepositories) await ecr.createRepository(repository);
}

export function statePath({ home }: Project, ...parts: string[]): string {
  return path.join(home, '.imgbuild', ...parts);
}

/** Creates `.imgbuild`, which ignores itself in git, and the named folder inside it. */
export async function stateFolder(project: Project, ...parts: string[]): Promise<string> {
  const ignoreFile = statePath(project, '.gitignore');
  if (!(await statIfExists(ignoreFile))) await writeAtomically(ignoreFile, '*\n');
  await mkdir(statePath(project, ...parts), { recursive: true });
  return statePath(project, ...parts);
}

export function openUpstreams({ project, context }: Workspace): Upstreams {
  return new Upstreams(path.dirname(project.manifest.file), () => stateFolder(project, 'git'), context);
}

export function recordsFolder({ project, cwd }: Workspace, given: string | undefined): string {
  return given === undefined ? statePath(project, 'records') : path.resolve(cwd, given);
}
