import { ClientRequest } from 'node:http';
import { Duplex, Readable } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DEFAULT_TIMING } from '../../../src/oci/registry/backoff.js';
import { ChunkReader } from '../../../src/oci/registry/chunk-reader.js';
import { exchange } from '../../../src/oci/registry/http.js';
import { acknowledgedBytes } from '../../../src/oci/registry/session.js';

it.each([
  ['0-0', 0, 0],
  ['0--1', 0, 0],
  ['0-49', 0, 50],
  ['bytes=0-49', 10, 50],
  ['0-9', 10, 10],
  ['0-99', 10, 100],
  ['0-0', 10, undefined],
  ['0-100', 10, undefined],
  ['5-49', 0, undefined],
  [undefined, 0, undefined],
])('the range %s, after %i of 100 bytes were acknowledged, means %s', (range, before, expected) => {
  expect(acknowledgedBytes(range, before, 100)).toBe(expected);
});

it('chunks can start anywhere, and the blob is opened again only to go back', async () => {
  const open = vi.fn(async () => Readable.from(['abc', 'defghij', 'k', 'lmnop'].map((text) => Buffer.from(text))));
  const reader = new ChunkReader(open);
  const read = async (offset: number, size: number) => String(await reader.read(offset, size));
  expect([await read(4, 4), await read(4, 2), await read(5, 6), await read(13, 6)]).toEqual([
    'efgh',
    'ef',
    'fghijk',
    'nop',
  ]);
  expect(open).toHaveBeenCalledTimes(1);
  expect([await read(1, 3), await read(20, 3)]).toEqual(['bcd', '']);
  expect(open).toHaveBeenCalledTimes(2);
});

it.each([
  ['stream', () => Readable.from(Array<Buffer>(20).fill(Buffer.alloc(100_000)))],
  ['buffer', () => Buffer.alloc(2_000_000)],
])('a %s that the other side stops reading fails after one stall time', async (_, body) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  // Like a socket with a write under way, it lets its own timeout pass.
  const socket = Object.assign(new Duplex({ read() {}, write() {} }), { setTimeout() {} });
  const request = new ClientRequest({ method: 'PATCH', createConnection: () => socket });
  const failed = vi.fn();
  exchange(request, { method: 'PATCH', body: body() }, DEFAULT_TIMING).catch(failed);
  await new Promise(setImmediate);

  await vi.advanceTimersByTimeAsync(DEFAULT_TIMING.stallMs - 1);
  expect(failed).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(failed).toHaveBeenCalledWith(expect.objectContaining({ code: 'ETIMEDOUT' }));
});
