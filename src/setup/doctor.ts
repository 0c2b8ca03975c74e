import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { runContext } from '../base/events.js';
import type { RegistryRepository } from '../base/names/reference.js';
import { count } from '../base/text.js';
import { findProjectFile } from '../config/project/load.js';
import { inWorkspace, type CommonOptions, type Workspace } from '../run/workspace.js';
import { findCredential } from '../oci/credentials.js';
import { check, type Check, type CheckResult } from './check.js';
import { checkMachine } from './machine-checks.js';

export interface Diagnosis {
  /** False when any check found a problem. */
  readonly ok: boolean;
  readonly checks: readonly Check[];
}

/** Looks at the machine, and inside a project at its files and registries too. Writes nothing. */
export async function diagnose(options: CommonOptions = {}): Promise<Diagnosis> {
  const checks: Check[] = [];
  if (await findProjectFile(path.resolve(options.cwd ?? '.'))) {
    const examine = async (workspace: Workspace): Promise<CheckResult> => {
      const { project, context } = workspace;
      checks.push(...(await Promise.all([checkMachine(project, context), checkLogins(workspace)])).flat());
      return { status: 'ok', message: `${count(project.flavors.size, 'flavor')} in ${project.root}` };
    };
    checks.unshift(await check('project', () => inWorkspace(options, examine)));
  }
  if (checks.length <= 1) checks.push(...(await checkMachine(undefined, runContext(options))));
  return { ok: checks.every(({ status }) => status !== 'problem'), checks };
}

function checkLogins(workspace: Workspace): Promise<Check[]> {
  const { staging, flavors } = workspace.project;
  const targets = [...flavors.values()].flatMap(({ targets: { mealkit, final } }) => [...mealkit, ...final]);
  const registries = [staging, ...targets.map(({ repository }) => repository)].filter(
    (repository) => repository.kind === 'registry',
  );
  const hosts = [...groupBy(registries, ({ host }) => host)];
  return Promise.all(
    hosts.map(([host, [repository]]) => check(`login ${host}`, () => examineLogin(repository, workspace))),
  );
}

async function examineLogin(repository: RegistryRepository, { stores, context, ecr }: Workspace): Promise<CheckResult> {
  const { host } = repository;
  await stores.open(repository).resolve('latest');
  const source = ecr.serves(host) ? 'the AWS credentials' : (await findCredential(host, context))?.source;
  if (source) return { status: 'ok', message: `can read, with the login from ${source}` };
  if (await stores.isPlainHttp(host)) return { status: 'ok', message: 'can read, with no login' };
  return {
    status: 'warning',
    message: 'can read, but there is no login to push with',
    fix: `Run "docker login ${host}".`,
  };
}
