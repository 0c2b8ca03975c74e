import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import type { Flavor } from '../config/project/project.js';
import type { Cell, Suite } from '../config/project/suite.js';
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
