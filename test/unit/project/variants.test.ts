import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findFlavor, selectFlavors } from '../../../src/config/project/graph.js';
import type { Project } from '../../../src/config/project/project.js';
import { blocksOf } from '../../support/docs.js';
import { call } from '../../support/in-process.js';
import type { Files } from '../../support/project.js';
import { load, mistakes, ONE_STAGE, smallProject } from './harness.js';

const AXES = 'matrix:\n  py: [3.10, 3.13]\n  os: [deb, alp]\n';
const family = (jax = 'parent: base', base = AXES): Files => ({ 'flavors/base.yaml': base, 'flavors/jax.yaml': jax });
const base = (text: string): Files => family(undefined, AXES + text);
const child = (text: string): Files => family(`parent: base\n${text}`);
const numbers = (length: number): string => JSON.stringify([...Array(length).keys()]);

function parents({ flavors }: Project, group = 'jax'): string[] {
  const variants = [...flavors.values()].filter((flavor) => flavor.group === group);
  return variants.map(({ name, parent }) => `${name} on ${parent?.name}`);
}

test('the files in the manual give what it says', async () => {
  const files = blocksOf('docs/variants.md', 'yaml').flatMap((text) => {
    const file = /^# (\S+)/.exec(text)?.[1];
    return file ? [[file, text]] : [];
  });
  const dockerfiles = ['trixie', 'alpine', 'runtime', 'app', 'docs'].map((name) => [
    `dockerfiles/${name}.Dockerfile`,
    ONE_STAGE,
  ]);
  const project = await load(Object.fromEntries([...files, ...dockerfiles]));
  const flavor = (name: string) => findFlavor(project, name);
  expect(
    selectFlavors(project, ['python'])
      .map(({ name }) => name)
      .sort(),
  ).toEqual(
    ['3.10-trixie', '3.13-alpine', '3.13-trixie', '3.14-alpine', '3.14-trixie'].map((values) => `python-${values}`),
  );
  expect(flavor('python-3.10-trixie').recipes.get('amd64')?.args.PYTHON?.text).toBe('3.10');
  expect(flavor('runtime-trixie')).toMatchObject({
    arch: ['amd64', 'arm64', 's390x'],
    image: { text: 'debian:trixie' },
    matrix: { os: 'trixie', 'os.arch': 'amd64,arm64,s390x', 'os.libc': '' },
  });
  expect(flavor('runtime-trixie').recipes.get('amd64')?.args).toEqual({});
  expect(flavor('runtime-alpine').arch).toEqual(['amd64', 'arm64']);
  expect(parents(project, 'app')).toHaveLength(8);
  expect(parents(project, 'app')).toContain('app-3.13-trixie-debug on python-3.13-trixie');
  expect(flavor('docs-3.13-alpine').siblings.libc?.name).toBe('runtime-alpine');
});

// prettier-ignore
test.each([
  ['parent: base\nmatrix: { os: [alp] }', ['jax-3.10-alp on base-3.10-alp', 'jax-3.13-alp on base-3.13-alp']],
  ['parent: base\nexclude: [{ os: alp }, { py: [3.10] }]', ['jax-3.13-deb on base-3.13-deb']],
  ['parent: BASE-3.10-deb', ['jax on base-3.10-deb']],
  ['parent: base-3.10-deb\nName: J{{ matrix.py }}', ['j3.10 on base-3.10-deb']],
  ['parent: base-{{matrix.py}}-deb\nmatrix: { py: [3.13, 9] }\nexclude: { py: 9 }', ['jax-3.13 on base-3.13-deb']],
  ['parent: base-3.10-deb\nmatrix: { cpu: [amd64/v3] }', ['jax-amd64-v3 on base-3.10-deb']],
  ['parent: ${PARENT:-base}', ['jax on base-3.13-alp']],
])('a child with %j gives %j', async (text, expected) => {
  expect(parents(await load(family(text), { PARENT: 'base-3.13-alp' }))).toEqual(expected);
});

test('templates fill keys, lists and numbers, and leave other expressions alone', async () => {
  const jax = `
    parent: base
    matrix: { os: [{ name: deb, rank: 7, words: [a, b] }] }
    priority: '{{matrix.os.rank}}'
    contexts: { '{{matrix.os.image}}': parent }
    args: { A: '{{other}}{{matrix.os.only}}' }
    tests: { unit: { run: [x, '{{matrix.os.words}}', '{{N}}'], matrix: { N: [1] } } }`;
  const project = await load(family(jax, 'matrix: { os: [{ name: deb, image: debian }, { name: alp, only: x }] }'));
  expect(findFlavor(project, 'jax')).toMatchObject({
    name: 'jax-deb',
    priority: 7,
    parentContexts: ['debian'],
    tests: [{ command: ['x', 'a', 'b', '{{N}}'] }],
  });
  expect(findFlavor(project, 'jax').recipes.get('amd64')?.args.A?.text).toBe('{{other}}');
});

