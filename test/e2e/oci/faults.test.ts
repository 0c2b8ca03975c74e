import { describe, expect, it } from 'vitest';
import { readAll, readBlob, writeBlob } from '../../../src/oci/content.js';
import { copyContent } from '../../../src/oci/copy.js';
import { noise, pushImage } from '../../support/images.js';
import { registryError } from '../../support/proxy.js';
import { client, expectWhole, failureOf, MIB, useRegistry } from './harness.js';

const fixture = useRegistry();
const LARGE = MIB + 1;
const SHORT_STALL = { timing: { stallMs: 500 } };
const tooMany = (retryAfter: string) => registryError(429, 'TOOMANYREQUESTS', 'slow', { 'retry-after': retryAfter });

describe('a download', () => {
  it.each(['cut-reply', 'stall-reply'] as const)('carries on by range after a %s', async (fault) => {
    const { proxy, name, direct } = await fixture();
    const blob = await writeBlob(direct, 'x', noise(LARGE));
    proxy.fail({ kind: 'blob' }, fault, 2);
    const bytes = await readBlob(client(SHORT_STALL).open(name), blob, LARGE);
    expect(bytes.equals(noise(LARGE))).toBe(true);
    expect(proxy.requests().at(-1)).toMatchObject({ status: 206, headers: { range: expect.any(String) } });
  });

  it('skips what it has when the registry ignores the range', async () => {
    const { proxy, name, direct } = await fixture({ ignoreRanges: true });
    const blob = await writeBlob(direct, 'x', noise(LARGE));
    proxy.fail({ kind: 'blob' }, 'cut-reply', 2);
    expect((await readBlob(client().open(name), blob, LARGE)).equals(noise(LARGE))).toBe(true);
  });

  it('gives up when it keeps breaking off at the same place', async () => {
    const { proxy, name, direct } = await fixture({ ignoreRanges: true });
    const blob = await writeBlob(direct, 'x', noise(1000));
    proxy.fail({ kind: 'blob' }, 'cut-reply', Infinity);
    expect(await failureOf(readBlob(client().open(name), blob, LARGE))).toMatchObject({ code: 'connection-lost' });
  });

  it.each([1000, LARGE])('that is damaged never reaches the target (%i bytes)', async (size) => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root, layers } = await pushImage(from.direct, { layers: [noise(size)] });
    from.proxy.fail({ reference: layers[0]!.digest }, 'corrupt-reply');
    const error = await failureOf(copyContent(open(from.name), open(to.name), root.descriptor));
    expect(error).toMatchObject({ code: 'digest-mismatch', message: expect.stringContaining(from.name) });
    expect(await to.direct.hasBlob(layers[0]!)).toBe(false);
  });

  it('of a manifest is checked against its digest, also by tag', async () => {
    const { proxy, name, direct } = await fixture();
    const { digest } = await pushImage(direct, { tag: 'v1' });
    proxy.fail({}, 'corrupt-reply', Infinity);
    for (const reference of [digest, 'v1']) {
      expect(await failureOf(client().open(name).getManifest(reference))).toMatchObject({ code: 'digest-mismatch' });
    }
  });
});

describe('an upload', () => {
  it.each([
    ['POST', 'drop'],
    ['PATCH', 'drop'],
    ['PATCH', 'stall'],
    ['PATCH', 'drop-reply'],
    ['PATCH', 429],
    ['PATCH', 502],
    ['PUT', 'drop'],
    ['PUT', 503],
  ] as const)('gets through when its %s meets a %s', async (method, fault) => {
    const { proxy, name, direct } = await fixture();
    proxy.fail({ method }, fault);
    const blob = await writeBlob(client(fault === 'stall' ? SHORT_STALL : {}).open(name), 'x', noise(LARGE));
    expect(await direct.hasBlob(blob)).toBe(true);
  });

  it('is not sent again when only the answer to its commit is lost', async () => {
    const { proxy, name } = await fixture();
    proxy.fail({ method: 'PUT' }, 'drop-reply');
    await writeBlob(client().open(name), 'x', noise(LARGE));
    expect(proxy.requests({ method: 'PATCH' })).toHaveLength(1);
  });

  it('is not started over when its source is cut', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root, layers } = await pushImage(from.direct, { layers: [noise(LARGE)] });
    from.proxy.fail({ reference: layers[0]!.digest }, 'cut-reply', 3);
    await copyContent(open(from.name), open(to.name), root.descriptor);
    expect(to.proxy.requests({ method: 'PATCH' })).toHaveLength(1);
  });

  it('blames the source when that is what keeps failing', async () => {
    const [from, to, { open }] = [await fixture(), await fixture(), client()];
    const { root, layers } = await pushImage(from.direct, { layers: [noise(LARGE)] });
    from.proxy.fail({ reference: layers[0]!.digest }, 'cut-reply');
    from.proxy.fail({ reference: layers[0]!.digest }, 503, Infinity);
    const error = await failureOf(copyContent(open(from.name), open(to.name), root.descriptor));
    expect(error).toMatchObject({ code: 'registry-unavailable', repository: from.name });
  });
});

