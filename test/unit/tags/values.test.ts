import { describe, expect, test } from 'vitest';
import { ReleaseTags } from '../../../src/catalog/releases/release-tags.js';
import { withFlavorValues } from '../../../src/config/project/flavor-values.js';
import type { Flavor } from '../../../src/config/project/project.js';
import { evaluateRules } from '../../../src/config/tags/evaluate.js';
import { compilePatterns } from '../../../src/config/tags/pattern.js';
import { parseRules } from '../../../src/config/tags/rule.js';
import { parseTagFlavor } from '../../../src/config/tags/tag-flavor.js';
import { findHigherVersion, type Values } from '../../../src/config/tags/values.js';
import { tags } from '../../../src/index.js';
import { Folder } from '../../support/project.js';

const NO_LATEST = parseTagFlavor(['latest=false']);

function evaluate(rules: string[], values: Values) {
  return evaluateRules(parseRules(rules), NO_LATEST, { date: '2026-01-02', checkout: {}, values }, {});
}

async function show(flavor: object, env = {}) {
  using folder = new Folder({
    'imgbuild.yaml': { arch: 'amd64', repositories: { final: 'example.com/py' }, secretEnv: ['PASS'] },
    'flavors/py.yaml': { image: 'scratch', ...flavor },
    'dockerfiles/py.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n',
  });
  const notices: string[] = [];
  const { images } = await tags({
    cwd: folder.path,
    env,
    date: '2026-01-02',
    onEvent: (event) => void (event.type === 'notice' && notices.push(event.message)),
  });
  const of = images.map((image) => [image.flavor, [...image.tags, ...(image.pending ?? [])].join(' ')]);
  return { notices, of: Object.fromEntries(of) as Record<string, string> };
}

describe('the parts of a version', () => {
  const RULES = ['{{version facts.v}}', '{{major_minor facts.v}}', '{{major facts.v}}'];

  test.each([
    ['3.13.7', '3.13.7 3.13 3'],
    ['v3.10.0', '3.10.0 3.10 3'],
    ['3.15.0a1', '3.15.0a1'],
    ['3.15.0-rc.2', '3.15.0-rc.2'],
    ['19~beta3', '19beta3'],
    ['17.6-1.pgdg13+1', '17.6 17'],
    ['3.22.1-alpine', '3.22.1 3.22 3'],
    ['24.04', '24.04 24'],
    ['1:9.2-2+deb12u3', '9.2 9'],
    ['1.90.0-nightly', '1.90.0-nightly'],
    ['2.1.0-SNAPSHOT', '2.1.0-SNAPSHOT'],
    ['25-ea+3', '25-ea'],
    ['4.0.0-M1', '4.0.0-M1'],
    ['15.1.0-canary.7', '15.1.0-canary.7'],
    ['1.2.3-musl', '1.2.3 1.2 1'],
  ])('%s gives %s', async (value, expected) => {
    const result = await evaluate(RULES, { 'facts.v': value });
    expect(result.tags.map(({ name }) => name).join(' ')).toBe(expected);
    expect(result.notes.filter(({ severity }) => severity)).toEqual([]);
  });

  test.each(['trixie', '3f2a9bc'])('%s is no version, which stops a publish', async (value) => {
    const { tags: given, notes } = await evaluate(RULES, { 'facts.v': value });
    expect([given, notes[0]?.severity]).toEqual([[], 'error']);
  });

  test.each([
    ['3.13.10', '3.13.9'],
    ['3.15.0', '3.15.0rc1'],
    ['19.0', '19~beta3'],
    ['17.6-2.pgdg12', '17.6-1.pgdg13'],
    ['8u402', '8u392'],
    ['1:9.10-1', '1:9.9-4'],
    ['2.1.0', '2.1.0-SNAPSHOT'],
    ['4.0.0-RC1', '4.0.0-M2'],
  ])('%s is above %s', (high, low) => {
    expect(findHigherVersion(['v'], { v: high }, { v: low })).toBe('v');
    expect(findHigherVersion(['v'], { v: low }, { v: high })).toBeUndefined();
  });
});

test.each([
  ['{{facts.v}}-slim', '3.13.7-slim', false],
  ['type=pep440,value={{facts.v}},pattern={{version}}', '3.13.7', false],
  ['type=semver,value={{facts.v}},pattern={{major}}.{{minor}}.{{patch}}', '3.13.7', false],
  ['type=match,value={{facts.v}},pattern=.*', '3.13.7', false],
  ['{{facts.v}},fixed=true', '3.13.7', true],
  ['{{facts.v}}-{{date}}', '3.13.7-2026-01-02', true],
  ["{{major_minor facts.v}}-{{date 'YYYYMMDDHHmm'}}-slim", '3.13-202601020000-slim', true],
])('the rule %s and its pattern agree on whether %s is fixed', async (rule, name, fixed) => {
  expect((await evaluate([rule], { 'facts.v': '3.13.7' })).tags).toMatchObject([{ name, fixed }]);
  const releases = new ReleaseTags(compilePatterns(parseRules([rule]), NO_LATEST, {}));
  expect(releases.read(name)?.version?.numbers.slice(0, 2)).toEqual(fixed ? [3, 13] : undefined);
});

