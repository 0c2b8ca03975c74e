import fc from 'fast-check';
import semver from 'semver';
import { describe, expect, test } from 'vitest';
import { evaluateRules } from '../../../src/config/tags/evaluate.js';
import { compareOrders } from '../../../src/config/tags/order.js';
import { compilePatterns, type Release } from '../../../src/config/tags/pattern.js';
import type { TagFacts } from '../../../src/config/tags/render.js';
import { parseRules } from '../../../src/config/tags/rule.js';
import { parseTagFlavor } from '../../../src/config/tags/tag-flavor.js';

const SEEDED = { seed: 13, numRuns: 300 };
const PLAIN = parseTagFlavor([]);

function read(rule: string, tag: string, flavor = 'jax'): Release | undefined {
  const patterns = compilePatterns(parseRules([rule]), PLAIN, { flavor, stage: 'final' });
  return patterns.map((pattern) => pattern.read(tag)).find(Boolean);
}

/** Evaluates the rule, and reads its tag back with nothing but the rule. */
async function roundTrip(rule: string, facts: Partial<TagFacts>): Promise<Release> {
  const all = { date: '2026-01-02', checkout: {}, flavor: 'jax', stage: 'final', ...facts };
  const [tag] = (await evaluateRules(parseRules([rule]), PLAIN, all)).tags;
  const release = read(rule, tag!.name, all.flavor);
  expect([tag!.fixed, release?.tag]).toEqual([true, tag!.name]);
  return release!;
}

const sign = (left: Release, right: Release) => Math.sign(compareOrders(left, right)!) || 0;

test('dated tags are read back in the order of date and revision, whatever the flavor, branch and commit', async () => {
  const release = fc.record({
    day: fc.oneof(fc.nat(2), fc.nat(20_000)),
    revision: fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 999 })),
    sha: fc.stringMatching(/^[0-9a-f]{40}$/),
  });
  const rule = fc.constantFrom(
    '{{flavor}}-{{date}}',
    '{{date}}-{{flavor}}',
    '{{date}}-2204',
    "{{date 'YYYYMMDD'}}-cuda12.6.2",
    "{{flavor}}-{{date 'YYYYMMDD'}}_{{stage}}",
    'n-{{date}}-{{sha}}',
    '{{sha}}-{{date}}',
    '{{branch}}/{{date}}',
    'type=schedule,pattern=nightly-{{date}},prefix={{flavor}}-',
    '{{#if tag}}stable{{else}}dev{{/if}}-{{date}}',
  );
  const flavor = fc.constantFrom('jax', '2204', '120000', 'cuda-12.6.2', '20240101');
  const branch = fc.constantFrom('main', 'release/1.2.3', 'fix-2020-01-01');
  await fc.assert(
    fc.asyncProperty(rule, flavor, branch, release, release, async (text, name, on, first, second) => {
      const publish = async ({ day, revision, sha }: typeof first) => {
        const date = new Date(Date.UTC(2020, 0, 1 + day)).toISOString().slice(0, 10);
        const checkout = { sha, event: 'schedule', ref: `refs/heads/${on}` };
        const found = await roundTrip(text, { date, revision, checkout, flavor: name });
        expect(found.time).toMatchObject({ date, revision });
        return found;
      };
      const [left, right] = [await publish(first), await publish(second)];
      expect(left.series).toBe(right.series);
      expect(sign(left, right)).toBe(Math.sign(first.day - second.day || first.revision - second.revision));
    }),
    SEEDED,
  );
});

test('the tags of a semver rule are in the order that the semver library gives', async () => {
  const number = fc.constantFrom(0, 1, 2, 10);
  const prerelease = fc.array(fc.oneof(number, fc.constantFrom('alpha', 'beta', 'rc', 'x')), { maxLength: 3 });
  const version = fc
    .tuple(fc.constantFrom(1, 10), number, fc.nat(1), prerelease)
    .map(([major, minor, patch, parts]) => `${major}.${minor}.${patch}${parts.length ? '-' : ''}${parts.join('.')}`);
  const pattern = fc.constantFrom('{{version}}', '{{raw}}', '{{major}}.{{minor}}.{{patch}}');
  await fc.assert(
    fc.asyncProperty(pattern, version, version, async (text, left, right) => {
      const publish = (name: string) =>
        roundTrip(`type=semver,pattern=${text},prefix={{flavor}}-`, { checkout: { ref: `refs/tags/v${name}` } });
      expect(sign(await publish(left), await publish(right))).toBe(semver.compare(left, right));
    }),
    SEEDED,
  );
});

test.each([
  ['type=ref,event=tag', 'v2.9.0 v2.9.0-r4 v2.9.0-r10 v2.9.1-r1 v3.0.0-beta.2 v3.0.0-rc.1 v3.0.0-rc.2 v3.0.0 v3.0.0.1'],
  ['2026.2.6-3', '2026.2.6 2026.2.6-2 2026.2.6-3 2026.2.6-10 2026.10.1'],
  ['25.01,fixed=true', '24.09 24.12 24.12.1 25.01'],
  ['build-41,fixed=true', 'build-9 build-41'],
  ['type=pep440,pattern={{version}}', '1.0.dev1 1.0a1.dev1 1.0a1 1.0b2 1.0rc1 1.0 1.0.post1.dev1 1.0.post1 1.0.1'],
  ['type=pep440,pattern={{version}},suffix=-{{date}}', '1.9.1-2026-03-01 2.0.0-2026-01-01 2.0.0-2026-01-02'],
  ["{{date 'YY.MM'}},fixed=true", '24.12 25.01'],
  ["{{date 'YYYYMMDD-HHmm'}}", '20260101-2359 20260102-0001 20260102-1200'],
  ['nightly-2026-01-02-abc1234', 'nightly-2025-12-31-1234567 nightly-2026-01-02-0f0f0f0'],
])('under %s, this is the order: %s', (rule, tags) => {
  const releases = tags.split(' ').map((tag) => read(rule, tag)!);
  for (const [place, own] of releases.entries())
    expect(releases.map((other) => sign(own, other))).toEqual(releases.map((_, other) => Math.sign(place - other)));
});

describe('a tag is no release of a rule', () => {
  test.each([
    ['{{flavor}}-{{date}}', 'jax-cuda-2026-01-02'],
    ['{{flavor}}-{{date}}', 'jax-2026-13-45'],
    ['{{date}}-{{flavor}}', '2026-01-02-base'],
    ['{{date}}-cuda12.6.2', '2026-01-02-cuda12.6.3'],
    ['{{flavor}}-{{date}},fixed=false', 'jax-2026-01-02'],
    ['{{flavor}}-{{date}},enable=false', 'jax-2026-01-02'],
    ['type=semver,pattern={{major}}.{{minor}}', '1.2'],
    ['type=ref,event=branch', 'keep-2026-01-02'],
    ['type=ref,event=tag', 'latest'],
  ])('%s: %s', (rule, tag) => expect(read(rule, tag)).toBeUndefined());
});

test('a commit has no order, and a date cannot be compared with a version', () => {
  const [commit, date, version] = [
    read('type=sha', 'sha-1234567'),
    read('{{date}}', '2026-01-02'),
    read('1.2.3', '1.2.3'),
  ];
  expect([compareOrders(commit!, commit!), compareOrders(date!, version!)]).toEqual([undefined, undefined]);
});
