import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ImgbuildError } from '../../../src/base/errors.js';
import { resolveTagConflicts, findWinner, type Claim } from '../../../src/config/tags/conflicts.js';
import { evaluateRules, type Tag } from '../../../src/config/tags/evaluate.js';
import type { TagFacts } from '../../../src/config/tags/render.js';
import { parseRules } from '../../../src/config/tags/rule.js';
import { parseTagFlavor } from '../../../src/config/tags/tag-flavor.js';

const SEEDED = { seed: 1, numRuns: 500 };

async function tagsOf(rules: string[], flavor: string[], facts: Partial<TagFacts>): Promise<readonly Tag[]> {
  const all = { date: '2026-01-02', checkout: { sha: '1234567'.padEnd(40, 'a') }, ...facts };
  return (await evaluateRules(parseRules(rules), parseTagFlavor(flavor), all)).tags;
}

test('any rules on any ref give distinct legal tags, or a usage error', async () => {
  const expression = fc.constantFrom(
    '{{branch}}',
    '{{tag}}',
    '{{sha}}',
    '{{date}}',
    'x',
    'latest',
    '-',
    'é/',
    'y'.repeat(70),
  );
  const text = fc.string({
    unit: fc.oneof({ weight: 9, arbitrary: expression }, fc.string({ maxLength: 2 })),
    maxLength: 3,
  });
  const start = fc.constantFrom(
    'value=a',
    'type=sha',
    'type=ref,event=branch',
    'type=match,pattern=.*',
    'type=pep440,pattern={{raw}}',
  );
  const rule = fc
    .tuple(start, fc.constantFrom('prefix', 'suffix'), text)
    .map(([body, key, value]) => `${body},${key}=${value}`);
  const name = fc.oneof(fc.string({ unit: 'grapheme', minLength: 1 }), fc.constantFrom('main', 'v1.2.3+cu12'));
  const ref = fc.tuple(fc.constantFrom('refs/heads/', 'refs/tags/'), name).map((parts) => parts.join(''));
  let given = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(rule, { maxLength: 3 }), text, ref, async (rules, suffix, on) => {
      const checkout = { ref: on, sha: 'a1'.repeat(20) };
      const tags = await tagsOf(rules, [`suffix=${suffix},onlatest=true`], { checkout }).catch((error: unknown) => {
        if (error instanceof ImgbuildError && error.kind === 'usage') return [];
        throw error;
      });
      for (const tag of tags) expect(tag.name).toMatch(/^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$/);
      expect(new Set(tags.map((tag) => tag.name)).size).toBe(tags.length);
      given += tags.length;
    }),
    SEEDED,
  );
  expect(given).toBeGreaterThan(200);
});

test('a claim wins exactly when it beats every rival, in any order', () => {
  const claim = fc.record<Claim>({
    flavor: fc.constantFrom('a', 'b', 'c'),
    stage: fc.constantFrom('mealkit', 'final'),
    repository: fc.constantFrom('one', 'two'),
    tag: fc.constantFrom('latest', 'edge').map((name) => ({ name })),
    priority: fc.integer({ min: -1, max: 2 }),
  });
  const strength = ({ priority, stage }: Claim): number => priority + (stage === 'final' ? 0.5 : 0);
  fc.assert(
    fc.property(fc.array(claim), (claims) => {
      for (const order of [claims, claims.toReversed()]) {
        const contests = resolveTagConflicts(order);
        for (const own of claims) {
          const rivals = claims.filter(
            (other) => other !== own && other.repository === own.repository && other.tag.name === own.tag.name,
          );
          const contest = contests.get(own);
          expect(contest && findWinner(contest) === own).toBe(rivals.every((rival) => strength(rival) < strength(own)));
        }
      }
    }),
    SEEDED,
  );
});

test.each([
  ['jax-2026-01-02', true],
  ['20260102', true],
  ['v1.2.3', true],
  ['type=sha', true],
  ['build-{{sha}}', true],
  ['25.01,fixed=true', true],
  ['latest', false],
  ['1.2', false],
  ['2026-13-45', false],
  ['defaced', false],
  ['{{flavor}}', false],
  ['latest-cuda12.6.2,fixed=false', false],
])('the tag of %s is fixed: %s', async (rule, fixed) => {
  expect(await tagsOf([rule], [], { flavor: 'cuda-12.6.2' })).toMatchObject([{ fixed }]);
});
