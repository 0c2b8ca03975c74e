import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { formatRepository } from '../../../src/base/names/reference.js';
import { graph } from '../../../src/index.js';
import { loadProject } from '../../../src/config/project/load.js';
import { expand } from '../../../src/config/project/variables.js';
import { sourceArgs, writeSourcesContext } from '../../../src/config/sources/pins.js';
import { resolvePin } from '../../../src/run/pins/resolve.js';
import { Upstreams } from '../../../src/run/pins/upstreams.js';
import { ROOT } from '../../support/cli.js';
import { load, mistakes, ONE_STAGE, smallProject, TWO_STAGES } from './harness.js';

const MANIFEST = readFileSync(`${ROOT}test/fixtures/manifest.yaml`, 'utf8');

test('the graph lists parents first, with inherited defaults, from any folder of the project', async () => {
  using folder = smallProject({
    'flavors/jax.yaml': 'parent: base\narch: arm64',
    'flavors/axlearn.yml': 'parent: JAX',
    'dockerfiles/axlearn.Dockerfile': ONE_STAGE,
  });
  expect((await graph({ cwd: folder.file('dockerfiles'), env: {} })).flavors).toMatchObject([
    { name: 'base', image: 'scratch', arch: ['amd64', 'arm64'], stages: ['final'], priority: 900 },
    { name: 'jax', parent: 'base', arch: ['arm64'], stages: ['mealkit', 'final'] },
    { name: 'axlearn', parent: 'jax', arch: ['arm64'] },
  ]);
});

test.each(['[x86_64, aarch64]', '[linux/amd64, linux/arm64/v8, arm64]', 'AMD64, ARM64', 'amd64 arm64'])(
  'arch: %s means amd64 and arm64',
  async (arch) => {
    const { flavors } = await load({ 'imgbuild.yaml': `arch: ${arch}` });
    expect(flavors.get('jax')?.arch).toEqual(['amd64', 'arm64']);
  },
);

test('maps by architecture take any spelling', async () => {
  const { flavors } = await load({
    'flavors/jax.yaml': {
      parent: 'base',
      dockerfile: { x86_64: 'dockerfiles/jax.Dockerfile', aarch64: 'dockerfiles\\arm.Dockerfile' },
      args: { CPU: { 'linux/arm64/v8': 'grace' } },
    },
    'dockerfiles/arm.Dockerfile': TWO_STAGES,
  });
  const recipes = [...(flavors.get('jax')?.recipes.values() ?? [])];
  expect(recipes.map(({ dockerfile, args }) => [dockerfile.name, args.CPU?.text])).toEqual([
    ['dockerfiles/jax.Dockerfile', undefined],
    ['dockerfiles/arm.Dockerfile', 'grace'],
  ]);
});

describe('files as people save them', () => {
  const FLAVOR = 'parent: base\npriority: 1000\nsources: [core]\nlabels:\n  author: Zoë\n';
  const utf16 = (text: string): Buffer => Buffer.from(`\ufeff${text}`, 'utf16le');
  test.each<[string, (text: string) => string | Buffer]>([
    ['a byte order mark', (text) => `\ufeff${text}`],
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['UTF-16 LE', utf16],
    ['UTF-16 BE', (text) => utf16(text).swap16()],
    ['trailing spaces', (text) => text.replaceAll('\n', '  \n')],
    ['no last newline', (text) => text.trimEnd()],
  ])('%s', async (name, save) => {
    const { timezone, flavors } = await load({
      'imgbuild.yaml': save('arch: [amd64]\ntimezone: Asia/Tokyo\n'),
      'manifest.yaml': save(MANIFEST),
      'flavors/jax.yaml': save(FLAVOR),
      // A Dockerfile's lines end in LF or CRLF only.
      'dockerfiles/jax.Dockerfile': name === 'CR' ? TWO_STAGES : save(TWO_STAGES),
    });
    expect(timezone).toBe('Asia/Tokyo');
    expect(flavors.get('jax')).toMatchObject({
      priority: 1000,
      stages: ['mealkit', 'final'],
      labels: { author: 'Zoë' },
      sources: [{ commit: '1'.repeat(40) }],
    });
    expect(await mistakes({ 'flavors/jax.yaml': save('parent: base\n\nnope: 1\n') })).toEqual([
      expect.stringContaining('jax.yaml:3:'),
    ]);
  });

  test('keys and keywords in any case', async () => {
    const { timezone, flavors } = await load({
      'imgbuild.yaml': 'TimeZone: asia/tokyo',
      'flavors/jax.yaml': 'Parent: Base\nREFRESH: Daily\nexperimental: Yes',
      'dockerfiles/jax.Dockerfile': 'from scratch as MealKit\nfrom mealkit',
    });
    expect(timezone).toBe('Asia/Tokyo');
    expect(flavors.get('jax')).toMatchObject({
      refresh: { mealkit: 'daily', final: 'daily' },
      experimental: true,
      stages: ['mealkit', 'final'],
    });
  });

  test.each(['3.10', '010', '1e3', '0x1F', '2025-01-02', 'no', 'True', '12:30', '12345678901234567890'])(
    'the unquoted value %s stays as written',
    async (value) => {
      const { flavors } = await load({ 'flavors/jax.yaml': `parent: base\nargs:\n  A: ${value}` });
      expect(flavors.get('jax')?.recipes.get('amd64')?.args.A?.text).toBe(value);
    },
  );

  test('anchors and merges, where own keys win', async () => {
    const { flavors } = await load({
      'flavors/jax.yaml': 'parent: base\nargs: &common { A: 1, B: 2 }\nlabels: { B: 3, <<: *common }',
    });
    expect(flavors.get('jax')?.labels).toEqual({ A: '1', B: '3' });
  });
});

