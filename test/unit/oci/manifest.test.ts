import fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { ImgbuildError } from '../../../src/base/errors.js';
import { hashContent } from '../../../src/base/names/digest.js';
import { MediaType } from '../../../src/oci/manifest.js';
import { parseManifest } from '../../../src/oci/parse-manifest.js';
import { blobVerifier } from '../../../src/oci/verify.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });
afterAll(() => fc.resetConfigureGlobal());
const config = { mediaType: MediaType.ociConfig, digest: hashContent('{}'), size: 2 };
const image = { schemaVersion: 2, config, layers: [config] };
const parse = (body: unknown) => parseManifest(Buffer.from(JSON.stringify(body)), 'it');

it('a manifest that names no type is known by its shape', () => {
  expect(parse(image).descriptor.mediaType).toBe(MediaType.ociManifest);
  expect(parse({ schemaVersion: 2, manifests: null }).descriptor.mediaType).toBe(MediaType.ociIndex);
});

it.each([
  [{ ...image, schemaVersion: 1 }, 'schemaVersion'],
  [{ ...image, manifests: [] }, 'both an index and an image'],
  [{ ...image, layers: [{ ...config, digest: 'sha256:../x' }] }, 'layers'],
  [{ ...image, config: { ...config, size: -1 } }, 'config'],
  [{ ...image, annotations: { a: 'x'.repeat(4 * 1024 * 1024) } }, '4 MiB'],
])('a flawed manifest is refused with the reason (%#)', (body, reason) => {
  expect(() => parse(body)).toThrow(reason);
});

it('any value in any field gives a manifest or an error for users', () => {
  const key = fc.constantFrom('mediaType', 'config', 'layers', 'manifests', 'subject', 'annotations');
  fc.assert(
    fc.property(key, fc.jsonValue(), (name, value) => {
      try {
        expect(parse({ ...image, [name]: value }).body.layers ?? []).toBeInstanceOf(Array);
      } catch (error) {
        expect(error).toBeInstanceOf(ImgbuildError);
      }
    }),
  );
});

it('a stream hands over all of a blob only if it is the right one, however it is split', async () => {
  const pieces = fc.array(fc.uint8Array({ maxLength: 8 }), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(pieces, fc.boolean(), async (chunks, intact) => {
      const content = Buffer.concat([...chunks, Buffer.from('!')]);
      const verifier = blobVerifier({ mediaType: 'x', digest: hashContent(content), size: content.length }, 'it');
      let received = 0;
      verifier.on('data', (chunk: Buffer) => (received += chunk.length));
      for (const chunk of chunks) verifier.write(chunk);
      await new Promise((resolve) => verifier.end(intact ? '!' : '?').on('close', resolve));
      expect([received === content.length, verifier.errored === null]).toEqual([intact, intact]);
    }),
  );
});
