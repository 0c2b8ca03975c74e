import { expect, test } from 'vitest';
import type { Files } from '../../support/project.js';
import { load, mistakes, ONE_STAGE } from './harness.js';

const uses = (value: string, tools = ''): Files => ({
  'flavors/jax.yaml': `parent: base\ncontexts:\n  x: ${value}`,
  'flavors/tools.yaml': tools,
  'dockerfiles/tools.Dockerfile': ONE_STAGE,
});

test('a sibling comes before the flavor that uses it', async () => {
  const { flavors } = await load(uses('flavor:Tools'));
  expect([...flavors.keys()]).toEqual(['base', 'tools', 'jax']);
  expect(flavors.get('jax')?.siblings.x).toBe(flavors.get('tools'));
  expect(flavors.get('jax')?.contexts).toEqual({});
});

test('"parent" is the parent, unless a folder has that name', async () => {
  const jax = async (files: Files) => (await load({ ...uses('parent'), ...files })).flavors.get('jax');
  expect(await jax({})).toMatchObject({ parentContexts: ['x'] });
  expect(await jax({ 'parent/file': '' })).toMatchObject({ parentContexts: [], contexts: { x: 'parent' } });
});

// prettier-ignore
test.each<[Files, RegExp]>([
  [uses('flavor:tols'), /^flavors\/jax.yaml:3: unknown flavor "tols". Did you mean "tools"/],
  [uses('flavor:jax'), /^flavors\/jax.yaml:3: .*cycle: jax → jax/],
  [uses('flavor:tools', 'parent: jax'), /^flavors\/jax.yaml:3: .*cycle: jax → tools → jax/],
  [uses('flavor:tools', 'arch: amd64'), /^flavors\/jax.yaml:3: the flavor tools is not built for arm64/],
  [uses('flavor:tools', 'matrix: { v: [1, 2] }'), /^flavors\/jax.yaml:3: tools has several variants.*tools-1, tools-2/],
  [uses('flavor:tools', 'imag: x'), /^flavors\/tools.yaml:1: unknown key/],
  [uses('parent', 'contexts: { x: parent }'), /^flavors\/tools.yaml:1: .*is the parent, but there is none/],
])('%j is one mistake', async (files, expected) => {
  expect(await mistakes(files)).toEqual([expect.stringMatching(expected)]);
});
