import path from 'node:path';
import { packageRoot } from '../base/package.js';
import { runTime, type RunTime } from '../base/time.js';
import { CommandLeases } from '../catalog/leases/command-leases.js';
import { Releases } from '../catalog/releases/releases.js';
import type { Staging } from '../catalog/staging.js';
import { SuiteDefinitions } from '../catalog/verdicts/definition.js';
import { releasesAsMock } from '../config/project/graph.js';
import { findProjectFile } from '../config/project/find.js';
import { loadProject } from '../config/project/load.js';
import type { Flavor, Project } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';
import { routeRepository, withSettings, type Access, type CommonOptions } from './access.js';
import { openStaging } from './image-name.js';
import { readLock, type Lock } from './lock.js';
import { onDisk } from './on-disk.js';

/** The options that say which run a command is part of. */
export interface RunScope {
  /** The run's "today", YYYY-MM-DD. A lock's date comes first. */
  readonly date?: string;
  /** The path of the run's lock. */
  readonly lock?: string;
  /** The folder of the run's records. Default: `.imgbuild/records`. */
  readonly records?: string;
  /** Use the on-disk store in place of every configured repository. */
  readonly onDisk?: boolean;
}

/** One run of a project. A command opens it once, and every step gets it as a value. */
export interface Run extends Access, RunTime {
  readonly project: Project;
  /** With a lock, only the records of its run count, and all that it planned is expected. */
  readonly lock?: Lock;
  readonly recordsFolder: string;
  readonly staging: Staging;
  /** They last until the command ends. */
  readonly leases: CommandLeases;
  readonly releases: Releases;
  readonly suiteDefinitions: SuiteDefinitions;
}

export async function withRun<T>(options: CommonOptions & RunScope, work: (run: Run) => Promise<T>): Promise<T> {
  const configured = await openProject(options);
  return withSettings(options, configured, async (access) => {
    const project = options.onDisk ? onDisk(configured, access.context) : configured;
    const { cwd } = access;
    const leases = new CommandLeases(access.registries, access.context, hasRetention(project));
    const run = routed({
      ...access,
      ...runTime(project.timezone, options.date),
      project,
      leases,
      recordsFolder: path.resolve(cwd, options.records ?? statePath(project, 'records')),
      suiteDefinitions: new SuiteDefinitions(project.root),
    });
    const lock = options.lock === undefined ? undefined : await readLock(path.resolve(cwd, options.lock));
    return work(lock ? underLock(run, lock) : run).finally(() => leases.release());
  });
}

export function hasRetention({ retention }: Project): boolean {
  return Object.values(retention).some((value: unknown) => value !== undefined);
}

/** A lock sets the date, and a mock run's lock makes the run a mock one. */
export function underLock(run: Run, lock: Lock): Run {
  return routed({ ...run, lock, date: lock.date, time: lock.time, mock: run.mock || lock.mock });
}

export function withMock(run: Run, mock: boolean): Run {
  return mock === run.mock ? run : routed({ ...run, mock });
}

export function withProject(run: Run, project: Project): Run {
  return routed({ ...run, project });
}

/** The run that releases this flavor. */
export function forFlavor(run: Run, flavor: Flavor): Run {
  return withMock(run, releasesAsMock(flavor, run.mock));
}

/** Call this before the first read. Only a command that is going to write to a repository may have it created. */
export function expectWrites(run: Run, published: readonly Flavor[] = []): void {
  run.registries.expectWrites(run.staging.own.repository);
  for (const flavor of published) {
    for (const { repository } of flavor.stages.flatMap((stage) => flavor.targets[stage]))
      run.registries.expectWrites(routeRepository({ ...run, mock: releasesAsMock(flavor, run.mock) }, repository));
  }
}

/** Adds what depends on where the run writes. */
function routed(run: Omit<Run, 'staging' | 'releases'>): Run {
  const staged = { ...run, staging: openStaging(run, run.project) };
  return { ...staged, releases: new Releases(staged) };
}

async function openProject({ cwd = '.', env = process.env, onEvent }: CommonOptions): Promise<Project> {
  const file = await findProjectFile(path.resolve(cwd));
  if (file !== undefined) return loadProject(file, env);
  const message = 'no imgbuild.yaml here or above, so this is the bundled JAX family ("imgbuild init" starts your own)';
  onEvent?.({ type: 'notice', message });
  return loadProject(path.join(packageRoot(), 'imgbuild.yaml'), env, path.resolve(cwd));
}
