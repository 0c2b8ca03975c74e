import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { readLines } from '../../../src/base/lines.js';
import { redactor, type Redact } from '../../../src/base/redact.js';

async function linesOf(text: string, chunkBytes: number, redact?: Redact) {
  const [bytes, chunks, lines] = [Buffer.from(text), [] as Buffer[], [] as string[]];
  for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes));
  const stream = Readable.from(chunks, { objectMode: false });
  readLines(stream, (line) => lines.push(line), redact);
  await finished(stream);
  return lines;
}

test.each([1, 2, 3, 100])('lines are the same in chunks of %i bytes', async (size) => {
  expect(await linesOf('a\r\n\né😀\rb\nlast', size)).toEqual(['a', '', 'é😀', 'b', 'last']);
});

test('a very long line comes whole, in pieces that split no character', async () => {
  const text = `x${'😀'.repeat(1_500_000)}`;
  const pieces = await linesOf(text, 65_536);
  expect(pieces.map(({ length }) => length)).toEqual([999_999, 1_000_000, 1_000_002]);
  expect(pieces.join('') === text).toBe(true);
});

test('a secret where a long line is cut is masked', async () => {
  const text = `${'x'.repeat(999_995)}open sesame${'x'.repeat(200_000)}`;
  expect((await linesOf(text, 65_536, redactor(['open sesame']))).join('').replaceAll('x', '')).toBe('***');
});
