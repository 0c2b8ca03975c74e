import { generateKeyPairSync, sign } from 'node:crypto';
import { expect, test } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { listPackages } from '../../../src/catalog/sbom.js';
import { isSignedBy } from '../../../src/catalog/signatures.js';
import { graph, publishImages } from '../../../src/index.js';
import { familyFiles, SMALL_SHAPE } from '../../support/family.js';
import { Folder } from '../../support/project.js';

const json = (value: unknown) => Buffer.from(JSON.stringify(value));
const newKey = () => generateKeyPairSync('ec', { namedCurve: 'P-256' });

test("only this key's signature of this digest counts", () => {
  const { publicKey, privateKey } = newKey();
  const digest = hashContent('an image');
  const bundle = (predicateType: string) => {
    const payload = JSON.stringify({ predicateType, subject: [{ digest: { sha256: digest.slice(7) } }] });
    const payloadType = 'application/vnd.in-toto+json';
    const sig = sign('sha256', Buffer.from(`DSSEv1 28 ${payloadType} ${payload.length} ${payload}`), privateKey);
    return json({
      dsseEnvelope: { payloadType, payload: btoa(payload), signatures: [{ sig: sig.toString('base64') }] },
    });
  };
  const signature = bundle('https://sigstore.dev/cosign/sign/v1');
  expect(isSignedBy(signature, digest, publicKey)).toBe(true);
  expect(isSignedBy(signature, digest, newKey().publicKey)).toBe(false);
  expect(isSignedBy(signature, hashContent('another image'), publicKey)).toBe(false);
  expect(isSignedBy(bundle('https://spdx.dev/Document'), digest, publicKey)).toBe(false);
  expect(isSignedBy(Buffer.from('not JSON'), digest, publicKey)).toBe(false);
});

test('packages are told apart by ecosystem, and each has all its versions', () => {
  const entry = (type: string, versionInfo: string) => ({
    name: 'six',
    versionInfo,
    externalRefs: [{ referenceLocator: 'cpe:2.3:a:six' }, { referenceLocator: `pkg:${type}/six@${versionInfo}` }],
  });
  const image = { name: 'jax', versionInfo: 'sha256:1', primaryPackagePurpose: 'CONTAINER' };
  const packages = [
    entry('pypi', '1.17'),
    entry('pypi', '1.16'),
    entry('pypi', '1.16'),
    entry('deb', '1'),
    image,
    null,
  ];
  expect(listPackages(json({ spdxVersion: 'SPDX-2.3', packages }))).toEqual({
    'pypi/six': '1.16, 1.17',
    'deb/six': '1',
  });
  expect(listPackages(json({ bomFormat: 'CycloneDX' }))).toBeUndefined();
});

test.each([
  [{ args: ['--yes'] }, /imgbuild.yaml:\d+: .*either "key" or "keyless: true"/],
  [{ key: 'cosign.key', keyless: true }, /either "key" or "keyless: true"/],
  [{ key: 'cosign.key', args: ['--new-bundle-format=false'] }, /cannot hold --new-bundle-format/],
  [{ key: 'cosign.key', args: ['--registry-password', 'x'] }, /cannot hold --registry-password/],
])('sign: %j is refused', async (settings, message) => {
  using folder = new Folder(familyFiles(SMALL_SHAPE, 'scratch', { sign: settings }));
  await expect(graph({ cwd: folder.path })).rejects.toThrow(message);
});

test.each([
  [{ sbom: true }, '"sbom" needs syft'],
  [{ sign: { keyless: true } }, '"sign" needs cosign'],
])('%j stops a publish whose program is missing', async (settings, message) => {
  using folder = new Folder(familyFiles(SMALL_SHAPE, 'scratch', settings));
  const options = { sources: ['oci:in:x'], targets: ['oci:out'], tags: ['x'], env: { PATH: folder.path } };
  await expect(publishImages({ ...options, cwd: folder.path })).rejects.toThrow(message);
});
