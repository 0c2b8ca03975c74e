import { expect, test } from 'vitest';
import { mustConvertLayers } from '../../../src/build/compression.js';
import { DOCKERFILE, flavor, START, Subject } from './subject.js';

const settings = (build: object) => ({ 'imgbuild.yaml': { arch: 'amd64', build } });

test.each([
  [{ compression: 'gzip' }, false],
  [{ compression: '${UNSET:-}', compressionLevel: '${UNSET:-}' }, false],
  [{ compression: null, compressionLevel: null, network: null, cache: null }, false],
  [{ compression: 'ZSTD' }, true],
  [{ compressionLevel: 1 }, true],
])('%j changes the fingerprint: %s', async (build, isRebuilt) => {
  using subject = new Subject(START);
  expect(await subject.isRebuiltBy(settings(build))).toBe(isRebuilt);
});

test.each([
  [{ compression: 'zst' }, 'unknown compression "zst"'],
  [{ compressionLevel: 10 }, '"10" is not a compression level of gzip'],
  [{ compression: 'zstd', compressionLevel: -1 }, '"-1" is not a compression level of zstd'],
])('%j is refused', async (build, message) => {
  using subject = new Subject(START, settings(build));
  await expect(subject.fingerprint()).rejects.toMatchObject({ message, location: { file: 'imgbuild.yaml' } });
});

test("zstd is refused before the build when a child, which gets these layers, is published in Docker's format", async () => {
  const repositories = { final: { name: 'oci:old-clients', mediaTypes: 'docker' } };
  using subject = new Subject(START, {
    ...settings({ compression: 'zstd' }),
    ...flavor(),
    'flavors/child.yaml': { parent: 'app', dockerfile: DOCKERFILE, repositories },
  });
  await expect(subject.fingerprint({ all: false, flavors: ['app'] })).rejects.toThrow(
    'child is published with "mediaTypes: docker"',
  );
});

test.each([
  ['gzip', 'tar+gzip', true],
  ['gzip', 'tar', true],
  ['gzip', 'tar+zstd', false],
  [undefined, 'tar+gzip', true],
  [undefined, 'tar', false],
  ['zstd', 'tar+gzip', false],
] as const)('with compression %s and a base of %s, cached layers are converted: %s', (text, layer, isConverted) => {
  const base: any = { manifest: { body: { layers: [{ mediaType: `application/vnd.oci.image.layer.v1.${layer}` }] } } };
  const project: any = { flavors: new Map(), build: { compression: text && { text } } };
  expect(mustConvertLayers({ type: text ?? 'gzip' }, base, project)).toBe(isConverted);
});
