import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { runContext } from '../base/events.js';
import type { RegistryRepository } from '../base/names/reference.js';
import { count } from '../base/text.js';
import { listChannelTargets } from '../config/project/channels.js';
import { findProjectFile } from '../config/project/find.js';
import { findCredential } from '../oci/credentials.js';
import { VENDOR_SOURCE } from '../oci/registry/host-credentials.js';
import type { CommonOptions } from '../run/access.js';
import { withRun, type Run } from '../run/run.js';
import { check, type Check, type CheckResult } from './check.js';
import { checkMachine } from './machine-checks.js';
import { checkSigning } from './signing-checks.js';

export interface Diagnosis {
  /** False when any check found a problem. */
  readonly ok: boolean;
  readonly checks: readonly Check[];
}

/** Looks at the machine, and inside a project at its files and registries too. Writes nothing. */
export async function diagnose(options: CommonOptions = {}): Promise<Diagnosis> {
  const checks: Check[] = [];
  if (await findProjectFile(path.resolve(options.cwd ?? '.'))) {
    const examine = async (run: Run): Promise<CheckResult> => {
      const { project, context } = run;
      checks.push(...(await Promise.all([checkMachine(project, context), checkLogins(run), checkSigning(run)])).flat());
      return { status: 'ok', message: `${count(project.flavors.size, 'flavor')} in ${project.root}` };
    };
    checks.unshift(await check('project', () => withRun(options, examine)));
  }
  if (checks.length <= 1) checks.push(...(await checkMachine(undefined, runContext(options))));
  return { ok: checks.every(({ status }) => status !== 'problem'), checks };
}

function checkLogins(run: Run): Promise<Check[]> {
  const { staging, flavors } = run.project;
  const targets = [...flavors.values()].flatMap((flavor) => [
    ...flavor.targets.mealkit,
    ...flavor.targets.final,
    ...listChannelTargets(flavor),
  ]);
  const registries = [staging, ...targets.map(({ repository }) => repository)].filter(
    (repository) => repository.kind === 'registry',
  );
  const hosts = [...groupBy(registries, ({ host }) => host)];
  return Promise.all(hosts.map(([host, [repository]]) => check(`login ${host}`, () => examineLogin(repository, run))));
}

async function examineLogin(repository: RegistryRepository, { registries, context }: Run): Promise<CheckResult> {
  const { host } = repository;
  await registries.open(repository).resolve('latest');
  const source = (await registries.ecr.login(host))
    ? VENDOR_SOURCE
    : (await findCredential(repository, context))?.source;
  if (source) return { status: 'ok', message: `can read, with the login from ${source}` };
  if (await registries.isPlainHttp(host)) return { status: 'ok', message: 'can read, with no login' };
  return {
    status: 'warning',
    message: 'can read, but there is no login to push with',
    fix: `Run "docker login ${host}".`,
  };
}
