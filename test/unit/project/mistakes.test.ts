import { describe, expect, test } from 'vitest';
import type { Files } from '../../support/project.js';
import { mistakes, ONE_STAGE, smallProject } from './harness.js';

const project = (text: string): Files => ({ 'imgbuild.yaml': `# a comment\n${text}\n` });
const jax = (text: string): Files => ({ 'flavors/jax.yaml': `parent: base\n${text}\n` });
const manifest = (text: string): Files => ({ 'manifest.yaml': `core:\n  url: ../core\n${text}\n` });

describe('a mistake is reported once, with its file, line and remedy', () => {
  // prettier-ignore
  test.each<[string, Files, RegExp]>([
    ['an unknown project key', project('timezon: UTC'), /^imgbuild.yaml:2: unknown key "timezon". Did you mean "timezone"/],
    ['a variable in a tag', jax('tags:\n  final: ["v${VERSION}"]'), /^flavors\/jax.yaml:3: .*"\$\{VERSION\}" is not expanded in a tag. Write the value/],
    ['a bare variable in a suffix', project('tags:\n  final: ["type=sha,suffix=-$BUILD"]'), /^imgbuild.yaml:3: .*"\$BUILD" is not expanded in a tag/],
    ['an unknown nested key', project('build:\n  netwrk: host'), /^imgbuild.yaml:3: .*"netwrk" in build. Did you mean "network"/],
    ['a mock pattern without the name', project('repositories:\n  mock: practice'), /^imgbuild.yaml:3: .*not a pattern for the names of mock.*Write what/],
    ['a mock repository that is a real one', project('repositories:\n  staging: a.test/x/dev\n  final: a.test/x\n  mock: "{{name}}/dev"'), /^imgbuild.yaml:5: .*would be a.test\/x\/dev, which is a real one. Choose/],
    ['an unknown flavor key', jax('priorty: 1'), /^flavors\/jax.yaml:2: .*Did you mean "priority"/],
    ['a key in snake case', jax('volatile_args: {}'), /^flavors\/jax.yaml:2: .*Did you mean "volatileArgs"/],
    ['a repeated key', jax('priority: 1\npriority: 2'), /^flavors\/jax.yaml:3: .*given twice. Keep one/],
    ['a key repeated in another case', jax('priority: 1\nPriority: 2'), /^flavors\/jax.yaml:3: .*given twice. Keep one/],
    ['an unknown parent', { 'flavors/jax.yaml': '\nparent: bsae' }, /^flavors\/jax.yaml:2: unknown flavor "bsae". Did you mean "base"/],
    ['an unknown architecture', project('arch:\n  - amd64\n  - arm46'), /^imgbuild.yaml:4: .*"arm46". Did you mean "arm64"/],
    ['an unknown builder architecture', project('build:\n  builders:\n    amd46: x'), /^imgbuild.yaml:4: .*Did you mean "amd64"/],
    ['an unknown time zone', project('timezone: US/Los_Angeles'), /^imgbuild.yaml:2: .*Did you mean "America\/Los_Angeles"/],
    ['a list for a key that takes two other kinds', jax('slowUnderEmulation: [core]'), /^flavors\/jax.yaml:2: slowUnderEmulation must be a single value or a map of keys/],
    ['a cycle', { 'flavors/base.yaml': 'parent: jax' }, /^flavors\/base.yaml:1: .*cycle: base → jax → base. Give one/],
    ['a flavor that is its own parent', { 'flavors/jax.yaml': 'parent: jax' }, /^flavors\/jax.yaml:1: .*cycle: jax → jax. Give/],
    ['both parent and image', jax('image: ubuntu'), /^flavors\/jax.yaml:2: .*both parent and image. Give/],
    ['a missing Dockerfile', jax('dockerfile: dockerfiles/jaks.Dockerfile'), /^flavors\/jax.yaml:2: .*does not exist.*such as dockerfiles\/jax.Dockerfile/],
    ['a missing default Dockerfile', { 'flavors/t5x.yaml': 'parent: jax' }, /^flavors\/t5x.yaml:1: .*t5x.Dockerfile does not exist. Create it/],
    ['an architecture with no Dockerfile', jax('dockerfile:\n  amd64: dockerfiles/jax.Dockerfile'), /^flavors\/jax.yaml:2: no Dockerfile is given for arm64. Add/],
    ['an architecture that the parent lacks', jax('arch: [amd64, s390x]'), /^flavors\/jax.yaml:2: the parent base is not built for s390x. Add the architecture to base/],
    ['a missing context', jax('context: nowhere'), /^flavors\/jax.yaml:2: .*nowhere does not exist. Create the folder/],
    ['a reserved build arg', jax('args:\n  BASE_IMAGE: x'), /^flavors\/jax.yaml:3: imgbuild sets BASE_IMAGE itself. Use/],
    ['an unknown source', { ...manifest(''), ...jax('sources:\n  - cor') }, /^flavors\/jax.yaml:3: .*Did you mean "core"/],
    ['a missing manifest', project('manifest: pins.yaml'), /^imgbuild.yaml:2: .*does not exist. Create it/],
    ['a short commit', manifest('  latest_verified_commit: 8f4658e'), /^manifest.yaml:3: .*Give all 40/],
    ['an unknown mode', manifest('  mode: git-clon'), /^manifest.yaml:3: .*Did you mean "git-clone"/],
    ['a patch outside the project', manifest('  patches:\n    pull/1/head: file://../x.patch'), /^manifest.yaml:4: .*Write it as file:/],
    ['two sources for one build arg', manifest('a-b: {url: x}\na_b: {url: y}'), /^manifest.yaml:4: .*URLREF_A_B. Rename/],
    ['a mistyped tag rule', project('tags:\n  final:\n    - latest\n    - type=rwa,value=x'), /^imgbuild.yaml:5: .*Did you mean "raw"/],
    ['an unquoted expression', project('tags:\n  final:\n    - {{flavor}}'), /^imgbuild.yaml:4: .*Put quotes/],
    ['a repository with a tag', project('repositories:\n  final: example.com/a:b'), /^imgbuild.yaml:3: .*Leave out the tag/],
    ['an unset variable', project('repositories:\n  staging: ${NOPE}/a'), /^imgbuild.yaml:3: .*NOPE is not set. Set it/],
    ['staging as a release repository', project('repositories:\n  staging: a/b\n  final: a/b'), /^imgbuild.yaml:4: .*Use a separate repository/],
    ['a duration with no unit', jax('timeout: 30'), /^flavors\/jax.yaml:2: .*not a duration. Give/],
    ['tabs', project('build:\n\tnetwork: host'), /^imgbuild.yaml:3: .*Indent with spaces/],
    ['a no-break space', jax('args:\n  A:\u00a0b'), /^flavors\/jax.yaml:3: this line has a no-break space. Type/],
    ['no-break spaces as indentation', jax('labels:\n\u00a0\u00a0a: b'), /^flavors\/jax.yaml:3: this line has a no-break space. Type/],
    ['a Markdown fence', { 'imgbuild.yaml': '```yaml\ntimezone: UTC\n```\n' }, /^imgbuild.yaml:1: .*Remove the ``` lines/],
    ['a merge of plain text', jax('args:\n  <<: common'), /^flavors\/jax.yaml:3: .*Write <<: \*anchor/],
  ])('%s', async (_, files, expected) => {
    expect(await mistakes(files)).toEqual([expect.stringMatching(expected)]);
  });
});

test('the child of a broken flavor adds no mistake of its own', async () => {
  expect(await mistakes({ 'flavors/base.yaml': 'imag: scratch' })).toHaveLength(1);
});

test('one run reports the mistakes of every file, with exit code 2', async () => {
  using folder = smallProject({
    'imgbuild.yaml': 'timezone: US/Los_Angeles\narch: [arm46]\n',
    'manifest.yaml': 'core:\n  urll: x\n',
    'flavors/jax.yaml': 'parent: base\npriorty: 1\n',
    'flavors/t5x.yaml': 'parent: bas\n',
    'flavors/pax.yaml': 'parent: base\n',
    'dockerfiles/t5x.Dockerfile': ONE_STAGE,
  });
  const places = async (): Promise<unknown> => {
    const { code, stdout, stderr } = await folder.imgbuild('graph');
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    return stderr.match(/[\w/]+\.yaml:\d+/g)?.sort();
  };
  const always = ['flavors/jax.yaml:2', 'flavors/t5x.yaml:1'];
  expect(await places()).toEqual([...always, 'imgbuild.yaml:1', 'imgbuild.yaml:2']);
  // The project file says which architectures and which manifest there are to check.
  folder.write({ 'imgbuild.yaml': '' });
  expect(await places()).toEqual([...always, 'flavors/pax.yaml:1', 'manifest.yaml:2'].sort());
});

test('an unknown flavor on the command line gets a suggestion, also as JSON', async () => {
  using folder = smallProject();
  expect(JSON.stringify(await folder.json('tags jxa', 2))).toContain('Did you mean \\"jax\\"?');
});

describe('limits', () => {
  const indented = Array.from({ length: 1500 }, (_, depth) => `${' '.repeat(depth)}a:`).join('\n');
  const doubling = Array.from({ length: 10 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join('\n');
  test.each([
    ['a huge file', '#'.repeat(2_000_001), /larger than the limit of 2.0 MB/],
    ['nested brackets', '['.repeat(100_000), /nests deeper than the limit of 32/],
    ['nested lists with items', '[a, '.repeat(20_000) + ']'.repeat(20_000), /nests deeper than the limit of 32/],
    ['nested indentation', indented, /nests deeper than the limit of 32/],
    // The mistake at the start would be reported instead, had the parser run.
    [
      'a list of 2 MB before parsing it',
      `a: @\nb: [${'1,'.repeat(990_000)}]`,
      /:2: .*more than the limit of 200000 values/,
    ],
    ['a block list of 2 MB before parsing it', `- @\n${'- a\n'.repeat(490_000)}`, /:200001: .*limit of 200000 values/],
    ['an alias of itself', 'a: &a [*a]', /nests deeper than the limit of 32/],
    ['aliases that multiply', `a0: &a0 x\n${doubling}`, /more than the limit of 200000 values/],
  ])('refuses %s', async (_, text, expected) => {
    expect(await mistakes({ 'imgbuild.yaml': text })).toEqual([expect.stringMatching(expected)]);
  });

  test('shows only the first mistakes of a file that has thousands', async () => {
    const found = await mistakes({ 'imgbuild.yaml': Array.from({ length: 5000 }, (_, n) => `key${n}: 1\n`).join('') });
    expect([found.length, found.at(-1)]).toEqual([50, expect.stringContaining('more mistakes than are shown')]);
  });

  test('finds the lines of the first mistakes in a long map, behind thousands of right entries', async () => {
    const entries = Array.from({ length: 6000 }, (_, n) => `  A${n}: ${n < 3000 ? 'x' : '[x]'}\n`).join('');
    const found = await mistakes(jax(`args:\n${entries}`));
    expect([found.length, found.at(-1)]).toEqual([50, expect.stringContaining('more mistakes than are shown')]);
    expect(found[0]).toMatch(/:3003: args\.A3000 must be/);
  });

  test('shows fifty mistakes and counts the rest', async () => {
    const found = await mistakes(project(Array.from({ length: 70 }, (_, n) => `key${n}: 1`).join('\n')));
    expect([found.length, found.at(-1)]).toEqual([51, 'and 20 more']);
  });
});
