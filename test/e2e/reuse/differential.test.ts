import { test } from 'vitest';
import { compareWithBuildKit } from './differential.js';

// test/stress tries every scenario.
test.for(['the whole context', 'ignore rules'])(
  'one fingerprint never stands for two of BuildKit’s images: %s',
  (name) => compareWithBuildKit(name, 'scratch', 2, '1'),
);
