import { expect, onTestFinished, test } from 'vitest';
import { run } from '../../support/cli.js';
import { baseImage, familyFiles, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, withStatus } from '../../support/project.js';
import { startRegistry } from '../../support/registry.js';
import { copyWhole, tagsAt } from '../../support/skopeo.js';
import { RegistryReader } from '../../support/registry-reader.js';
import { sign, useProjectFixtures } from '../../support/project-fixture.js';
import { Archive, daysAgo, prune, removedBy, RETENTION } from './archive.js';

const newFixture = useProjectFixtures();
const dated = (age: number) => `jax-${daysAgo(age)}`;

async function withReleases(...ages: number[]) {
  const fixture = (await newFixture()).configure({ retention: { ...RETENTION, keepLast: 0 } });
  const archive = new Archive(fixture.open('final'));
  const digests = [];
  for (const age of ages) digests.push(await archive.release(dated(age), 'jax', age));
  return { fixture, archive, digests };
}

test("real builds: prune and the registry's garbage collector leave promoted releases, current builds and their verdicts whole", async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const repositories = repositoriesAt(registry.host);
  using project = new Folder(
    familyFiles({ jax: {} }, baseImage(), { arch: 'amd64', repositories, retention: { dated: '30d', staging: '14d' } }),
  );
  project.write({ 'flavors/jax.yaml': { image: baseImage(), tests: { unit: { host: 'true' } } } });
  for (const day of [1, 2, 3, 4, 5]) {
    project.write({ 'dockerfiles/jax.txt': `edition ${day}` });
    for (const command of [
      `flavor jax --date 2020-01-0${day}`,
      'verify jax',
      'publish',
      ...(day % 4 === 1 ? ['promote jax'] : []),
    ])
      await call(project, command);
  }
  for (const day of [1, 2]) {
    project.write({ 'dockerfiles/jax.txt': `trial ${day}` });
    for (const command of [`flavor jax --mock --date 2020-01-0${day}`, 'publish --mock']) await call(project, command);
  }
  // The checkout goes back to an older edition, which is then the current one.
  project.write({ 'dockerfiles/jax.txt': 'edition 3' });

  const { stdout } = await project.imgbuild('prune --yes --date 2999-01-01');
  expect(stdout).toMatch(/tags removed, [\d.]+ kB freed/);
  const tagsIn = async (name: string, pattern: RegExp) =>
    (await tagsAt(`${registry.host}/${name}`)).filter((tag) => pattern.test(tag));
  expect(await tagsIn('final', /2020/)).toEqual(['jax-2020-01-01', 'jax-2020-01-05']);
  expect(await tagsIn('mock-final', /2020/)).toEqual(['jax-2020-01-02']);
  expect(await tagsIn('final', /^sha256-/)).toHaveLength(2);
  expect(await tagsIn('staging', /-[0-9a-f]{32}$/)).toHaveLength(2);
  expect(await tagsIn('staging', /^verdict-/)).toHaveLength(3);

  expect(await run('docker-registry', ['garbage-collect', registry.configFile])).toContain(
    'blob eligible for deletion',
  );
  for (const name of ['final', 'staging', 'mock-final', 'mock-staging']) {
    const tags = Object.keys(await new RegistryReader(registry).wholeTags(name));
    for (const tag of tags.filter((each) => /^jax(-2020.*|-latest-verified)?$/.test(each)))
      await copyWhole(`${registry.host}/${name}:${tag}`);
  }
  expect(withStatus(await call(project, 'plan'), 'reuse')).toHaveLength(1);
  expect((await call(project, 'rollback jax')).to.tag).toBe('jax-2020-01-01');
});

test.each([401, 429, 501])('nothing is deleted when the scan meets a %i', async (status) => {
  const { fixture, digests } = await withReleases(40, 1);
  const { manifests } = await fixture.manifest(digests[1]!);
  fixture.proxy.fail({ reference: manifests[1].digest }, { status, headers: { 'retry-after': '86400' } }, Infinity);
  const writes = await fixture.writesOf(() =>
    expect(prune(fixture.folder)).rejects.toMatchObject({ code: 'scan-incomplete' }),
  );
  expect(writes).toEqual([]);
});

test('an index that is broken already is reported, and prune goes on', async () => {
  const { fixture, digests } = await withReleases(50, 40, 1);
  for (const digest of digests.slice(1))
    await fixture.open('final').deleteManifest((await fixture.manifest(digest)).manifests[1].digest);
  const { code, stderr } = await fixture.folder.imgbuild('prune --yes --date 2026-03-01');
  expect([code, stderr]).toEqual([0, expect.stringContaining(`${dated(1)} lacks its linux/arm64 manifest`)]);
  expect(await fixture.tagNames()).toEqual([dated(1)]);
});

test("what gets a tag during the run stays, and so do other people's signatures", async () => {
  const { fixture, archive, digests } = await withReleases(60, 50, 40);
  const signature = await sign(fixture.open('final'), (await fixture.open('final').getManifest(digests[2]!))!);
  let isTagged = false;
  fixture.proxy.configure({
    after: async ({ method }) => {
      if (method !== 'DELETE' || isTagged) return;
      isTagged = true;
      await archive.release('rescued', 'jax', 50);
      await archive.release('half-rescued', 'jax', 60, 'new');
    },
  });
  await prune(fixture.folder);
  expect(Object.keys(await fixture.wholeTags()).sort()).toEqual(['half-rescued', dated(50), 'rescued', signature]);
});

test('5,000 tags are read through a paged list', async () => {
  const { fixture, digests } = await withReleases(40, 1);
  const many = Array.from({ length: 5000 }, (_, index) => dated(100 + index));
  const { bytes, descriptor } = (await fixture.open('final').getManifest(digests[0]!))!;
  // The proxy answers for them, since pushing that many would take a minute.
  const deleted = new Set<string>();
  fixture.proxy.configure({
    before: ({ kind, repository, reference, method, url }) => {
      if (!repository?.endsWith('/final')) return;
      if (method === 'DELETE') deleted.add(reference!);
      const all = [...(deleted.has(descriptor.digest) ? [] : [...many, dated(40)]), dated(1)].sort();
      const page = kind === 'tags' ? all.filter((tag) => tag > (url.searchParams.get('last') ?? '')).slice(0, 100) : [];
      const link = page.length === 100 ? { link: `<${url.pathname}?last=${page.at(-1)}>; rel="next"` } : {};
      if (kind === 'tags') return { status: 200, headers: link, body: JSON.stringify({ tags: page }) };
      const headers = { 'content-type': descriptor.mediaType, 'docker-content-digest': descriptor.digest };
      if (method !== 'DELETE' && reference! < dated(99) && reference!.startsWith('jax'))
        return { status: 200, headers, body: bytes };
    },
  });
  expect(removedBy(await prune(fixture.folder))).toHaveLength(5001);
  expect(Object.keys(await fixture.wholeTags())).toEqual([dated(1)]);
});
