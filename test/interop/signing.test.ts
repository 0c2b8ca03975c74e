import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import * as imgbuild from '../../src/index.js';
import { describeDiff } from '../../src/inspect/diff-text.js';
import { diagnose } from '../../src/setup/doctor.js';
import { client } from '../e2e/oci/harness.js';
import { testEnv } from '../support/cli.js';
import { useProjectFixtures, type ProjectFixture } from '../support/project-fixture.js';
import { DAY1, DAY2, ReleaseFixture } from '../support/release-fixture.js';
import { grype } from './grype.js';
import { buildWithNumpy, OFFLINE, PASSWORD, useSigning } from './signing-fixture.js';

const newFixture = useProjectFixtures();
const JAX = { jax: { priority: 1000 } };

const inProject = ({ folder }: ProjectFixture, env = {}) => ({
  cwd: folder.path,
  env: testEnv({ ...folder.env, ...env }),
});
const countOf = (starts: string[], prefix: string) => starts.filter((line) => line.startsWith(prefix)).length;

async function referrerTypes(fixture: ProjectFixture, digest: string, repository = 'final'): Promise<string[]> {
  const store = fixture.open(repository);
  store.forget();
  const found = await store.referrers.list(digest as `sha256:${string}`);
  return found.map(({ body }) => /verdict|spdx|sigstore/.exec(body.artifactType ?? '')?.[0] ?? '').sort();
}

test('cosign accepts every tag and image in every mirror, each signed once and before its tags, and grype reads the SBOM', async () => {
  const fixture = await newFixture();
  const signing = await useSigning(fixture);
  const final = [
    fixture.name('final'),
    fixture.name('mirror'),
    { name: fixture.name('docker'), mediaTypes: 'docker' },
    { name: fixture.name('bare'), attestations: false },
  ];
  fixture.configure({ ...signing.keys, repositories: { staging: fixture.name('staging'), final } }, JAX);
  const releases = new ReleaseFixture(fixture);
  await buildWithNumpy(fixture, '2.0.0', DAY1);
  await releases.verify();

  const writes = await fixture.writesOf(() => fixture.publish());
  const starts = signing.takeStarts();
  // Three indexes, and two images in each of two forms.
  expect([countOf(starts, 'cosign sign --yes'), countOf(starts, 'syft scan')]).toEqual([7, 2]);
  expect((await releases.promote()).outcome).toBe('done');
  expect(await fixture.writesOf(() => fixture.publish())).toEqual([]);
  expect(signing.takeStarts()).toEqual([]);

  for (const repository of ['final', 'mirror', 'docker', 'bare']) {
    const own = writes.filter((line) => line.includes(`/${repository}/manifests/`));
    expect(own.findLastIndex((line) => line.includes('/sha256-'))).toBeLessThan(
      own.findIndex((line) => !/\/sha256[-:]/.test(line)),
    );
    const tags = Object.entries(await fixture.tags(repository)).filter(([tag]) => !tag.startsWith('sha256-'));
    expect(tags.map(([tag]) => tag)).toEqual(expect.arrayContaining(['latest', 'latest-verified', `jax-${DAY1}`]));
    for (const [tag, digest] of tags)
      expect(await signing.signedDigests(`${fixture.name(repository)}:${tag}`)).toEqual([digest]);
    const { manifests } = await fixture.manifest('latest', repository);
    for (const { digest } of manifests.slice(0, 2)) {
      expect(await signing.signedDigests(`${fixture.name(repository)}@${digest}`)).toEqual([digest]);
      const verdicts = repository === 'docker' ? [] : ['verdict'];
      expect(await referrerTypes(fixture, digest, repository)).toEqual(['sigstore', 'spdx', ...verdicts]);
    }
  }

  const matches = await grype(fixture.folder, await signing.sbomOf(`${fixture.name('mirror')}:latest`));
  expect(matches).toEqual(['numpy 2.0.0 CVE-2099-0001']);
}, 300_000);

