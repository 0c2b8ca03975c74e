import { describe, expect, test } from 'vitest';
import { VERDICT_TYPE } from '../../../src/catalog/verdicts/artifact-type.js';
import { artifactTypeOf, packArtifact, writeArtifactFile } from '../../../src/oci/artifact.js';
import { encodeManifest, MediaType } from '../../../src/oci/manifest.js';
import { pushIndex } from '../../support/images.js';
import { call } from '../../support/in-process.js';
import { useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';
import { registryError } from '../../support/proxy.js';
import { DAY1, DAY2, PASSING, ReleaseFixture, writing } from '../../support/release-fixture.js';

const newFixture = useProjectFixtures();
const GITLAB = { knownTypesOnly: true, subjectFirst: true };

/** The types of what refers to the first platform of `jax`. */
async function attachedTypes(fixture: ProjectFixture): Promise<unknown[]> {
  const { manifests } = await fixture.manifest('jax');
  return (await fixture.open('final').referrers.list(manifests[0].digest)).map(artifactTypeOf);
}

/** A project whose one flavor really builds, and exports an empty file. */
function withRealBuild(fixture: ProjectFixture, settings: object = {}): void {
  fixture.configure({ arch: 'amd64', ...settings }, { jax: {} }).folder.write({
    'flavors/base.yaml': { image: 'scratch' },
    'flavors/jax.yaml': { image: 'scratch', priority: 1000, artifacts: ['files'], tests: PASSING },
    'dockerfiles/jax.Dockerfile': 'FROM scratch AS files\nCOPY jax.txt py.typed /\nFROM files AS final\n',
    'dockerfiles/py.typed': '',
  });
  // buildx is a plugin in the rig's own Docker folder.
  fixture.folder.env = {};
}

describe('GitLab', () => {
  test('takes two nights, a rollback and a prune, though it refuses all of our artifact types', async () => {
    const fixture = await newFixture(GITLAB);
    withRealBuild(fixture, { retention: { staging: '1d' } });
    const night = async (date: string, content: string) => {
      fixture.folder.write({ 'dockerfiles/jax.txt': content });
      await call(fixture.folder, `run jax --publish --date ${date}`);
      return (await fixture.tags())['latest-verified'];
    };
    const first = await night(DAY1, 'one');
    expect(await night(DAY2, 'two')).not.toBe(first);
    expect(await attachedTypes(fixture)).toEqual([VERDICT_TYPE]);
    const { images, artifacts } = await call(fixture.folder, `flavor jax --date ${DAY2}`);
    expect([...images, ...artifacts].map(({ status }) => status)).toEqual(['reused', 'reused']);

    await call(fixture.folder, 'rollback jax');
    expect((await fixture.wholeTags())['latest-verified']).toBe(first);
    const { repositories } = await call(fixture.folder, 'prune --yes --date 2026-02-01');
    const removed: string[] = repositories.flatMap(({ removed }: any) => removed);
    for (const kind of [/^run-/, /inputs/, /files/]) expect(removed).toContainEqual(expect.stringMatching(kind));
  });

  test('gets the verdicts of a staging repository elsewhere in the plain form', async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    await new ReleaseFixture(fixture).verify();
    fixture.proxy.configure(GITLAB);
    expect((await fixture.publish()).warnings).toEqual([]);
    expect(await attachedTypes(fixture)).toEqual([VERDICT_TYPE]);
  });

  test('lets a history in one form go on in the other', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture);
    const first = await releases.verifiedRelease(DAY1);
    fixture.proxy.configure(GITLAB);
    await releases.verifiedRelease(DAY2);
    await releases.rollback();
    expect(await releases.verified()).toBe(first);
  });

  test('holds no tag back by refusing a verdict in every form', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture);
    const digest = await releases.release();
    await releases.verify();
    // The images are there already, so all that is still written by digest is verdicts.
    fixture.proxy.fail(
      ({ method, kind, tag }) => method === 'PUT' && kind === 'manifest' && !tag,
      registryError(400, 'MANIFEST_INVALID', 'manifest invalid'),
      Infinity,
    );
    const { images, warnings } = await fixture.publish();
    expect([images[0]!.status, warnings]).toEqual([
      'unchanged',
      [expect.stringMatching(/not every verdict.*MANIFEST_INVALID/)],
    ]);
    await releases.promote();
    expect([await releases.verified(), await attachedTypes(fixture)]).toEqual([digest, []]);
  });

  test('and Quay get an image before the attestation in its index that refers to it', async () => {
    const fixture = await newFixture({ subjectFirst: true });
    const image = await fixture.push();
    const attestation = await packArtifact(fixture.staging, {
      artifactType: 'application/vnd.docker.attestation.manifest.v1+json',
      layers: [await writeArtifactFile(fixture.staging, 'provenance', 'application/vnd.in-toto+json', '{"a":1}')],
      subject: image.manifest.descriptor,
    });
    await fixture.staging.putManifest(attestation);
    const entry = {
      ...attestation.descriptor,
      annotations: { 'vnd.docker.reference.digest': image.digest, 'vnd.docker.reference.type': 'attestation-manifest' },
      platform: { architecture: 'unknown', os: 'unknown' },
    };
    const index = await pushIndex(fixture.staging, [{ entries: [entry, ...image.entries] }]);
    // This makes the image the slower of the two.
    fixture.proxy.fail({ method: 'PUT', reference: image.digest }, 503);
    await fixture.combine([{ ref: fixture.ref(index) }]);
    expect([await fixture.wholeTags(), fixture.proxy.requests({ status: 400 })]).toEqual([
      { nightly: index.digest },
      [],
    ]);
  });

  test('keeps a mock run inside the project, under the names that the user chose', async () => {
    const fixture = await newFixture(GITLAB);
    const repositories = { staging: fixture.name('app/staging'), final: fixture.name('app'), mock: '{{name}}/mock' };
    withRealBuild(fixture, { repositories });
    await call(fixture.folder, `run jax --date ${DAY1}`);
    await fixture.combine([{ ref: `${fixture.name('app/mock')}:jax` }], { mock: true, targets: [fixture.name('app')] });
    const written = fixture.proxy.requests({ isWrite: true }).map(({ repository }) => repository);
    expect(new Set(written)).toEqual(new Set([`${fixture.path}/app/staging/mock`, `${fixture.path}/app/mock`]));
    expect(await fixture.tagNames('app/mock')).toEqual(expect.arrayContaining(['jax', 'nightly']));
    const { images } = await call(fixture.folder, 'tags jax --mock');
    expect(images[0].repository).toBe(fixture.name('app/mock'));
  });
});