test('the variants are the combinations that no entry excludes', async () => {
  const values = fc.uniqueArray(fc.constantFrom('1', '1.0', '1.10', 'no'), { minLength: 1 });
  const cases = fc.tuple(values, values).chain(([a, b]) => {
    const entry = fc.record({ a: fc.constantFrom(...a), b: fc.constantFrom(...b) }, { requiredKeys: ['a'] });
    return fc.tuple(fc.constant({ a: [...a, 'kept'], b }), fc.array(entry, { maxLength: 3 }));
  });
  const property = fc.asyncProperty(cases, async ([matrix, exclude]) => {
    const project = await load(
      family(undefined, JSON.stringify({ matrix, exclude }).replace(/"/g, '').replace(/:/g, ': ')),
    );
    const kept = matrix.a.flatMap((a) =>
      matrix.b.filter((b) => !exclude.some((entry) => entry.a === a && (entry.b ?? b) === b)).map((b) => `${a}-${b}`),
    );
    expect(parents(project)).toEqual(kept.map((name) => `jax-${name} on base-${name}`));
  });
  await fc.assert(property, { seed: 17, numRuns: 25 });
});

describe('a mistake is reported once, on the line that has it', () => {
  // prettier-ignore
  test.each<[Files, RegExp]>([
    [base('priorty: 1\nargs: { A: "{{matrix.py}}" }'), /^flavors\/base.yaml:4: unknown key "priorty". Did/],
    [base('args:\n  A: "{{matrix.pyy}}"'), /^flavors\/base.yaml:5: the matrix has no "pyy". Did you mean "py"/],
    [base('args:\n  A: ${{ matrix.py }}'), /^flavors\/base.yaml:5: .*Write it without the "\$"/],
    [base('args:\n  A: {{matrix.py}}'), /^flavors\/base.yaml:5: .*Put quotes around/],
    [base('dockerfile: "{{matrix.py}}/Dockerfile"'), /^flavors\/base.yaml:4: .*3.10\/Dockerfile does not exist/],
    [base('priority: "{{matrix.os}}"'), /^flavors\/base.yaml:4: priority: "deb" is not a whole number/],
    [base('name: py{{matrix.py}}'), /^flavors\/base.yaml:4: the variants whose os is "deb" and "alp" would both be called py3.10/],
    [base(`name: ${'x'.repeat(45)}{{matrix.py}}`), /^flavors\/base.yaml:4: .*too long.*at most 48/],
    [base('name: a b'), /^flavors\/base.yaml:4: "a b" cannot be a flavor's name/],
    [base('exclude:\n  - { os: deb }\n  - { py: 3.1 }'), /^flavors\/base.yaml:6: exclude: py has no value "3.1". Did you mean "3.10"/],
    [base('args:\n  A: "{{Matrix.py}}"'), /^flavors\/base.yaml:5: cannot read .*Write it like \{\{matrix.py\}\}/],
    [base('args:\n  A: "v{{ matrix }}"'), /^flavors\/base.yaml:5: cannot read "\{\{ matrix \}\}"/],
    [base('exclude: [{ oss: deb }]'), /^flavors\/base.yaml:4: exclude: the matrix has no axis "oss"/],
    [base('exclude: [{ os: [deb, alp] }]'), /^flavors\/base.yaml:4: no variant of base is left/],
    [base('  x: []'), /^flavors\/base.yaml:4: .*at least one value/],
    [base('  x:\n    - 1\n    - 1'), /^flavors\/base.yaml:6: the axis x has the value "1" twice/],
    [base('  x: [{ list: [1] }]'), /^flavors\/base.yaml:4: this value of x has no name/],
    [base('  x: ["{{matrix.py}}"]'), /^flavors\/base.yaml:4: a value of the matrix cannot use/],
    [base('  x: [{ name: a, l: [1] }]\nimage: a{{matrix.x.l}}'), /^flavors\/base.yaml:5: matrix.x.l holds several values/],
    [family(undefined, 'matrix: { x: ["", a] }'), /^flavors\/base.yaml:1: a variant would be called base.*Rename the file/],
    [family(undefined, 'matrix: { x: [jax, a] }\nname: "{{matrix.x}}"'), /^flavors\/base.yaml:2: the name jax is taken by flavors\/jax.yaml/],
    [family('parent: base-3.10-deb\nname: base-3.13-deb'), /^flavors\/jax.yaml:2: the name base-3.13-deb is taken by flavors\/base.yaml/],
    [family('parent: base-3.10-dep'), /^flavors\/jax.yaml:1: unknown flavor "base-3.10-dep". Did you mean "base-3.10-deb"/],
    [family('parent: base-3.10-deb', `${AXES}imag: x`), /^flavors\/base.yaml:4: unknown key/],
    [family('parent: base-{{matrix.py}}-deb'), /^flavors\/jax.yaml:1: the matrix has no "py". Add it under "matrix"/],
    [family('parent: ${UNSET}'), /^flavors\/jax.yaml:1: .*UNSET is not set/],
    [child('matrix:\n  py: [3.13, 3.14]'), /^flavors\/jax.yaml:3: the parent base has no variant whose py is "3.14"/],
    [child('arch: [s390x]'), /^flavors\/jax.yaml:2: the parent base-3.10-deb is not built for s390x/],
  ])('%#: %j', async (files, expected) => {
    expect(await mistakes(files)).toEqual([expect.stringMatching(expected)]);
  });
});

describe('limits', () => {
  const axes = (count: number, length: number): string =>
    `matrix:\n${[...Array(count).keys()].map((axis) => `  a${axis}: ${numbers(length)}\n`).join('')}`;
  test.each<[string, Files, RegExp]>([
    ['one matrix', family(undefined, axes(2, 71)), /base.yaml:1: the matrix gives 5041 flavors, and the limit is 5000/],
    ['what exclude leaves', family(undefined, `${axes(2, 72)}exclude: { a0: 1 }`), /base.yaml:1: .*limit of 5000/],
    ['10^12 cells', family(undefined, `${axes(12, 10)}exclude: { a0: 1 }`), /base.yaml:1: .*more than 100000 comb/],
    ['inherited axes', family(undefined, axes(2, 51)), /jax.yaml:1: with the variants of jax.*limit of 5000/],
    ['two files', family(axes(2, 51), axes(2, 51)), /jax.yaml:1: with the variants of jax.*limit of 5000/],
    ['long keys', family(undefined, `${axes(2, 40)}image: a{{matrix.a0}}${'a'.repeat(40_000)}`), /limit of 50 MB/],
  ])('refuses %s', async (_, files, expected) => {
    expect(await mistakes(files)).toEqual([expect.stringMatching(expected)]);
  });
});

describe('names on the command line', () => {
  test.each([
    [['JAX'], ['jax-3.10-deb', 'jax-3.10-alp', 'jax-3.13-deb', 'jax-3.13-alp']],
    [
      ['*3.1[3]-a??', 'jax-3.13-alp'],
      ['base-3.13-alp', 'jax-3.13-alp'],
    ],
  ])('%j select %j', async (names, expected) => {
    expect(selectFlavors(await load(family()), names).map(({ name }) => name)).toEqual(expected);
  });

  test('an error lists every choice', async () => {
    const project = await load(family(undefined, `matrix: { n: ${numbers(30)} }`));
    const refusal = (code: string) =>
      expect.objectContaining({ code, hint: expect.stringMatching(/jax-0, .*jax-29\.$/) });
    expect(() => findFlavor(project, 'jax')).toThrow(refusal('ambiguous-flavor'));
    expect(() => selectFlavors(project, ['nothing*'])).toThrow(refusal('unknown-flavor'));
  });
});

test('graph folds the variants of a large family, and shows siblings', async () => {
  using folder = smallProject({
    ...family('parent: base\ncontexts: { t: flavor:tools }', `matrix: { n: ${numbers(25)}, os: [deb, alp] }`),
    'flavors/tools.yaml': 'dockerfile: dockerfiles/base.Dockerfile',
  });
  const lines = async (args: string) => (await folder.imgbuild(args)).stdout.replace(/ +/g, ' ').trim().split('\n');
  const [tree, mermaid, one, all] = await Promise.all(
    ['graph', 'graph --format mermaid', 'graph jax-7-alp', 'graph --expand'].map(lines),
  );
  expect(tree).toContain('└─ jax (50 variants) amd64,arm64 mealkit,final 900 tools');
  expect(tree).toContain(' os deb, alp');
  expect(mermaid?.slice(-2)).toEqual([' f0 --> f2["jax (50 variants)<br>amd64, arm64"]', ' f1 -.-> f2']);
  expect(one?.map((line) => /[a-z]\S*/i.exec(line)?.[0])).toEqual(['FLAVOR', 'base-7-alp', 'jax-7-alp', 'tools']);
  expect(all).toHaveLength(102);
});

test('graph names the image that the Dockerfile of a root starts from', async () => {
  using folder = smallProject({
    'flavors/base.yaml': 'matrix: { v: [12, 13] }\nargs: { V: "{{matrix.v}}" }',
    'dockerfiles/base.Dockerfile': 'ARG V\nFROM debian:$V AS one\nFROM alpine AS unused\nFROM one',
  });
  const { flavors } = await call(folder, 'graph base');
  expect(flavors.map(({ image }: any) => image)).toEqual(['debian:12', 'debian:13']);
});
