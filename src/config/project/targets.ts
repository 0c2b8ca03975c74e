import { ImgbuildError, usageError, type Location } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { formatRepository, mockRepository, parseRepository, type Repository } from '../../base/names/reference.js';
import type { Target } from './project.js';
import type { TargetKeys } from './shared-keys.js';
import { expand, type Setting } from './variables.js';

export interface RepositoryContext {
  readonly env: Environment;
  /** What `oci:` paths are relative to. */
  readonly home: string;
}

export function defaultRepository(key: string, { home }: RepositoryContext): Repository {
  return parseRepository(`oci:.imgbuild/store/${key}`, home);
}

/** Undefined when the setting expands to nothing, as `${REGISTRY:-}` does. */
export function expandRepository(
  setting: Setting,
  { env, home }: RepositoryContext,
  flavor?: string,
): Repository | undefined {
  const { location } = setting;
  const text = expand(setting, env)
    .replace(/\{\{\s*flavor\s*\}\}/g, (whole) => flavor ?? whole)
    .trim();
  if (text === '') return undefined;
  if (text.includes('{{')) {
    const hint = 'The only expression allowed is {{flavor}}, and only in the mealkit and final repositories.';
    throw usageError('invalid-file', `cannot use the expression in "${text}"`, { hint, location });
  }
  try {
    // GitHub's owner names have capitals, which no registry takes.
    return parseRepository(text.startsWith('oci:') ? text : text.toLowerCase(), home);
  } catch (error) {
    if (!(error instanceof ImgbuildError)) throw error;
    throw usageError(error.code, error.message, { hint: error.hint, location });
  }
}

export function expandTargets(
  entries: readonly TargetKeys[],
  locate: (index: number) => Location,
  context: RepositoryContext,
  flavor: string,
): Target[] {
  const targets = new Map<string, Target>();
  for (const [index, entry] of entries.entries()) {
    const repository = expandRepository({ text: entry.name, location: locate(index) }, context, flavor);
    if (!repository) continue;
    const name = formatRepository(repository);
    if (targets.has(name)) {
      throw usageError('invalid-file', `${name} is listed twice`, { hint: 'Keep one.', location: locate(index) });
    }
    const { attestations = true, mediaTypes = 'keep', testLogs, testerName }: Partial<Target> & TargetKeys = entry;
    targets.set(name, { repository, attestations, mediaTypes, testLogs, testerName });
  }
  return [...targets.values()];
}

export function checkMockNames(repositories: readonly Repository[], { text, location }: Setting): void {
  const real = new Set(repositories.map((repository) => formatRepository(repository)));
  for (const repository of repositories) {
    const name = formatRepository(mockRepository(repository, text));
    if (!real.has(name)) continue;
    const message = `the mock repository of ${formatRepository(repository)} would be ${name}, which is a real one`;
    throw usageError('invalid-file', message, { hint: 'Choose another pattern.', location });
  }
}
