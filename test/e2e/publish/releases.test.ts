import { expect, test } from 'vitest';
import { Label } from '../../../src/catalog/labels.js';
import * as imgbuild from '../../../src/index.js';
import { withRun } from '../../../src/run/run.js';
import { releasesBetween, resolveEnds } from '../../../src/triage/releases.js';
import { testEnv } from '../../support/cli.js';
import { pushImage } from '../../support/images.js';
import { useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';
import { DAY1, DAY2, DAY3, ReleaseFixture } from '../../support/release-fixture.js';
import { Archive, prune, removedBy } from '../prune/archive.js';

const newFixture = useProjectFixtures();
const FUTURE = '2962-12-24';

async function withRules(tags: object, settings: object = {}): Promise<ReleaseFixture> {
  return new ReleaseFixture((await newFixture()).configure({ tags, ...settings }));
}

async function reportOnJax({ folder }: ProjectFixture) {
  return (await imgbuild.report({ cwd: folder.path, env: testEnv(folder.env), flavors: ['jax'] })).flavors[0]!;
}

test.each([
  ['type=schedule,pattern=nightly-{{date}}', `nightly-${DAY1}`, `nightly-${DAY2}`],
  ['type=semver,pattern={{version}},prefix={{flavor}}-', 'jax-1.9.0', 'jax-1.10.0'],
  ['{{flavor}}-{{sha}}', 'jax-fff1234', 'jax-aaa1234'],
])('what %s published is found by hand, with no event and no git', async (rule, first, second) => {
  const releases = await withRules({ final: [rule, 'type=schedule'] });
  const archive = new Archive(releases.fixture.open('final'));
  await archive.release(first, 'jax', 1);
  const digest = await archive.release(second, 'jax', 2);
  await archive.release('nightly', 'jax', 2);
  await releases.verify({ image: second });
  expect(await releases.promote()).toMatchObject({ outcome: 'done', to: { digest, tag: second } });
  await releases.verify({ image: first });
  expect(await releases.refusal({ image: first })).toContain(`${first} is older than the verified ${second}`);
  expect((await reportOnJax(releases.fixture)).nights.map(({ tag }) => tag)).toEqual([first, second]);
  const { path: cwd, env } = releases.fixture.folder;
  await expect(imgbuild.triage({ cwd, env: testEnv(env), flavor: 'jax', bad: first })).rejects.toMatchObject({
    code: 'triage-order',
  });
});

test.each([
  ['type=schedule,pattern=n-{{date}}', [`n-${DAY1}`, `n-${DAY1}.2`, `n-${DAY3}`]],
  ['type=semver,pattern={{version}}', ['1.9.0', '1.10.0-rc.1', '1.10.0']],
  ['type=sha', ['sha-ccc1234', 'sha-aaa1234', 'sha-bbb1234']],
])('triage walks through the releases of %s in order', async (rule, tags) => {
  const { fixture } = await withRules({ final: [rule] });
  for (const [index, tag] of tags.entries())
    await pushImage(fixture.open('final'), { tag, labels: { [Label.date]: [DAY1, DAY2, DAY3][index]! } });
  const found = await withRun({ cwd: fixture.folder.path, env: testEnv(fixture.folder.env) }, async (run) => {
    const releases = run.releases.open(run.project.flavors.get('jax')!);
    const { good, bad } = await resolveEnds(releases, { good: tags[0] });
    return releasesBetween(releases, good, bad);
  });
  expect(found.map(({ name }) => name)).toEqual(tags);
});

test("prune by hand expires a schedule's tags, and no tag that only looks dated", async () => {
  const final = ['type=schedule,pattern=nightly-{{date}}', 'type=ref,event=branch', 'type=ref,event=tag'];
  const { fixture } = await withRules({ final }, { retention: { dated: '30d' } });
  const archive = new Archive(fixture.open('final'));
  for (const tag of [`nightly-${DAY1}`, `nightly-${DAY2}`, `nightly-${FUTURE}`, `keep-${DAY1}`, `keep-${DAY2}`])
    await archive.release(tag, 'jax', tag);
  expect(removedBy(await prune(fixture.folder))).toEqual([`nightly-${DAY1}`]);
});

test('a flavor with only moving tags is promoted and rolled back', async () => {
  const releases = await withRules({ final: ['{{flavor}}'] });
  const [first, second] = [await releases.verifiedRelease(DAY1), await releases.verifiedRelease(DAY2)];
  expect(await releases.verified()).toBe(second);
  const { stdout, stderr } = await releases.fixture.folder.imgbuild('rollback jax');
  expect([stdout, stdout + stderr]).toEqual([
    expect.stringContaining('rolled back'),
    expect.not.stringContaining('published'),
  ]);
  expect(await releases.verified()).toBe(first);
});

test('flavors whose names look like times of day each get their moving tag', async () => {
  const fixture = (await newFixture()).configure(
    { tags: { final: ['{{date}}-{{flavor}}', '{{flavor}}'] } },
    { 2204: {}, 2404: {} },
  );
  for (const flavor of ['2404', '2204']) {
    await fixture.build(flavor);
    await fixture.publish({ flavors: [flavor] });
  }
  expect(await fixture.tagNames()).toEqual([`${DAY1}-2204`, `${DAY1}-2404`, '2204', '2404']);
});

test('latest stays on 3.0.0 when its release candidate is published afterwards', async () => {
  const fixture = await newFixture();
  const release = async (version: string) =>
    fixture.combine([await fixture.push({ layers: [version] })], { tags: [version, 'latest'] });
  const { digest } = (await release('3.0.0')).images[0]!;
  expect((await release('3.0.0-rc.1')).warnings).toEqual([expect.stringContaining('3.0.0 is a later release')]);
  expect((await release('3.0.0-foo')).warnings).toEqual([expect.stringContaining('cannot be ordered')]);
  expect((await fixture.tags()).latest).toBe(digest);
});

test('a verified rule with a date gets the revision of the release', async () => {
  const releases = await withRules({ verified: ['latest-verified', 'ok-{{date}}'] });
  const first = await releases.verifiedRelease(DAY1);
  await releases.fixture.build('jax', { edition: 'hotfix' });
  const { digest } = (await releases.fixture.publish({ revision: 2 })).images[0]!;
  await releases.verify();
  expect((await releases.promote()).outcome).toBe('done');
  expect(await releases.fixture.tags()).toMatchObject({ [`ok-${DAY1}`]: first, [`ok-${DAY1}.2`]: digest });
});

test('an unchanged image moves nothing, and history and report call it by the same tag', async () => {
  const releases = await withRules({});
  await releases.release(DAY1);
  await releases.verify();
  releases.fixture.proxy.clearLog();
  expect((await releases.promote()).moved).toBe(true);
  // One plan reads the tag once, and its write compares it and reads it back.
  const reads = releases.fixture.proxy.requests(
    ({ isWrite, reference }) => !isWrite && reference === 'latest-verified',
  );
  expect(reads).toHaveLength(3);

  await releases.release(DAY2, DAY1);
  expect((await releases.promote()).moved).toBe(false);
  const verified = (await reportOnJax(releases.fixture)).tags.find(({ kind }) => kind === 'verified');
  expect(verified?.release).toBe(`jax-${DAY2}`);
  expect((await releases.history()).entries).toMatchObject([
    { to: { tag: `jax-${DAY2}`, recordedTag: `jax-${DAY1}` } },
  ]);
});

test('a mock run may use a date in the future, and that holds no later one back', async () => {
  const fixture = await newFixture();
  for (const date of [FUTURE, DAY1]) {
    await fixture.build('jax', { date, mock: true });
    expect((await fixture.publish({ mock: true })).images[0]!.tags).toContain('latest');
  }
});

test('a date in the future is refused, is loud once it is there, and one --allow-older undoes it', async () => {
  const releases = await withRules({});
  const { fixture } = releases;
  const images = await fixture.build('jax', { date: FUTURE });
  for (const attempt of [
    () => fixture.publish(),
    () => fixture.combine(images, { tags: [`nightly-${FUTURE}`] }),
    () => imgbuild.run({ cwd: fixture.folder.path, env: testEnv(fixture.folder.env), publish: true, date: FUTURE }),
  ])
    expect(await fixture.writesOf(() => expect(attempt()).rejects.toMatchObject({ code: 'future-date' }))).toEqual([]);
  await fixture.publish({ allowFuture: true });
  await releases.verify();
  await expect(releases.promote({ date: FUTURE })).rejects.toMatchObject({ code: 'future-date' });
  await releases.promote({ date: FUTURE, allowFuture: true });

  await fixture.build('jax', { date: DAY2 });
  const held = await fixture.publish();
  expect(held.outcome).toBe('refused');
  expect(held.images[0]!.heldByFuture).toContainEqual({ tag: 'latest', release: `jax-${FUTURE}` });
  expect(held.warnings).toContainEqual(expect.stringMatching(/:latest cannot move.*--allow-older/));
  await releases.verify();
  expect((await releases.promote()).refusals).toMatchObject([{ code: 'future-verified' }]);

  await fixture.publish({ allowOlder: true });
  await releases.promote({ allowOlder: true });
  const digest = await releases.verifiedRelease(DAY3);
  expect(await fixture.tags()).toMatchObject({ latest: digest, 'latest-verified': digest });
});
