import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hashContent, type Digest } from '../../../src/base/names/digest.js';
import { DigestMap } from '../../../src/release/prune/digest-map.js';

test('siblings behave like separate maps', () => {
  const digests = Array.from({ length: 2100 }, (_, index) => hashContent(String(index)));
  const keys = [0, 1, 1023, 1024, 2047, 2048].map((index) => digests[index]!).concat(hashContent('new'));
  const step = fc.tuple(fc.nat(1), fc.constantFrom(...keys), fc.option(fc.nat(2)));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
      const first = new DigestMap<number>();
      for (const digest of digests) first.set(digest, 9);
      const pairs = [0, 1].map(() => [first.makeSibling(), new Map<Digest, number>()] as const);
      for (const [which, digest, value] of steps) {
        for (const map of pairs[which]!) {
          if (value === null) map.delete(digest);
          else map.set(digest, value);
        }
      }
      for (const [map, model] of pairs) {
        expect([new Map(map), map.size]).toEqual([model, model.size]);
        expect(keys.map((key) => [map.get(key), map.has(key)])).toEqual(
          keys.map((key) => [model.get(key), model.has(key)]),
        );
      }
      expect([...first.keys()]).toEqual(digests);
    }),
    { seed: 1, numRuns: 30 },
  );
});
