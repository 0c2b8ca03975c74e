import { expect, test } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { SuiteDefinitions } from '../../../src/catalog/verdicts/definition.js';
import { suiteMinutes } from '../../../src/ci/runners.js';
import { findFlavor } from '../../../src/config/project/graph.js';
import { resolveSlurm } from '../../../src/config/project/slurm-keys.js';
import type { Run } from '../../../src/run/run.js';
import { SuiteRunner } from '../../../src/verify/runner.js';
import { load, mistakes } from '../project/harness.js';

const files = (keys: string) => ({
  'flavors/jax.yaml': `parent: base\ntests:\n  train:\n    ${keys.replaceAll('\n', '\n    ')}\n`,
});
const suiteWith = async (keys: string) => findFlavor(await load(files(keys)), 'jax').tests[0]!;
const hashOf = async (keys: string) => new SuiteDefinitions('/').hash(await suiteWith(keys));

test.for([
  ['run: a\nslurm: { nodes: 2 }', 'has no slurm.dir'],
  ['run: a\nslurm: { dir: shared }', 'absolute path'],
  ['run: a\nslurm: { dir: /a%j }', '"%"'],
  ['run: a\nslurm: { dir: /s, nodes: 0 }', 'whole number from 1'],
  ["run: a\nslurm: { dir: /s, nodes: '{{N}}' }", 'its matrix has no N'],
  ['run: a\nslurm: { dir: /s, runtime: docker }', 'Choose pyxis or apptainer'],
  ['run: a\nslurm: { dir: /s, ssh: -p22 }', 'Write user@host'],
  ['run: a\nslurm: { dir: /s, args: [--account, ml] }', 'as one item'],
  ['run: a\nslurm: { dir: /s, args: [--array=1-2] }', 'from following the job'],
  ['slurm: { dir: /s }\nhost: a', 'cannot use host'],
  ['run: a\ngpus: all\nslurm: { dir: /s }', 'Use slurm.gpusPerNode'],
  ["run: a\nmounts: ['out:/out:rw']\nslurm: { dir: /s }", 'cannot write to out'],
] as const)('refuses %s', async ([keys, said]) => {
  const found = await mistakes(files(keys));
  expect(found).toEqual([expect.stringMatching(/^flavors\/jax.yaml:5: the suite train /)]);
  expect(found[0]).toContain(said);
});

test('matrix keys and variables are filled in when the suite runs', async () => {
  const suite = await suiteWith(
    "run: a\nmatrix: { N: [3] }\nslurm: { nodes: '{{N}}', gpusPerNode: 8, dir: '${DIR}', ssh: '${SSH:-}' }",
  );
  const { matrix } = suite.cells[0]!;
  expect(resolveSlurm(suite, matrix, { DIR: '/s' })).toMatchObject({
    nodes: 3,
    gpusPerNode: 8,
    dir: '/s',
    ssh: undefined,
  });
  expect(() => resolveSlurm(suite, matrix, {})).toThrow('DIR is not set');
});

test("a job's shape is part of the definition, and its place is not", async () => {
  expect(await hashOf('run: a')).toBe(hashContent('{"contents":[],"metrics":{},"run":["a"],"shards":1}'));
  const plain = await hashOf('run: a\nslurm: { dir: /s }');
  expect(plain).not.toBe(await hashOf('run: a'));
  expect(await hashOf('run: a\nslurm: { dir: /s, nodes: 2 }')).not.toBe(plain);
  expect(await hashOf('run: a\nslurm: { dir: /t, ssh: b, partition: c, queueTimeout: 1h }')).toBe(plain);
});

test("a CI job's time limit leaves room for the queue", async () => {
  const queued = await suiteWith('run: a\ntimeout: 1h\nslurm: { dir: /s, queueTimeout: 2h }');
  expect(suiteMinutes(queued)).toBe(suiteMinutes(await suiteWith('run: a\ntimeout: 3h')));
});

test.for([
  [undefined, 'slurm slurm slurm container host'],
  [2, 'slurm slurm container container host host'],
] as const)('with --jobs %s, no executor waits for another', async ([jobs, expected]) => {
  const runner = new SuiteRunner({} as Run, jobs);
  const started: string[] = [];
  for (const [name, keys] of Object.entries({
    slurm: 'run: a\nslurm: { dir: /s }',
    container: 'run: a',
    host: 'host: a',
  })) {
    const suite = await suiteWith(keys);
    for (let cell = 0; cell < 3; cell++) void runner.schedule(suite, () => new Promise(() => started.push(name)));
  }
  await new Promise(setImmediate);
  expect(started.join(' ')).toBe(expected);
});