describe('variables', () => {
  const expanded = (text: string): string =>
    expand({ text, location: { file: 'f', line: 1 } }, { SET: 'v', EMPTY: '', NESTED: '${SET}' });

  test.each([
    ['${SET}/${SET:-d}', 'v/v'],
    ['${SET:+a}/${EMPTY:+b}/${UNSET:+c}', 'a//'],
    ['${UNSET:-a:b}${EMPTY:-c}${EMPTY}${UNSET:-}', 'a:bc'],
    ['$${SET} $$ $SET', '${SET} $ $SET'],
    ['${NESTED}', '${SET}'],
  ])('%s gives %s', (text, expected) => {
    expect(expanded(text)).toBe(expected);
  });

  test.each(['${UNSET}', '${constructor}', '${SET', '${SET-d}', '${A:-${SET}}', '${{ env.A }}'])(
    '%s is refused',
    (text) => {
      expect(() => expanded(text)).toThrow(/is not set|cannot read/);
    },
  );

  test('repositories expand in lowercase, and an empty one is left out', async () => {
    const repositories = { staging: '${NONE:-}', final: ['example.com/${OWNER}/{{flavor}}', '${MIRROR:-}'] };
    const { flavors, staging, home } = await load({ 'imgbuild.yaml': { repositories } }, { OWNER: 'ACME' });
    expect(flavors.get('jax')?.targets.final.map(({ repository }) => formatRepository(repository))).toEqual([
      'example.com/acme/jax',
    ]);
    expect(formatRepository(staging, home)).toBe('oci:.imgbuild/store/staging');
  });

  test('a variable that only a build needs does not stop other commands', async () => {
    expect(await mistakes({ 'flavors/base.yaml': 'image: ${IMAGE}\nargs:\n  A: ${TOKEN}' })).toEqual([]);
  });
});

test('a flavor gets its own pins and patches from the manifest, and no others', async () => {
  using folder = smallProject({
    'manifest.yaml': MANIFEST,
    'patches/fast-kernels/PR-46.patch': 'first',
    'patches/fast-kernels/arm.patch': 'second',
    'flavors/base.yaml': 'image: scratch\nsources: unpinned',
    'flavors/jax.yaml': 'parent: base\nsources: [Fast_Kernels, numbers]',
  });
  const { flavors } = await loadProject(folder.file('imgbuild.yaml'), {});
  const upstreams = new Upstreams(folder.path, async () => folder.file('clones'), runContext());
  const resolved = await Promise.all(
    flavors.get('jax')!.sources.map((source) => resolvePin(source, {}, upstreams, expect.unreachable)),
  );
  const pins = resolved.map(({ pin }) => pin);
  expect(flavors.get('jax')?.sources[0]?.trackingRef).toBe('1.10');
  expect(sourceArgs(pins)).toEqual({
    URLREF_FAST_KERNELS: `https://git.example.com/acme/kernels.git#${'12e3'.padStart(40, '0')}`,
  });

  await writeSourcesContext(folder.file('out'), pins);
  const listing = JSON.parse(folder.read('out/pins.json'));
  expect(Object.keys(listing)).toEqual(['fast-kernels', 'numbers']);
  expect(listing.numbers.version).toBe('2.10');
  expect(listing['fast-kernels'].patches.map((file: string) => folder.read(`out/${file}`))).toEqual([
    'first',
    'second',
  ]);
});
