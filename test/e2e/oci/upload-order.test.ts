import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { copyContent } from '../../../src/oci/copy.js';
import { noise, pushImage } from '../../support/images.js';
import { client, failureOf, MIB, useRegistry } from './harness.js';

const fixture = useRegistry();

it('starts six uploads at once, and then the largest that waits, whatever its repository', async () => {
  const { name } = await fixture();
  const { open } = client();
  const extras = [1, 2, 3, 4, 5, 6, 7, 9, 8];
  const started: number[] = [];
  const { promise: sixAreOpen, resolve } = gate();
  const send = (extra: number) => {
    const content = noise(MIB + extra);
    const blob = { mediaType: 'x', digest: hashContent(content), size: content.length };
    const source = {
      async open() {
        if (started.push(extra) === 6) resolve();
        // Only the first ends early, so its slot serves those that wait, one after the other.
        await (extra > 1 && extra < 7 ? lastIsOpen.promise : sixAreOpen);
        if (started.length === extras.length) lastIsOpen.resolve();
        return Readable.from([content]);
      },
    };
    return open(`${name}/${extra % 2}`).putBlob(blob, source, { assumeEmpty: true });
  };
  const lastIsOpen = gate();
  await Promise.all(extras.map(send));
  expect(started.slice(6)).toEqual([9, 8, 7]);
});

it('copies the layers of an image largest first, with one plain request for each', async () => {
  const [source, target] = [await fixture(), await fixture()];
  const sizes = [1.1, 9, 2];
  const { root, layers } = await pushImage(source.direct, {
    layers: sizes.map((size) => noise(Math.round(size * MIB))),
  });
  const { open } = client({ hosts: { [target.proxy.host]: { connections: 2 } }, timing: { paceMs: 1 } });
  await copyContent(open(source.name), open(target.name), root.descriptor, { assumeEmpty: true });
  const digests: unknown[] = [1, 2, 0].map((index) => layers[index]!.digest);
  const asked = source.proxy.requests({ method: 'GET' }).map(({ reference }) => reference);
  expect(asked.filter((digest) => digests.includes(digest))).toEqual(digests);
});

it('opens a layer while the registry opens its upload, and closes it when the registry refuses', async () => {
  const content = noise(2 * MIB);
  const stream = Readable.from([content]);
  const isOpen = gate();
  const { name } = await fixture({ before: () => isOpen.promise.then(() => 403) });
  const blob = { mediaType: 'x', digest: hashContent(content), size: content.length };
  const source = { open: async () => (isOpen.resolve(), stream) };
  const error = await failureOf(client().open(name).putBlob(blob, source, { assumeEmpty: true }));
  expect(error.code).toBe('unauthorized');
  await expect.poll(() => stream.destroyed).toBe(true);
});

function gate(): { promise: Promise<void>; resolve: () => void } {
  let resolve!: () => void;
  return { promise: new Promise((settle) => (resolve = settle)), resolve };
}