test.each([false, true])(
  'diff lists packages, a rollback needs no key, and prune removes signatures with their image (referrers API: %s)',
  async (referrers) => {
    const fixture = await newFixture({ referrers });
    const signing = await useSigning(fixture);
    fixture.configure({ ...signing.keys, retention: { dated: '1d', promoted: 1 } }, JAX);
    const releases = new ReleaseFixture(fixture);
    const digests: string[] = [];
    for (const [version, date] of [
      ['2.0.0', DAY1],
      ['2.1.0', DAY2],
    ] as const) {
      await buildWithNumpy(fixture, version, date);
      digests.push((await fixture.publish()).images[0]!.digest!);
      await releases.verify();
      await releases.promote();
    }
    const [from, to] = digests.map((digest) => `${fixture.name('final')}@${digest}`) as [string, string];
    const diff = await imgbuild.diff({ ...inProject(fixture), from, to });
    expect(diff.platforms[0]?.packages).toEqual([{ name: 'pypi/numpy', from: '2.0.0', to: '2.1.0' }]);
    expect(describeDiff(diff)).toMatch(/^package pypi\/numpy: 2.0.0 → 2.1.0\n/);

    const key = fixture.folder.read('cosign.key');
    rmSync(fixture.folder.file('cosign.key'));
    expect((await releases.rollback()).outcome).toBe('done');
    expect(await releases.verified()).toBe(digests[0]);
    fixture.folder.write({ 'cosign.key': key });
    await buildWithNumpy(fixture, '2.2.0', '2026-01-20');
    await fixture.publish();

    const store = fixture.open('final');
    const attachedTo = async (digest: string) => {
      const { manifests } = await fixture.manifest(digest);
      const subjects = [digest, ...manifests.map((entry: any) => entry.digest)];
      const found = await Promise.all(
        subjects.map((each) => client().open(fixture.name('final')).referrers.list(each)),
      );
      return found.flat().map(({ descriptor }) => descriptor.digest);
    };
    const [kept, doomed] = [await attachedTo(digests[0]!), await attachedTo(digests[1]!)];
    expect(doomed.length).toBeGreaterThanOrEqual(5);
    await imgbuild.prune({ ...inProject(fixture), yes: true });
    const exist = (list: string[]) => Promise.all(list.map(async (each) => Boolean(await store.resolve(each))));
    expect(await exist([digests[1]!, ...doomed])).not.toContain(true);
    expect(await exist(kept)).not.toContain(false);
    expect(await signing.signedDigests(from)).toEqual([digests[0]]);
  },
  300_000,
);

test("an attestation or another key's signature is not ours, and one that was made by hand is", async () => {
  const fixture = await newFixture();
  const signing = await useSigning(fixture);
  await fixture.build('jax');
  const { ref = '', digest } = (await fixture.publish()).images[0]!;
  const { manifests } = await fixture.manifest('latest');
  const [amd64, arm64] = manifests.map((entry: any) => `${fixture.name('final')}@${entry.digest}`);
  fixture.folder.write({ 'claim.json': '{"tested":true}' });
  const cosign = (...args: string[]) => signing.tool('cosign', ...args, '--yes', ...OFFLINE);
  await signing.tool('cosign', 'generate-key-pair', '--output-key-prefix=other');
  await cosign('attest', '--key=cosign.key', '--predicate=claim.json', '--type=https://example.com/claim', ref);
  await cosign('sign', '--key=other.key', amd64);
  await cosign('sign', '--key=cosign.key', arm64);
  expect(await signing.signedDigests(ref)).toEqual([]);

  fixture.configure({ sign: signing.keys.sign });
  expect((await fixture.publish()).images[0]?.status).toBe('published');
  const signed = signing.takeStarts().filter((line) => line.startsWith('cosign sign --yes'));
  expect(signed.map((line) => line.split(' ').at(-1)).sort()).toEqual([ref, amd64].sort());
  expect(await signing.signedDigests(ref)).toEqual([digest]);
  expect(await signing.signedDigests(amd64, '--key=other.pub')).toHaveLength(1);
}, 300_000);

