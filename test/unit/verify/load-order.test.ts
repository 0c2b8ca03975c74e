import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { loadImage, removeNames } from '../../../src/adapters/docker/load.js';
import { parseReference } from '../../../src/base/names/reference.js';
import { encodeManifest, MediaType } from '../../../src/oci/manifest.js';

test.each([
  ['load', 'remove'],
  ['remove', 'load'],
] as const)('the engine is never asked to %s and %s an image at once', async (first, second) => {
  const calls: string[] = [];
  const call = async (name: string) => {
    calls.push(name);
    await pause(50);
    calls.push(`${name} done`);
    return Readable.from([]);
  };
  const engine: any = {
    imageStore: 'classic',
    client: {
      loadImage: (archive: Readable) => buffer(archive).then(() => call('load')),
      getImage: () => ({ remove: () => call('remove') }),
    },
  };
  const image: any = { manifest: encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, layers: [] }) };
  const context: any = { emit: () => undefined, signal: new AbortController().signal };
  const steps = {
    load: () => loadImage(engine, { image, as: parseReference('localhost/a:b'), label: 'a' }, context),
    remove: () => removeNames(engine, ['localhost/a:c']),
  };
  await Promise.all([steps[first](), steps[second]()]);
  expect(calls).toEqual([first, `${first} done`, second, `${second} done`]);
});
