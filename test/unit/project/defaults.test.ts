import { expect, test } from 'vitest';
import type { Files } from '../../support/project.js';
import { load, mistakes, ONE_STAGE } from './harness.js';

const files = (defaults: string, jax = '', base = 'image: scratch'): Files => ({
  'imgbuild.yaml': `defaults:\n${defaults.replace(/^/gm, '  ')}`,
  'flavors/base.yaml': base,
  'flavors/jax.yaml': `parent: base\n${jax}`,
});
const SHARED = `timeout: 1h
labels: { a: shared, b.c: shared }
secrets: { ca: { file: ca.pem } }
tests: { smoke: { run: [smoke], network: none } }`;

test("maps merge key by key, and the flavor's own value wins", async () => {
  const own = 'Labels: { a: own }\nsecrets: { ca: { env: CA } }\ntests: { smoke: { retries: 2 } }';
  const { flavors } = await load(files(SHARED, own, 'tests: { smoke: { host: [check] } }'));
  const jax = flavors.get('jax');
  expect(jax).toMatchObject({ timeout: 3600, tests: [{ command: ['smoke'], network: 'none', retries: 2 }] });
  expect(jax?.labels).toEqual({ a: 'own', 'b.c': 'shared' });
  expect(jax?.secrets).toEqual({ ca: { env: 'CA' } });
  expect(flavors.get('base')?.tests).toMatchObject([{ command: ['check'] }]);
});

test("a flavor's own arg wins over a default of the other kind", async () => {
  const project = files(
    'args: { A: shared }\nvolatileArgs: { B: shared }',
    'args: { B: own }\nvolatileArgs: { A: own }',
  );
  const recipe = (await load(project)).flavors.get('jax')?.recipes.get('amd64');
  expect([recipe?.args, recipe?.volatileArgs]).toEqual([
    { B: expect.objectContaining({ text: 'own' }) },
    { A: expect.objectContaining({ text: 'own' }) },
  ]);
});

test('"without" drops a key or an entry', async () => {
  const jax = (await load(files(SHARED, 'without: [Timeout, labels.b.c, tests.smoke]'))).flavors.get('jax');
  expect([jax?.timeout, jax?.labels, jax?.tests]).toEqual([undefined, { a: 'shared' }, []]);
});

test('only roots take the image, the architectures and the matrix', async () => {
  const defaults = 'image: debian:{{matrix.v}}\narch: [amd64, s390x]\nmatrix: { v: [12, 13] }';
  const { flavors } = await load(files(defaults, '', 'arch: s390x\nexclude: { v: 12 }'));
  expect([...flavors.values()].map(({ name, image, arch }) => [name, image?.text, arch])).toEqual([
    ['base-13', 'debian:13', ['s390x']],
    ['jax-13', undefined, ['s390x']],
  ]);
});

test('one default gives each flavor its parent and its folder', async () => {
  const { flavors } = await load({
    ...files('parent: base\ncontext: images/{{flavor}}\ndockerfile: images/{{flavor}}/Dockerfile', '', ''),
    'flavors/jax.yaml': '',
    'images/base/Dockerfile': ONE_STAGE,
    'images/jax/Dockerfile': ONE_STAGE,
  });
  expect(flavors.get('jax')).toMatchObject({ parent: { name: 'base' }, context: expect.stringMatching(/images.jax$/) });
});

test.each([
  ['${PARENT:-base}', '', 'base'],
  ['base-2', 'matrix: { v: [1, 2] }', 'base-2'],
  ['os2', 'matrix: { v: [1, 2] }\nname: os{{matrix.v}}', 'os2'],
])('the default parent %s does not apply to its own file', async (parent, base, expected) => {
  const { flavors } = await load({ ...files(`parent: ${parent}`, '', base), 'flavors/jax.yaml': '' });
  expect(flavors.get('jax')?.parent).toMatchObject({ name: expected, parent: undefined });
});

test('a flavor knows the files that its defaults and its matrix values come from', async () => {
  const definedIn = async (base: string, jax: string, name: string) =>
    (await load(files('args: { A: b }', jax, base))).flavors.get(name)?.definedIn;
  expect(await definedIn('', '', 'jax')).toEqual(['flavors/jax.yaml', 'imgbuild.yaml']);
  expect(await definedIn('', 'without: args', 'jax')).toEqual(['flavors/jax.yaml']);
  expect(await definedIn('matrix: { v: [1] }\nwithout: args', 'without: args', 'jax-1')).toEqual([
    'flavors/jax.yaml',
    'flavors/base.yaml',
  ]);
});

test('a root with no image may set BASE_IMAGE, which imgbuild does not give it', async () => {
  const { flavors } = await load({ 'flavors/base.yaml': 'args: { BASE_IMAGE: scratch }' });
  expect(flavors.get('base')?.recipes.get('amd64')?.args).toMatchObject({ BASE_IMAGE: { text: 'scratch' } });
});

// prettier-ignore
test.each<[Files, RegExp]>([
  [files('timeout: 1h\npriorty: 1'), /^imgbuild.yaml:3: unknown key "priorty". Did you mean "priority"/],
  [files('name: x'), /^imgbuild.yaml:2: "name" cannot have a default/],
  [files('args:\n  BUILD_DATE: x', 'args: { A: b }'), /^imgbuild.yaml:3: imgbuild sets BUILD_DATE itself/],
  [files('args: { A: b }', 'args:\n  BUILD_DATE: x'), /^flavors\/jax.yaml:3: imgbuild sets BUILD_DATE itself/],
  [files('context: nowhere'), /^imgbuild.yaml:2: the context folder nowhere does not exist/],
  [files('args:\n  A: "{{matrix.v}}"', 'matrix: { v: [1, 2] }'), /^imgbuild.yaml:3: the matrix has no "v".*base/],
  [files(SHARED, 'without: tests.smok'), /^flavors\/jax.yaml:2: the defaults have no "tests.smok". Did you mean "tests.smoke"/],
])('%j is one mistake', async (given, expected) => {
  expect(await mistakes(given)).toEqual([expect.stringMatching(expected)]);
});
