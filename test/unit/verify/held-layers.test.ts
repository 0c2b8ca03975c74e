import { expect, test } from 'vitest';
import { hasAllBlobs } from '../../../src/adapters/docker/existing-layers.js';

test.each([
  ['26.1.5+dfsg1', [], false],
  ['26.1.5+dfsg1', [{}], true],
  ['27.5.1', [{ Manifests: null }], false],
  ['28.3.0', [{ Manifests: [{ Available: false }] }], false],
  ['28.3.0', [{ Manifests: [{ Available: true }] }], true],
  ['dev', [{}], false],
])('when Docker %s lists %j, the image is complete: %s', async (version, listed, isComplete) => {
  const engine: any = { version, client: { listImages: async () => listed } };
  expect(await hasAllBlobs(engine, 'a:b')).toBe(isComplete);
});