test('a tag is ordered by its own version and by those that spell it out', async () => {
  const values = { 'matrix.py': '3.13', 'facts.py': '3.13.7', 'facts.os': '24.04' };
  const rules = ['py{{matrix.py}}', '{{facts.py}}', 'os{{facts.os}}', 'latest'];
  const versions = async (more: string[]) =>
    (await evaluate([...rules, ...more], values)).tags.map((tag) => tag.versions?.join());
  expect(await versions([])).toEqual(['matrix.py,facts.py', 'facts.py', 'facts.os', 'matrix.py,facts.py,facts.os']);
  expect((await versions(['{{date}}'])).slice(3)).toEqual([undefined, undefined]);
});

describe('variants', () => {
  const matrix = { python: ['3.12', '3.13'], os: ['slim', 'alpine'] };

  test('matrix fields give an alias to one variant, and the others are not reported', async () => {
    const final = ['{{matrix.python}}-{{matrix.os}}', '{{major matrix.python}},matrix.python=3.13,Matrix.OS=slim|full'];
    expect(await show({ matrix, tags: { final } })).toEqual({
      notices: [],
      of: {
        'py-3.12-slim': '3.12-slim',
        'py-3.12-alpine': '3.12-alpine',
        'py-3.13-slim': '3.13-slim 3',
        'py-3.13-alpine': '3.13-alpine',
      },
    });
  });

  test('the default rules work, and a tie says how to settle it', async () => {
    const { of, notices } = await show({ matrix });
    expect(of['py-3.13-slim']).toBe('py-3.13-slim-2026-01-02 py-3.13-slim');
    expect(notices).toEqual([expect.stringContaining('end its tag rule with ",matrix.python=3.13,matrix.os=alpine"')]);
  });

  test('a field that only some values have switches a rule', async () => {
    const os = [{ name: 'slim', default: true }, { name: 'alpine' }];
    const final = ['{{matrix.os}}', 'latest,enable={{matrix.os.default}}', '{{#if facts.r}}r-{{facts.r}}{{/if}}'];
    expect((await show({ matrix: { os }, tags: { final } })).of).toEqual({
      'py-slim': 'slim latest',
      'py-alpine': 'alpine',
    });
  });

  test('a rule that a value leaves empty does not give its bare prefix or suffix', async () => {
    const os = [{ name: 'slim', alias: 'small' }, { name: 'alpine' }];
    const final = ['{{matrix.os.alias}}', '{{#if facts.r}}r-{{facts.r}}{{/if}}', '{{matrix.os}}'];
    const tagFlavor = ['prefix=gpu-', 'suffix=-x'];
    expect((await show({ matrix: { os }, tags: { final, tagFlavor } })).of).toEqual({
      'py-slim': 'gpu-small-x gpu-slim-x',
      'py-alpine': 'gpu-alpine-x',
    });
    const owner = { matrix: { os: 'alpine', 'os.alias': '' } };
    const patterns = compilePatterns(parseRules(final), parseTagFlavor(tagFlavor), owner);
    expect(patterns.map(({ prefix }) => prefix)).toEqual(['gpu-r-', 'gpu-alpine-x']);
  });
});

test("an image keeps the matrix's version that it was built with, but not an alias that has moved on", () => {
  const flavor = {
    name: 'py-3.13',
    matrix: { 'py.full': '3.13.7', 'py.alias': '' },
    tags: { final: [], mealkit: [], verified: [], release: [] },
    channels: new Map(),
  } as unknown as Flavor;
  expect(withFlavorValues(flavor, { 'matrix.py.full': '3.13.6', 'matrix.py.alias': '3' })).toEqual({
    'matrix.py.full': '3.13.6',
    'matrix.py.alias': '',
  });
});

test('before a build, tags shows the args and marks the facts', async () => {
  const final = ['{{args.V}}', '{{major facts.py}}-{{args.V}}'];
  const { of, notices } = await show({ args: { V: '${V:-1.2}' }, facts: { py: { env: 'PY' } }, tags: { final } });
  expect(of).toEqual({ py: '1.2 <major:facts.py>-1.2' });
  expect(notices).toEqual([expect.stringContaining('not known until')]);
});

test.each([
  [{ tags: { final: '{{facts.pyton}}' }, facts: { python: { env: 'V' } } }, 'py has no {{facts.pyton}}'],
  [{ tags: { verified: 'x,matrix.os=slim' } }, 'py has no {{matrix.os}}'],
  [{ matrix: { os: ['slim'] }, tags: { final: 'x,matrix.os=slin' } }, 'no variant has "slin"'],
  [{ matrix: { os: [{ name: 'a', on: true }] }, tags: { final: 'x,enable={{matrix.os.no}}' } }, 'matrix.os.no'],
  [{ volatileArgs: { V: '1' }, tags: { final: '{{args.V}}' } }, 'py has no {{args.V}}'],
  [{ tags: { final: '{{minor args.V}}' } }, 'unknown expression {{minor}}'],
  [{ facts: { v: { env: 'V' } }, labels: { a: '{{facts.v}}' } }, 'a label cannot hold {{facts.v}}'],
  [{ facts: { v: { env: 'V', run: 'v' } } }, 'give either run or env'],
  [{ facts: { v: { env: 'V', match: '(' } } }, 'invalid regular expression'],
  [{ annotations: { a: '{{branch}}' } }, 'unknown expression {{branch}}'],
  [{ args: { V: '${PASS}' }, tags: { final: '{{args.V}}' } }, 'would put a secret in a tag'],
])('%j is refused', async (flavor, message) => {
  await expect(show(flavor, { PASS: 'correct-horse' })).rejects.toThrow(message);
});