test('a missing program or key, or a wrong password, stops before any write, and a mock run needs no key', async () => {
  const fixture = await newFixture();
  const signing = await useSigning(fixture);
  const releases = new ReleaseFixture(fixture.configure({}, JAX));
  await releases.release();
  await releases.verify();
  fixture.configure({ ...signing.keys, sign: { key: '${KEY:-cosign.key}', args: OFFLINE } }, JAX);
  releases.define({ unit: { host: ['true'] } });
  const faults: [object, RegExp][] = [
    [{ PATH: '/usr/bin:/bin' }, /needs cosign/],
    [{ KEY: 'absent.key' }, /there is no file "absent.key"/],
    [{ KEY: 'env://RELEASE_KEY' }, /RELEASE_KEY is not set/],
    [{ KEY: 'cosign.pub' }, /cannot open the signing key/],
    [{ COSIGN_PASSWORD: 'not the password' }, /decryption failed/],
  ];
  for (const [env, message] of faults) {
    const options = inProject(fixture, env);
    const steps = [
      () => imgbuild.publish(options),
      () => imgbuild.promote({ ...options, flavor: 'jax' }),
      () => imgbuild.run({ ...options, publish: true }),
    ];
    for (const step of steps) expect(await fixture.writesOf(() => expect(step()).rejects.toThrow(message))).toEqual([]);
    const { checks } = await diagnose(options);
    expect(checks.find(({ name }) => name === 'signing')).toMatchObject({
      status: 'problem',
      message: expect.stringMatching(message),
    });
  }
  const { checks } = await diagnose(inProject(fixture));
  expect(checks.filter(({ name }) => ['signing', 'sbom'].includes(name))).toMatchObject([
    { status: 'ok' },
    { status: 'ok' },
  ]);

  signing.takeStarts();
  await fixture.build('jax', { date: DAY2, mock: true });
  const { images } = await fixture.publish({ mock: true, env: { KEY: 'absent.key' } });
  expect(images[0]?.status).toBe('published');
  expect(countOf(signing.takeStarts(), 'cosign')).toBe(0);

  fixture.configure({ sign: { key: 'cosign.key', args: [...OFFLINE, '--no-such-flag'] } }, JAX);
  await fixture.build('jax', { date: DAY2 });
  const before = await fixture.tagNames();
  expect((await fixture.publish()).images).toMatchObject([
    { status: 'failed', reason: expect.stringMatching(/unknown flag/) },
  ]);
  expect(await fixture.tagNames()).toEqual(before);
}, 300_000);

test('an on-disk release is signed with a key from a variable, and keeps its signatures and SBOMs in a registry', async () => {
  const fixture = await newFixture();
  const signing = await useSigning(fixture);
  fixture.folder.env.RELEASE_KEY = fixture.folder.read('cosign.key');
  const sign = { key: 'env://RELEASE_KEY', args: OFFLINE };
  await buildWithNumpy(fixture, '2.0.0', DAY1);
  const repositories = { staging: fixture.name('staging'), final: 'oci:store' };
  const { digest } = (await fixture.configure({ sign, repositories }, JAX).publish()).images[0]!;
  signing.takeStarts();
  await fixture.configure({ sign, sbom: true }, JAX).combine([{ ref: 'oci:store:latest' }]);
  expect(signing.takeStarts().map((line) => line.split(' ')[0])).toEqual(['syft', 'syft']);
  expect(await signing.signedDigests(`${fixture.name('final')}:nightly`)).toEqual([digest]);
  await signing.sbomOf(`${fixture.name('final')}:nightly`);
  expect(fixture.folder.read('pulled/sbom.spdx.json')).toContain('pkg:pypi/numpy@2.0.0');
}, 300_000);

describe('a registry with a login and its own certificate authority', () => {
  const login = { user: 'release', password: 'registry secret' };
  const newPrivateFixture = useProjectFixtures({ tls: true, htpasswd: login });

  test("cosign gets imgbuild's login and authority, and no secret is on its command line", async () => {
    const fixture = await newPrivateFixture({ tls: true });
    const signing = await useSigning(fixture);
    const auth = Buffer.from(`${login.user}:${login.password}`).toString('base64');
    // A login for a path, which Docker's own rules would not find.
    const auths = { [`${fixture.proxy.host}/test`]: { auth }, [`${fixture.proxy.host}/other`]: { auth: 'YTpi' } };
    fixture.folder.write({ 'docker/config.json': JSON.stringify({ auths }) });
    fixture.configure({ sign: signing.keys.sign });
    await Promise.all([fixture.build('base'), fixture.build('jax')]);
    const { images } = await fixture.publish();
    expect(images).toMatchObject([{ status: 'published' }, { status: 'published' }]);
    expect(signing.takeStarts().join()).not.toMatch(new RegExp([login.password, auth, PASSWORD].join('|')));
    const flags = [`--registry-cacert=${fixture.proxy.caFile}`];
    fixture.folder.write({ 'docker/config.json': JSON.stringify({ auths: { [fixture.proxy.host]: { auth } } }) });
    for (const { ref = '', digest } of images) expect(await signing.signedDigests(ref, ...flags)).toEqual([digest]);
  }, 300_000);
});
