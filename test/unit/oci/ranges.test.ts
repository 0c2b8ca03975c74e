import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { parseRepository } from '../../../src/base/names/reference.js';
import type { Descriptor } from '../../../src/oci/manifest.js';
import { isSlowLine } from '../../../src/oci/registry/pace.js';
import type { HostSettings, ReadOptions } from '../../../src/oci/store.js';
import { Stores } from '../../../src/oci/stores.js';

const MIB = 2 ** 20;
const HEAD_BYTES = 1000;
const CONTENT = randomBytes(13 * MIB);
const BLOB: Descriptor = {
  mediaType: 'application/octet-stream',
  digest: `sha256:${createHash('sha256').update(CONTENT).digest('hex')}`,
  size: CONTENT.length,
};

interface Range {
  start: number;
  /** Exclusive. */
  end: number;
  /** The trial is number 0. */
  number: number;
}

interface Scene {
  /** Gives false to leave the range to the server. */
  fault?: (response: ServerResponse, range: Range) => unknown;
  /** The first response goes on once a range has been answered, where it would otherwise wait for ever. */
  goesOn?: boolean;
  redirects?: boolean;
  settings?: HostSettings;
}

function sendRange(response: ServerResponse, start: number, end: number, body = CONTENT.subarray(start, end)): true {
  response.writeHead(206, { 'content-range': `bytes ${start}-${end - 1}/${CONTENT.length}` }).end(body);
  return true;
}

async function listen(serve: (request: IncomingMessage, response: ServerResponse) => void): Promise<string> {
  const server = createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A server whose first response stops after a few bytes, which is a slow line on any machine. */
async function slowSource({ fault, goesOn, redirects, settings = {} }: Scene = {}) {
  const seen = { whole: 0, resumed: 0, redirects: 0, ranges: [] as Range[] };
  let finishFirst = (): void => undefined;
  const storage = await listen(({ headers }, response) => {
    const [, start, last] = /^bytes=(\d+)-(\d*)$/.exec(headers.range ?? '') ?? [];
    if (start === undefined) {
      response.writeHead(200, { 'content-length': CONTENT.length });
      if (seen.whole++ > 0) return void response.end(CONTENT);
      response.write(CONTENT.subarray(0, HEAD_BYTES));
      finishFirst = () => void (response.writableEnded || response.end(CONTENT.subarray(HEAD_BYTES)));
    } else if (!last) {
      seen.resumed++;
      sendRange(response, Number(start), CONTENT.length);
    } else {
      const range = { start: Number(start), end: Number(last) + 1, number: seen.ranges.length };
      seen.ranges.push(range);
      if (!fault?.(response, range)) sendRange(response, range.start, range.end);
      if (goesOn) finishFirst();
    }
  });
  const registry = await listen((_request, response) => {
    seen.redirects++;
    response.writeHead(307, { location: `http://${storage}/signed` }).end();
  });
  const host = redirects ? registry : storage;
  const stores = new Stores(runContext({ env: {} }), {
    hosts: { [host]: { plainHttp: true, ...settings } },
    timing: { paceMs: 5, firstDelayMs: 1 },
  });
  onTestFinished(() => stores.close());
  const store = stores.open(parseRepository(`${host}/app`, '/'));
  const open = (options?: ReadOptions) => store.openBlob(BLOB, options);
  const arrives = async (options?: ReadOptions) => (await buffer(await open(options))).equals(CONTENT);
  return { seen, open, arrives, finishFirst: () => finishFirst() };
}

describe('a download on a slow line', { timeout: 30_000 }, () => {
  it('fetches each remaining byte once, from the storage that the registry named', async () => {
    const { seen, arrives } = await slowSource({ redirects: true });
    expect(await arrives()).toBe(true);
    expect(seen).toMatchObject({ whole: 1, resumed: 0, redirects: 1, ranges: { length: 1 + 4 } });
    const bytes = seen.ranges.slice(1).reduce((sum, { start, end }) => sum + end - start, 0);
    expect(bytes).toBe(CONTENT.length - HEAD_BYTES);
  });

  it.each([
    [4, 2],
    [6, 3],
  ])('with connections: %s, is at most %i ranges ahead of its reader', async (connections, ahead) => {
    let sent = 0;
    const fault = (response: ServerResponse) => void response.once('finish', () => sent++);
    const { seen, open } = await slowSource({ fault, settings: { connections } });
    const stream = await open();
    await vi.waitFor(() => expect(sent).toBe(1 + ahead), 20_000);
    expect(seen.ranges).toHaveLength(1 + ahead);
    expect((await buffer(stream)).equals(CONTENT)).toBe(true);
  });

  const faults: Record<string, NonNullable<Scene['fault']>> = {
    'ignores the range': (response) => response.end(CONTENT),
    'refuses the range': (response) => response.writeHead(416).end(),
    'has an error': (response) => response.writeHead(500).end(),
    'hangs up': (response) => response.destroy(),
    'sends another range': (response, { start, end }) => sendRange(response, start + 1, end + 1),
    'sends too little': (response, { start, end }) => sendRange(response, start, end, CONTENT.subarray(start, end - 1)),
    'sends too much': (response, { start, end }) => sendRange(response, start, end, CONTENT.subarray(start)),
  };
  const mislabels: Scene['fault'] = (response, { start, end }) =>
    sendRange(response, start, end, CONTENT.subarray(0, end - start));

  it.each(Object.entries({ ...faults, 'labels the first bytes as the range': mislabels }))(
    'stays on its connection, at the cost of one request, when the server %s',
    async (_name, fault) => {
      const { seen, arrives } = await slowSource({ fault, goesOn: true });
      expect(await arrives()).toBe(true);
      expect(seen).toMatchObject({ whole: 1, resumed: 0, ranges: { length: 1 } });
    },
  );

  it.each(Object.entries(faults))('goes on from where it was when the server later %s', async (_name, fault) => {
    const { seen, arrives } = await slowSource({
      fault: (response, range) => range.start === HEAD_BYTES + 8 * MIB && fault(response, range),
    });
    expect(await arrives()).toBe(true);
    expect(seen).toMatchObject({ whole: 1, resumed: 1 });
  });

  it('asks for no more ranges when only the trial works', async () => {
    const { seen, arrives } = await slowSource({
      fault: (response, { number }) => number > 0 && response.writeHead(416).end(),
    });
    expect(await arrives()).toBe(true);
    expect(seen).toMatchObject({ whole: 2, resumed: 0, ranges: { length: 1 + 4 } });
  });

  it('fails when a range has the wrong bytes', async () => {
    const { arrives } = await slowSource({
      fault: (response, range) => range.number === 3 && mislabels(response, range),
    });
    await expect(arrives()).rejects.toMatchObject({ code: 'digest-mismatch' });
  });

  it('makes one request when it is told to keep to one connection', async () => {
    const { seen, open, finishFirst } = await slowSource();
    const stream = await open({ singleConnection: true });
    setTimeout(finishFirst, 100);
    expect((await buffer(stream)).equals(CONTENT)).toBe(true);
    expect(seen).toMatchObject({ whole: 1, resumed: 0, ranges: [] });
  });
});

it.each([
  ['a limited line', 2.5e6, 0, true],
  ['a fast line', 25e6, 0, false],
  ['a slow reader', 1e5, 240, false],
  ['a fast line that waits a little for its reader', 10e6, 100, false],
])('judges the pace of %s', (_name, bytes, pausedMs, isSlow) => {
  expect(isSlowLine({ bytes, periodMs: 250, pausedMs })).toBe(isSlow);
});
