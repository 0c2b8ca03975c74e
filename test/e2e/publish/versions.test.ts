import { expect, test } from 'vitest';
import { hashInputs } from '../../../src/build/fingerprint/inputs.js';
import { storeInputs } from '../../../src/build/fingerprint/stored-inputs.js';
import { storeValues } from '../../../src/catalog/facts/store.js';
import { hashDefinition } from '../../../src/catalog/facts/image-values.js';
import { Label } from '../../../src/catalog/labels.js';
import { StagingTag } from '../../../src/catalog/staged-images.js';
import type { Staging } from '../../../src/catalog/staging.js';
import { readImageTree } from '../../../src/oci/image.js';
import { call } from '../../support/in-process.js';
import { repositoriesAt } from '../../support/family.js';
import { ARCHS, MONDAY, TUESDAY, useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();
const FACT = { run: ['version'] };
const SERIES = ['{{facts.v}}', '{{major_minor facts.v}}', '{{major facts.v}},matrix.line=new'];

async function project(final: string[], flavor: object = {}, settings: object = {}): Promise<ProjectFixture> {
  const fixture = (await newFixture()).configure(settings, { base: {} });
  const verified = ['{{flavor}}-verified', '{{major_minor facts.v}}-verified'];
  fixture.folder.write({
    'flavors/py.yaml': {
      image: 'scratch',
      matrix: { line: ['old', 'new'] },
      facts: { v: FACT },
      untested: ARCHS,
      tags: { final, verified },
      ...flavor,
    },
    'dockerfiles/py.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n',
  });
  return fixture;
}

/** Leaves what a build would. `versions` has one for both architectures, or one for each. */
async function build(fixture: ProjectFixture, flavor: string, versions: string, date = MONDAY): Promise<void> {
  const staging = { own: fixture.staging, prepare: () => Promise.resolve() } as Staging;
  for (const [index, arch] of ARCHS.entries()) {
    const value = versions.split(' ')[index] ?? versions;
    const fingerprint = hashInputs({ value, date });
    const labels = {
      [Label.fingerprint]: fingerprint,
      [Label.flavor]: flavor,
      [Label.stage]: 'final',
      [Label.date]: date,
    };
    const [product, inputs] = [
      { flavor, stage: 'final', arch },
      { value, date },
    ];
    await storeInputs(fixture.staging, product, { inputs, seconds: 1 }, date);
    const pushed = await fixture.push({
      arch,
      labels,
      layers: [`${arch} ${value} ${date}`],
      tag: StagingTag.built(product, fingerprint),
    });
    const [image] = (await readImageTree(fixture.staging, pushed.digest)).images;
    await storeValues(staging, image!, { 'facts.v': { value, definition: hashDefinition(FACT) } });
    fixture.record(flavor, arch, { date, ref: pushed.ref });
  }
}

async function release(fixture: ProjectFixture, flavor: string, version: string, date = MONDAY, options = {}) {
  await build(fixture, flavor, version, date);
  const { images, warnings } = await fixture.publish({ flavors: [flavor], ...options });
  return { ...images[0]!, warnings };
}

const promote = (fixture: ProjectFixture, flavor: string) =>
  call(fixture.folder, `promote ${flavor} --force --reason test`);

test('a series never goes back, a rebuild moves its tags, and a lowered version can be rebuilt', async () => {
  const fixture = await project(SERIES);
  const first = await release(fixture, 'py-new', '3.13.7');
  const older = await release(fixture, 'py-new', '3.13.6', TUESDAY);
  expect(await fixture.tags()).toEqual({
    '3.13.7': first.digest,
    '3.13': first.digest,
    '3': first.digest,
    '3.13.6': older.digest,
  });
  expect(older.warnings).toContainEqual(expect.stringContaining('3.13 stays, because 3.13.7 is a later release'));
  expect((await release(fixture, 'py-new', '3.13.7', TUESDAY)).tags).toEqual(['3.13.7', '3.13', '3']);
  expect((await release(fixture, 'py-new', '3.15.0a1', TUESDAY)).tags).toEqual(['3.15.0a1']);
  expect((await release(fixture, 'py-new', '3.13.6', TUESDAY, { allowOlder: true })).tags).toHaveLength(3);
  expect((await release(fixture, 'py-new', '3.13.6', '2026-01-07')).tags).toHaveLength(3);
});

test('two publishers of different versions leave the series on the higher one', async () => {
  const [low, high] = [await project(SERIES), await project(SERIES)];
  const repositories = { ...repositoriesAt(`${low.proxy.host}/${low.path}`) };
  high.configure({ repositories }, { base: {} });
  await build(low, 'py-new', '3.13.8');
  for (const arch of ARCHS) {
    const file = `.imgbuild/records/py-new-final-${arch}.json`;
    high.folder.write({ [file]: low.folder.read(file) });
  }
  await build(low, 'py-new', '3.13.7');
  const [, { images }] = await Promise.all([low.publish(), high.publish()]);
  expect(await low.tags()).toMatchObject({ '3.13': images[0]!.digest, '3': images[0]!.digest });
});

test('architectures that disagree, and a fact with another definition, are refused before any write', async () => {
  const fixture = await project(SERIES);
  const { refusals } = await release(fixture, 'py-new', '3.13.7 3.13.6');
  expect(refusals?.[0]?.message).toContain('3.13.7 on linux/amd64 and 3.13.6 on linux/arm64');
  const changed = await project(SERIES, { facts: { v: { run: ['other'] } } });
  expect((await release(changed, 'py-new', '3.13.7')).refusals).toMatchObject([{ code: 'value-unread' }]);
  expect([await fixture.tags(), await changed.tags()]).toEqual([{}, {}]);
});

test('a variant that is not published still competes, with the facts of its last build', async () => {
  const fixture = await project(['{{facts.v}}', '{{major facts.v}}']);
  await build(fixture, 'py-new', '3.13.7');
  expect((await release(fixture, 'py-old', '3.12.1')).tags).toEqual(['3.12.1']);
});

test('promote and rollback follow a variant that has only version tags', async () => {
  const fixture = await project(SERIES);
  await release(fixture, 'py-new', '3.13.7');
  const first = await release(fixture, 'py-old', '3.12.1');
  await promote(fixture, 'py-old');
  const second = await release(fixture, 'py-old', '3.12.2', TUESDAY);
  await promote(fixture, 'py-old');
  expect(await fixture.tags()).toMatchObject({ 'py-old-verified': second.digest, '3.12-verified': second.digest });
  await expect(promote(fixture, 'py-old --image 3.12.1')).rejects.toThrow('3.12.1 is older than the verified 3.12.2');
  await call(fixture.folder, 'rollback py-old --moving');
  expect(await fixture.tags()).toMatchObject({
    '3.12-verified': first.digest,
    '3.12': first.digest,
    '3.12.2': second.digest,
  });
});

test('variants that share a dated rule keep their own releases, also under prune', async () => {
  const retention = { dated: '7d', staging: '1d', keepLast: 1 };
  const fixture = await project(['{{facts.v}}-{{date}}', '{{flavor}}'], {}, { retention });
  await release(fixture, 'py-new', '17.6');
  const foreign = await fixture.push({ layers: ['foreign'] });
  await fixture.combine([foreign], { tags: ['15.1-2025-01-01', '15.1-2025-01-02'] });
  await release(fixture, 'py-old', '16.9');
  const newest = await release(fixture, 'py-old', '16.9', TUESDAY);
  expect(newest.tags).toEqual(['16.9-2026-01-06', 'py-old']);
  expect((await promote(fixture, 'py-old')).to.tag).toBe('16.9-2026-01-06');

  const countFacts = async () => (await fixture.tagNames('staging')).filter((tag) => tag.startsWith('facts-')).length;
  expect(await countFacts()).toBe(6);
  const { repositories } = await call(fixture.folder, 'prune --yes --date 2099-01-01');
  expect(repositories[0].removed).toEqual(['16.9-2026-01-05']);
  expect(await countFacts()).toBe(4);
});

test('annotations go on the index, leave an unchanged image its digest, and skip Docker media types', async () => {
  const annotations = { 'org.example.about': '{{matrix.line}} {{facts.v}} {{date}}' };
  const fixture = await project(SERIES, { annotations });
  const final = [
    fixture.name('final'),
    { name: fixture.name('bare'), attestations: false },
    { name: fixture.name('old'), mediaTypes: 'docker' },
  ];
  fixture.configure(
    { repositories: { ...repositoriesAt(`${fixture.proxy.host}/${fixture.path}`), final } },
    { base: {} },
  );
  const { digest, warnings } = await release(fixture, 'py-new', '3.13.7');
  expect((await fixture.manifest('3')).annotations).toEqual({ 'org.example.about': 'new 3.13.7 2026-01-05' });
  expect((await fixture.manifest('3', 'old')).annotations).toBeUndefined();
  expect(warnings).toContainEqual(expect.stringContaining('gets no annotations'));
  for (const arch of ARCHS) {
    const { ref } = JSON.parse(fixture.folder.read(`.imgbuild/records/py-new-final-${arch}.json`));
    fixture.record('py-new', arch, { date: TUESDAY, ref });
  }
  expect((await fixture.publish()).images[0]).toMatchObject({ digest, status: 'unchanged' });
  await promote(fixture, 'py-new');
  for (const name of ['final', 'bare', 'old']) expect(new Set(Object.values(await fixture.tags(name))).size).toBe(1);
});

test('a refused version tag names fixed=false', async () => {
  const fixture = await project(['1.2.3-{{matrix.line}}']);
  await release(fixture, 'py-new', '1.0');
  expect((await release(fixture, 'py-new', '1.0', TUESDAY)).reason).toContain('add fixed=false');
});

test('promote does not take a verified series back from the variant that had it before', async () => {
  const fixture = await project(['{{facts.v}}', '{{flavor}}']);
  const higher = await release(fixture, 'py-new', '3.12.5');
  await promote(fixture, 'py-new');
  await release(fixture, 'py-new', '3.13.0', TUESDAY);
  await promote(fixture, 'py-new');
  const lower = await release(fixture, 'py-old', '3.12.4', TUESDAY);
  await expect(promote(fixture, 'py-old')).rejects.toThrow('3.12.4 is older than the 3.12.5 that 3.12-verified names');
  expect(await fixture.tags()).toMatchObject({ '3.12-verified': higher.digest });
  await promote(fixture, 'py-old --allow-older');
  expect(await fixture.tags()).toMatchObject({ '3.12-verified': lower.digest });
});