describe('a rate limit', () => {
  it.each(['0', '0.01', 'Wed, 21 Oct 2015 07:28:00 GMT', '880.092µs', ''])(
    'on the last manifest PUT is waited out, with Retry-After "%s"',
    async (retryAfter) => {
      const { proxy, name, direct } = await fixture();
      const { root } = await pushImage(direct);
      proxy.fail({ tag: 'v1' }, tooMany(retryAfter), 2);
      await client().open(name).putManifest(root, { tag: 'v1' });
      expect(proxy.requests().map(({ status }) => status)).toEqual([429, 429, 201]);
    },
  );

  it.each(['3600', 'Fri, 01 Jan 2100 00:00:00 GMT'])(
    'that lasts past the deadline fails at once (%s)',
    async (wait) => {
      const { proxy, name } = await fixture();
      proxy.fail({}, tooMany(wait));
      expect(await failureOf(client().open(name).listTags())).toMatchObject({ code: 'rate-limited' });
      expect(proxy.requests()).toHaveLength(1);
    },
  );

  it('holds back the other requests to that host, and no other host', async () => {
    const [limited, free, stop] = [await fixture(), await fixture(), new AbortController()];
    const { open, events } = client({ signal: stop.signal });
    await open(limited.name).listTags();
    limited.proxy.fail({}, tooMany('200'));
    const waiting = [failureOf(open(limited.name).listTags())];
    await expect.poll(() => events.filter(({ type }) => type === 'notice'), { timeout: 30_000 }).toHaveLength(1);

    waiting.push(failureOf(open(`${limited.name}/other`).listTags()));
    await pushImage(open(free.name));
    expect(limited.proxy.requests()).toHaveLength(2);
    stop.abort(new Error('stop'));
    expect(await Promise.all(waiting)).toEqual([stop.signal.reason, stop.signal.reason]);
  });
});

describe('absence', () => {
  it.each([
    [404, undefined],
    [401, 'unauthorized'],
    [403, 'unauthorized'],
    [429, 'rate-limited'],
    [500, 'registry-unavailable'],
    [503, 'registry-unavailable'],
    ['drop', 'connection-lost'],
  ] as const)('is what a 404 means, and nothing else does (%s)', async (fault, code) => {
    const { proxy, name, direct } = await fixture();
    const blob = await writeBlob(direct, 'x', noise(1));
    proxy.fail({}, fault, Infinity);
    const store = client({
      timing: { attempts: 2, deadlineMs: 1000, firstDelayMs: fault === 429 ? 2000 : 1, maxDelayMs: 2000 },
    }).open(name);
    const results = await Promise.allSettled([
      store.resolve('v1'),
      store.getManifest('v1'),
      store.hasBlob(blob),
      store.listTags(),
      store.listReferrers(blob.digest),
    ]);
    expect(results.map((result) => (result.status === 'fulfilled' ? result.value : result.reason.code))).toEqual(
      code ? Array(5).fill(code) : [undefined, undefined, false, [], undefined],
    );
  });
});

it('an abort ends a download that hangs, with its own reason', async () => {
  const [{ proxy, name, direct }, stop] = [await fixture(), new AbortController()];
  const blob = await writeBlob(direct, 'x', noise(LARGE));
  proxy.fail({}, 'stall-reply');
  const reading = failureOf(readAll(await client({ signal: stop.signal }).open(name).openBlob(blob)));
  stop.abort(new Error('stop'));
  expect(await reading).toBe(stop.signal.reason);
});

it.each([1, 2, 3, 4])('a copy ends whole through random faults on both sides (seed %i)', async (seed) => {
  const behaviour = { random: { seed, rate: 0.15 }, tokens: {}, redirectBlobs: seed % 2 === 0 };
  const [from, to, { open }] = [
    await fixture(behaviour),
    await fixture(behaviour),
    client({ timing: { attempts: 20 } }),
  ];
  const { root, digest } = await pushImage(from.direct, { attested: true, layers: [noise(LARGE), 'a', 'b'] });
  await copyContent(open(from.name), open(to.name), root.descriptor);
  await open(to.name).putManifest(root, { tag: 'v1' });
  expect(await to.direct.resolve('v1')).toMatchObject({ digest });
  await expectWhole(to.direct, digest);
});
