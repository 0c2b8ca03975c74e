import { test } from 'vitest';
import { checkRandomPairs } from '../e2e/overlap/random-pairs.js';

const { OVERLAP_SEED = '1', OVERLAP_PAIRS = '12' } = process.env;

test('two commands that overlap end as if one had run after the other', () =>
  checkRandomPairs(Number(OVERLAP_SEED), Number(OVERLAP_PAIRS), 3));
