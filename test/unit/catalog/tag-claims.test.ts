import { expect, test } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { isFutureDate, refuseFutureDate } from '../../../src/catalog/releases/future.js';
import { ReleaseTags } from '../../../src/catalog/releases/release-tags.js';
import { TagClaims } from '../../../src/catalog/releases/tag-claims.js';
import { compilePatterns } from '../../../src/config/tags/pattern.js';
import { parseRules } from '../../../src/config/tags/rule.js';
import { parseTagFlavor } from '../../../src/config/tags/tag-flavor.js';
import { TagIndex } from '../../../src/oci/tag-index.js';

const SEMVER = 'type=semver,pattern={{version}}';
const compile = (rules: string, flavor?: string) =>
  compilePatterns(parseRules([rules]), parseTagFlavor([]), { flavor });

/** `images` maps each existing tag to its image. The moving tag points at the image `held`. */
async function object(rules: string, own: string, images: Record<string, string>, moving = 'latest', flavor?: string) {
  const store = {
    tags: new TagIndex(async () => Object.keys(images)),
    resolve: async (tag: string) => ({ digest: hashContent(images[tag]!), mediaType: '', size: 0 }),
  };
  const claims = await TagClaims.read(
    store,
    new ReleaseTags(compile(rules, flavor), undefined, flavor),
    own.split(' '),
  );
  return (await claims.findObjection(moving, hashContent('held')))?.reason;
}

const PAIRS = [
  ['3.0.0', '3.0.0-rc.1'],
  ['3.0.0-rc.2', '3.0.0-rc.1'],
  ['2.9.1-r1', '2.9.0-r4'],
  ['2026.2.6-3', '2026.2.6-2'],
];

test.each(PAIRS)('latest goes to %s from %s, and never back', async (newer, older) => {
  for (const rule of [() => SEMVER, () => 'type=ref,event=tag', () => 'type=match,pattern=.*', (tag: string) => tag]) {
    expect(await object(rule(older), older, { [newer]: 'held' })).toBe('later');
    expect(await object(rule(newer), newer, { [older]: 'held' })).toBeUndefined();
  }
});

test.each<[string, Parameters<typeof object>, string | undefined]>([
  ['a short version', ['24.12,fixed=true', '24.12', { '25.01': 'held' }], 'later'],
  ['a later release that has not moved the tag yet', ['{{date}}', '2026-01-01', { '2026-01-02': 'new' }], 'later'],
  [
    'another flavor',
    ['{{date}}-{{flavor}}', '2026-01-02-2204', { '2026-01-01-2204': 'held', '2026-01-02-2404': 'b' }, '2204', '2204'],
    undefined,
  ],
  ['a prerelease without the tag', [SEMVER, '2.9.1', { '2.9.0': 'held', '3.0.0-rc.1': 'rc' }], undefined],
  ['a prerelease with the tag', [SEMVER, '2.9.1', { '3.0.0-rc.1': 'held' }], 'later'],
  ['the tag of an older major version', [SEMVER, '1.9.1', { '1.9.0': 'held', '2.0.1': 'b' }, '1'], undefined],
  ['the tag of the same major version', [SEMVER, '1.9.1', { '1.10.0': 'held' }, 'v1'], 'later'],
  ["a number in the flavor's name", [SEMVER, '12.0.0', { '13.0.0': 'held' }, 'cuda-12', 'cuda-12'], 'later'],
  [
    'another branch',
    ['{{branch}}-{{date}}', 'a-2026-01-02', { 'a-2026-01-01': 'held', 'b-2026-01-03': 'b' }, 'a'],
    undefined,
  ],
  [
    "another event's rule",
    ['type=schedule,pattern=n-{{date}}\nm-{{date}}', 'm-2026-01-01', { 'n-2026-01-02': 'held' }],
    'later',
  ],
  [
    'two rules for one release',
    [`${SEMVER}\ntype=ref,event=tag`, '3.0.0-rc.2 v3.0.0-rc.2', { '3.0.0-rc.1': 'held', 'v3.0.0-rc.1': 'held' }],
    undefined,
  ],
  ['an unknown suffix', ['3.0.0-foo', '3.0.0-foo', { '3.0.0': 'held' }], 'ambiguous'],
  [
    'a variant with a tag of its own',
    ['3.0.0-alpine', '3.0.0-alpine', { '3.0.0': 'b', '2.0.0-alpine': 'held' }, 'alpine'],
    undefined,
  ],
  ['a later build of one version', ['1.0.0-build.10', '1.0.0-build.10', { '1.0.0-build.9': 'held' }], undefined],
  ['an earlier build of one version', ['1.0.0-build.9', '1.0.0-build.9', { '1.0.0-build.10': 'held' }], 'later'],
  ['two commits of one day', ['{{date}}-{{sha}}', '2026-01-02-abc1234', { '2026-01-02-abc1235': 'held' }], 'unchecked'],
  ['commits', ['type=sha', 'sha-abc1234', { 'sha-abc1235': 'held' }], 'unchecked'],
  [
    'a date after a version',
    [`${SEMVER}\n{{date}}`, '2026-01-02', { '2026-01-01': 'a', '1.0.0': 'held' }],
    'unchecked',
  ],
  ['a future date with the tag', ['{{date}}', '2026-01-02', { '2026-01-01': 'a', '2962-12-24': 'held' }], 'future'],
  ['a future date without it', ['{{date}}', '2026-01-02', { '2026-01-01': 'held', '2962-12-24': 'b' }], undefined],
  [
    'a future date on the last image too',
    ['{{date}}', '2026-01-02', { '2026-01-01': 'held', '2962-12-24': 'held' }],
    undefined,
  ],
])('the guard on a moving tag: %s', async (_, given, reason) => {
  expect(await object(...given)).toBe(reason);
});

test('a tag that fits two rules belongs to the more specific one', async () => {
  const [jax, cuda] = ['jax', 'jax-cuda'].map((flavor) => compile('{{flavor}}-{{branch}}-{{date}}', flavor));
  const index = new TagIndex(async () => ['jax-main-2026-01-01', 'jax-cuda-main-2026-01-02']);
  const found = await new ReleaseTags(jax!, [...jax!, ...cuda!]).list(index);
  expect(found.map(({ tag }) => tag)).toEqual(['jax-main-2026-01-01']);
});

test('a date is in the future after two days, and only a real run without the flag refuses it', () => {
  const now = Date.parse('2026-01-01T23:00:00Z');
  expect(['2026-01-03', '2026-01-04'].map((date) => isFutureDate(date, now))).toEqual([false, true]);
  const date = '2962-12-24';
  expect(() => refuseFutureDate({ date, mock: false }, {})).toThrow('is in the future');
  expect(() => refuseFutureDate({ date, mock: true }, {})).not.toThrow();
  expect(() => refuseFutureDate({ date, mock: false }, { allowFuture: true })).not.toThrow();
});
