import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { TagIndex } from '../../../src/oci/tag-index.js';

test('those who want a fresh listing during another share the next, which begins after they asked', async () => {
  const stored = ['a'];
  const answers: (() => void)[] = [];
  const index = new TagIndex(() => {
    const seen = [...stored];
    return new Promise((resolve) => answers.push(() => resolve(seen)));
  });
  const first = index.list();
  await turn();
  const later = ['b', 'c', 'd'].map((tag) => {
    stored.push(tag);
    index.expire();
    return index.list();
  });
  answers[0]!();
  await turn();
  answers[1]!();
  expect(await first).toEqual(['a']);
  expect(await Promise.all(later)).toEqual([stored, stored, stored]);
  expect(answers).toHaveLength(2);
});