describe.each([
  ['Amazon ECR', 'ecr'],
  ['Artifact Registry', 'artifact-registry'],
] as const)('%s, which refuses empty blobs,', (_, noEmptyBlobs) => {
  test('promotes an image whose suite says nothing', async () => {
    const fixture = await newFixture({ uploads: { noEmptyBlobs } });
    const releases = new ReleaseFixture(fixture, writing('touch empty.txt'));
    const digest = await releases.verifiedRelease(DAY1);
    expect([await releases.verified(), await attachedTypes(fixture)]).toEqual([digest, [VERDICT_TYPE]]);
    expect(fixture.proxy.requests({ status: 400 })).toEqual([]);
  });

  test('gives back an exported file that is empty', async () => {
    const fixture = await newFixture({ uploads: { noEmptyBlobs } });
    withRealBuild(fixture);
    await call(fixture.folder, 'flavor jax');
    await call(fixture.folder, 'artifact pull jax --arch amd64 --out out');
    const read = (name: string) => fixture.folder.read(`out/${name}`);
    expect([read('py.typed'), read('jax.txt')]).toEqual(['', 'jax\n']);
  });
});

test('Amazon ECR gets a verdict that an earlier version stored with an empty log', async () => {
  const fixture = await newFixture({ uploads: { noEmptyBlobs: 'ecr' }, noMounts: true });
  await fixture.build('jax');
  await new ReleaseFixture(fixture).verify();
  const log = await writeArtifactFile(fixture.staging, 'output.log', 'application/octet-stream', '');
  for (const tag of await fixture.tagNames('staging')) {
    const { body } = (await fixture.staging.getManifest(tag))!;
    const old = encodeManifest({ ...body, mediaType: MediaType.ociManifest, layers: [body.layers![0]!, log] });
    await fixture.staging.putManifest(old, { tag });
  }
  expect((await fixture.publish()).warnings).toEqual([]);
  expect(await attachedTypes(fixture)).toEqual([VERDICT_TYPE]);
});
