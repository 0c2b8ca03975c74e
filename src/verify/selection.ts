import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import { describeNoSuites } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import type { Cell, Suite } from '../config/project/suite.js';
import type { VerifyOptions } from './options.js';

export function selectSuites(subject: Flavor, names: readonly string[] = []): Suite[] {
  const { name: flavor, tests, declaredTests } = subject;
  if (tests.length === 0) {
    const { message, hint } = describeNoSuites(subject);
    throw usageError('no-suites', message, { hint });
  }
  if (names.length === 0) return [...tests];
  return unique(
    names.map((name) => {
      const suite = declaredTests.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
      if (suite?.isEnabled) return suite;
      if (suite) {
        throw usageError('invalid-option', `the suite ${suite.name} of ${flavor} is off`, {
          hint: 'Make its "enable" true, or set the variable that it names.',
          location: subject.locate('tests', suite.name, 'enable'),
        });
      }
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
