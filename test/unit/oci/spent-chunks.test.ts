import { expect, it } from 'vitest';
import { freeIfSingleUse, markSingleUse } from '../../../src/oci/registry/spent-chunks.js';

const SIZE = 256 * 1024;

it('frees each marked chunk at once', async () => {
  for (const chunk of [Buffer.alloc(SIZE), Buffer.alloc(SIZE)]) {
    markSingleUse(chunk);
    freeIfSingleUse(chunk);
    expect(chunk.length).toBe(0);
    await new Promise((resolve) => setImmediate(resolve));
  }
});

it("leaves alone a caller's own buffer, and a chunk that shares its memory", () => {
  const [own, shared] = [Buffer.alloc(SIZE), Buffer.alloc(2 * SIZE).subarray(SIZE)];
  markSingleUse(shared);
  for (const chunk of [own, shared]) freeIfSingleUse(chunk);
  expect([own.length, shared.length]).toEqual([SIZE, SIZE]);
});
