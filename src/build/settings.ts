import { describeProblem, usageError, type Problem } from '../base/errors.js';
import { warningAbout } from '../base/events.js';
import { statIfExists } from '../base/files/read.js';
import { forClosestArch, hostArch, runnableArchs, type Arch } from '../base/names/platform.js';
import type { RegistryRepository } from '../base/names/reference.js';
import { Problems } from '../base/problems.js';
import { suggest } from '../base/suggest.js';
import { firstStage } from '../config/project/graph.js';
import type { Flavor, Project } from '../config/project/project.js';
import { userPath } from '../config/project/recipes.js';
import { expandRepository } from '../config/project/targets.js';
import { expand, type Setting } from '../config/project/variables.js';
import { resolveBuildSpec } from './build-spec.js';
import { checkProxies } from './provenance.js';
import type { Job } from './jobs.js';
import type { BuildContext } from './build-context.js';

const NETWORKS = ['default', 'host', 'none'];

/** The project's `build` key, with its variables expanded. */
export interface BuildSettings {
  readonly network?: string;
  readonly cache?: RegistryRepository;
  /** Undefined stands for Docker's current builder. */
  readonly builders: ReadonlyMap<Arch, string | undefined>;
  /** Why an experimental flavor cannot be built here. */
  readonly mistakes: ReadonlyMap<Flavor, string>;
}

/** Checks all that the jobs will need from this machine, so that a mistake shows before the first of them starts. */
export async function buildSettings(jobs: readonly Job[], run: BuildContext): Promise<BuildSettings> {
  const { project, warn } = run;
  const { env } = run.context;
  const problems = new Problems();
  const { build, home } = project;
  const expandSetting = (setting: Setting | undefined): string | undefined => {
    const value = setting && problems.attempt(() => expand(setting, env).trim());
    return value === '' ? undefined : value;
  };
  const network = expandSetting(build.network)?.toLowerCase();
  if (network !== undefined && !NETWORKS.includes(network)) {
    problems.add({
      message: `unknown network "${network}"`,
      hint: suggest(network, NETWORKS),
      location: build.network?.location,
    });
  }
  const cache = problems.attempt(() => build.cache && expandRepository(build.cache, { env, home }));
  if (cache?.kind === 'layout') {
    problems.add({
      message: 'the cache must be in a registry',
      hint: 'A builder keeps its own on disk.',
      location: build.cache?.location,
    });
  }
  const mistakes = new Map<Flavor, string>();
  for (const flavor of new Set(jobs.map((job) => job.flavor))) {
    const missing = await findMissingSecrets(flavor, run);
    if (run.stopsOnMistake(flavor)) for (const problem of missing) problems.add(problem);
    else if (missing.length > 0) mistakes.set(flavor, missing.map(describeProblem).join('\n'));
  }
  const builders = new Map(jobs.map(({ arch }) => [arch, expandSetting(forClosestArch(build.builders, arch))]));
  if (jobs.length > 0) await problems.settle(checkProxies(run));
  problems.throwIfAny();
  for (const job of jobs) {
    const { flavor, arch } = job;
    const isEmulated = !runnableArchs(arch).includes(hostArch()) && !builders.get(arch);
    if (!isEmulated || !(await willCompile(job, run))) continue;
    const topic = `compiles for many hours under emulation: name a native ${arch} builder in build.builders.${arch}`;
    warn(warningAbout(flavor.name, topic, `${flavor.name} ${topic}`));
  }
  return {
    network: network === 'default' ? undefined : network,
    cache: cache?.kind === 'registry' ? cache : undefined,
    builders,
    mistakes,
  };
}

async function findMissingSecrets(flavor: Flavor, { project, context }: BuildContext): Promise<Problem[]> {
  const missing: Problem[] = [];
  for (const [id, { env = '', file }] of Object.entries(resolveSecrets(flavor, project))) {
    if (file === undefined ? context.env[env] !== undefined : await statIfExists(file)) continue;
    const message = `the secret ${id} is missing: ${file ? `${file} does not exist` : `${env} is not set`}`;
    missing.push({ message, hint: 'Supply it. An empty value will do.', location: flavor.locate('secrets', id) });
  }
  return missing;
}

async function willCompile(job: Job, run: BuildContext): Promise<boolean> {
  const { slowUnderEmulation } = job.flavor;
  if (typeof slowUnderEmulation === 'boolean') return slowUnderEmulation && job.stage === firstStage(job.flavor);
  const { stages } = (await resolveBuildSpec(job, run)).dependencies();
  return [...stages.keys()].some(({ name }) => slowUnderEmulation.stages.some((slow) => slow.toLowerCase() === name));
}

export function resolveSecrets({ secrets }: Flavor, project: Project): Flavor['secrets'] {
  return Object.fromEntries(
    Object.entries(secrets).map(([id, { env, file }]) => [id, { env, file: file && userPath(project.root, file) }]),
  );
}

export function resolveSsh({ ssh }: Flavor, project: Project): string[] {
  return ssh.map((entry) =>
    entry.replace(/(?<==).+/s, (files) =>
      files
        .split(',')
        .map((file) => userPath(project.root, file))
        .join(','),
    ),
  );
}

export function parseJobs(jobs = 4): number {
  if (Number.isInteger(jobs) && jobs > 0) return jobs;
  throw usageError('invalid-option', '--jobs must be a whole number above zero');
}
