import { Readable } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { writeBlob } from '../../../src/oci/content.js';
import { copyContent } from '../../../src/oci/copy.js';
import { formatRepository } from '../../../src/base/names/reference.js';
import { startCutLine, type Cuts } from '../../support/cut-line.js';
import { noise, pushImage } from '../../support/images.js';
import { client, failureOf, MIB, useRegistry } from './harness.js';

const fixture = useRegistry();

/** The repository `name`, at the far end of a line that breaks. */
async function behindCuts(name: string, cuts: Cuts) {
  const [host = ''] = name.split('/');
  const line = await startCutLine(host, cuts);
  onTestFinished(() => line.stop());
  return { line, name: name.replace(host, line.host) };
}

it('an upload on a sound line asks for no status', async () => {
  const { proxy, name } = await fixture();
  await writeBlob(client().open(name), 'x', noise(2 * MIB));
  expect(proxy.requests().map(({ method }) => method)).toEqual(['HEAD', 'POST', 'PATCH', 'PUT']);
});

describe('behind a proxy that passes on only whole requests, a cut upload', () => {
  it('turns to chunks at once, and repeats only the chunk that was cut', async () => {
    const { proxy, name, direct } = await fixture();
    const far = await behindCuts(name, { everyBytes: 17 * MIB });
    const content = noise(26 * MIB);
    const blob = { mediaType: 'x', digest: hashContent(content), size: content.length };
    let reads = 0;
    const open = async () => (reads++, Readable.from([content]));
    await client().open(far.name).putBlob(blob, { open });

    expect(await direct.hasBlob(blob)).toBe(true);
    expect(proxy.requests({ method: 'PATCH' }).map(({ size }) => size / MIB)).toEqual([26, 8, 8, 8, 8, 2]);
    expect(proxy.requests({ method: 'POST' })).toHaveLength(1);
    expect(far.line.counts.bytes / MIB).toBeCloseTo(17 + 1 + 26, 1);
    expect(reads).toBe(2);
  });

  it('outlasts more cuts than it has tries, since each try gets further', async () => {
    const { name, direct } = await fixture();
    const far = await behindCuts(name, { everyBytes: 300_000 });
    const hosts = { [far.line.host]: { chunkSize: 64_000 } };
    const blob = await writeBlob(client({ hosts, timing: { attempts: 2 } }).open(far.name), 'x', noise(2 * MIB));
    expect(await direct.hasBlob(blob)).toBe(true);
    expect(far.line.counts.cuts).toBeGreaterThan(6);
    expect(far.line.counts.bytes / blob.size).toBeLessThan(1.4);
  });

  it('takes smaller chunks when none gets through', async () => {
    const { name, direct } = await fixture();
    const far = await behindCuts(name, { everyBytes: 1.5 * MIB });
    expect(await direct.hasBlob(await writeBlob(client().open(far.name), 'x', noise(2 * MIB)))).toBe(true);
  });

  it('repeats the chunk where the registry gives no status', async () => {
    const { proxy, name, direct } = await fixture();
    proxy.fail({ method: 'GET' }, 405, Infinity);
    const far = await behindCuts(name, { everyBytes: 300_000 });
    const store = client({ hosts: { [far.line.host]: { chunkSize: 200_000 } } }).open(far.name);
    expect(await direct.hasBlob(await writeBlob(store, 'x', noise(500_000)))).toBe(true);
    expect(proxy.requests({ method: 'POST' })).toHaveLength(1);
  });

  it('gives up when nothing gets through', async () => {
    const { proxy, name } = await fixture();
    proxy.fail({ method: 'PATCH' }, 'drop', Infinity);
    const error = await failureOf(writeBlob(client().open(name), 'x', noise(2 * MIB)));
    expect(error.code).toBe('connection-lost');
    expect(proxy.requests({ method: 'PATCH' })).toHaveLength(8);
  });
});

describe('where the registry keeps a part of a request, a cut upload', () => {
  it('goes on from the last byte that arrived', async () => {
    const { name, direct } = await fixture({ uploads: { keepsParts: true, checkOffsets: true } });
    const far = await behindCuts(name, { everyBytes: 300_000 });
    const blob = await writeBlob(client().open(far.name), 'x', noise(3 * MIB));
    expect(await direct.hasBlob(blob)).toBe(true);
    expect(far.line.counts.cuts).toBeGreaterThan(8);
    expect(far.line.counts.bytes / blob.size).toBeLessThan(1.25);
  });

  it('gives up if the registry takes no chunks, so that each try has to start over', async () => {
    const { proxy, name } = await fixture({ uploads: { keepsParts: true, maxChunk: 0 } });
    const far = await behindCuts(name, { everyBytes: 1.5 * MIB });
    const error = await failureOf(writeBlob(client().open(far.name), 'x', noise(2 * MIB)));
    expect(error.code).toBe('connection-lost');
    expect(proxy.requests({ method: 'POST' })).toHaveLength(8);
  });

  it('still finds damage in the part that it does not send again', async () => {
    const [from, to] = [await fixture(), await fixture({ uploads: { keepsParts: true } })];
    const far = await behindCuts(to.name, { everyBytes: 1.5 * MIB });
    const { root, layers } = await pushImage(from.direct, { layers: [noise(2 * MIB)] });
    from.proxy.fail({ reference: layers[0]!.digest }, 'corrupt-reply', Infinity);
    const { open } = client();
    const error = await failureOf(copyContent(open(from.name), open(far.name), root.descriptor));
    expect(error.code).toBe('digest-mismatch');
    expect(await to.direct.hasBlob(layers[0]!)).toBe(false);
  });
});

describe('straight to distribution 2, which discards a session after half a request, a cut upload', () => {
  async function upload(cuts: Cuts) {
    const { direct } = await fixture();
    const far = await behindCuts(formatRepository(direct.repository), cuts);
    // The registry needs a moment to store what it got of the broken request.
    const timing = { firstDelayMs: 100, maxDelayMs: 100 };
    const { open, events } = client({ hosts: { [far.line.host]: { chunkSize: 200_000 } }, timing });
    return { direct, events, line: far.line, done: writeBlob(open(far.name), 'x', noise(2 * MIB)) };
  }

  it('arrives if the limit is on each connection', async () => {
    const { direct, events, line, done } = await upload({ everyBytes: 500_000, perConnection: true });
    expect(await direct.hasBlob(await done)).toBe(true);
    expect(line.counts.bytes / (2 * MIB)).toBeLessThan(1.4);
    expect(events).toContainEqual({ type: 'notice', message: expect.stringContaining('discarded the unfinished') });
  });

  it('otherwise stops early, and says why', async () => {
    const { line, done } = await upload({ everyBytes: 500_000 });
    expect(await failureOf(done)).toMatchObject({
      code: 'connection-lost',
      message: expect.stringContaining('the registry discarded what it had received'),
      hint: expect.stringContaining('cannot resume'),
    });
    expect(line.counts.cuts).toBeLessThan(8);
  });
});
