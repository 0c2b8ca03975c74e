import picomatch from 'picomatch';
import { changedPaths } from '../adapters/git/changes.js';
import { readWorkflowRun } from '../adapters/github/workflow-run.js';
import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import type { Flavor } from '../config/project/project.js';
import type { Cell, Suite } from '../config/project/suite.js';
import type { Run } from '../run/run.js';
import type { VerifyOptions } from './options.js';

export function selectSuites({ name: flavor, tests }: Flavor, names: readonly string[] = []): Suite[] {
  if (tests.length === 0)
    throw usageError('no-suites', `${flavor} has no suites`, { hint: 'Add one under "tests" in its file.' });
  if (names.length === 0) return [...tests];
  return unique(
    names.map((name) => {
      const suite = tests.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
      if (suite) return suite;
      throw usageError('unknown-suite', `${flavor} has no suite "${name}"`, {
        hint: suggest(
          name,
          tests.map((each) => each.name),
        ),
      });
    }),
  );
}

export function selectCells(suite: Suite, { cell = [], shard }: VerifyOptions): Cell[] {
  const pairs = cell.map((text) => {
    const [, key, value] = /^(\w+)=(.*)$/s.exec(text) ?? [];
    if (key === undefined) throw usageError('invalid-option', `--cell takes KEY=value, not "${text}"`);
    return [key, value] as const;
  });
  const [, index, total = suite.shards] = /^([1-9]\d*)(?:\/(\d+))?$/.exec(shard?.trim() ?? '') ?? [];
  if (shard !== undefined && index === undefined)
    throw usageError('invalid-option', `--shard takes 2 or 2/4, counting from 1, not "${shard}"`);
  return suite.cells.filter(
    (each) =>
      pairs.every(([key, value]) => each.matrix[key] === value) &&
      (index === undefined || (each.shard === Number(index) && Number(total) === suite.shards)),
  );
}

/** Why `when` keeps the suite from running. If the changed paths cannot be known, it runs. */
export async function reasonToSkip(
  { when }: Suite,
  { project, context }: Run,
  options: VerifyOptions,
): Promise<string | undefined> {
  if (!when || options.suites?.length) return undefined;
  const event = options.event ?? context.ci.event;
  if (when.events && !when.events.some((each) => each.toLowerCase() === event))
    return `runs on ${when.events.join(', ')} only`;
  const base = options.changedSince ?? (await readWorkflowRun(context))?.baseSha;
  if (!when.paths || base === undefined) return undefined;
  const changed = await changedPaths(project.root, base, context);
  if (!changed && options.changedSince !== undefined)
    throw usageError('invalid-option', `git does not know the commit "${base}"`);
  // As in GitHub's filters, the last pattern that matches decides, and "!" excludes.
  const matchers = when.paths.map((pattern) => ({
    includes: !pattern.startsWith('!'),
    matches: picomatch(pattern.replace(/^!/, '').replace(/\/$/, '/**'), { dot: true }),
  }));
  const isTouched = changed?.some((file) => matchers.findLast(({ matches }) => matches(file))?.includes) ?? true;
  return isTouched ? undefined : 'none of its paths changed';
}
