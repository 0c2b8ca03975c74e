import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import * as imgbuild from '../../src/index.js';
import { flavor, newProject } from '../e2e/nightly/project.js';
import { testEnv } from '../support/cli.js';
import { call } from '../support/in-process.js';
import { ARCHS, useProjectFixtures } from '../support/project-fixture.js';
import { ReleaseFixture } from '../support/release-fixture.js';

const newFixture = useProjectFixtures();
const UNLESS_BROKEN = { host: ['sh', '-c', 'test -z "$BROKEN"'] };

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true }));
afterEach(() => void vi.useRealTimers());

/** Sets the clock to that day of January, and gives the date. */
function goTo(day: number, hour = 12): string {
  vi.setSystemTime(Date.UTC(2026, 0, day, hour));
  return new Date().toISOString().slice(0, 10);
}

async function newSite(channels: (customer: string) => object, settings: object = {}) {
  const fixture = await newFixture();
  fixture.configure({ channels: channels(fixture.name('customer')), ...settings });
  const releases = new ReleaseFixture(fixture, { unit: UNLESS_BROKEN });
  const common = { cwd: fixture.folder.path, env: testEnv(fixture.folder.env) };
  const held = async (channel = 'stable', repository = 'final') => (await fixture.tags(repository))[`jax-${channel}`];
  return { fixture, releases, common, held };
}

const toStable = { to: 'stable' };

test('a release soaks from its first arrival, even after a newer one has replaced it', async () => {
  const { fixture, releases, held } = await newSite(() => ({ stable: { soak: '48h' } }));
  goTo(1);
  expect(await releases.refusal(toStable)).toMatch(/no release has reached verified/);
  const first = await releases.verifiedRelease(goTo(1));
  const second = await releases.verifiedRelease(goTo(2));
  expect(await releases.refusal(toStable)).toMatch(/jax-2026-01-01 is soaking in verified until 2026-01-03T12/);

  goTo(3, 11);
  await releases.promote({ image: first, allowOlder: true });
  await releases.promote({ image: second });
  goTo(3, 13);
  const unverified = await releases.release('2026-01-03');
  expect(await releases.promote(toStable)).toMatchObject({ channel: 'stable', holds: [{ reason: 'soaking' }] });
  expect(await held()).toBe(first);
  expect(await fixture.writesOf(() => releases.promote(toStable))).toEqual([]);
  const forced = { ...toStable, force: true, reason: 'urgent' };
  expect(await releases.refusal({ ...forced, image: unverified })).toMatch(/has not reached verified/);
  expect(await releases.refusal({ ...toStable, image: second })).toMatch(/is soaking/);
  await releases.promote(forced);
  expect(await held()).toBe(second);
  expect((await releases.history({ channel: 'stable' })).entries).toMatchObject([
    { to: { digest: second }, forced: [expect.stringContaining('soaking')] },
    { to: { digest: first } },
  ]);
  expect((await releases.history()).entries).toHaveLength(4);
  expect((await fixture.tagNames('staging')).filter((tag) => /^history-.*stable/.test(tag))).toEqual([]);
});

test('what was rolled back in any earlier stage, or has failed since, goes no further, and an older release does', async () => {
  const { releases, held } = await newSite(() => ({ beta: {}, stable: { after: 'beta', soak: '1d' } }));
  const digests = [];
  for (const day of [1, 2, 3, 4]) {
    digests.push(await releases.verifiedRelease(goTo(day)));
    await releases.promote({ to: 'beta' });
  }
  await releases.rollback({ to: digests[1] });
  await releases.verify({ image: digests[1], force: true, env: { BROKEN: 'yes' } });
  goTo(9);
  expect((await releases.promote(toStable)).holds).toMatchObject([
    { reason: 'rolled-back', channel: 'verified' },
    { reason: 'rolled-back', channel: 'verified' },
    { reason: 'failed' },
  ]);
  expect([await held(), await held('beta')]).toEqual([digests[0], digests[3]]);
  expect((await releases.rollback({ channel: 'beta' })).refusals).toMatchObject([{ code: 'rolled-back' }]);
  await releases.rollback({ channel: 'beta', to: digests[0] });
  expect(await held('beta')).toBe(digests[0]);
});

test.for(['keep', 'docker'])(
  "a customer's repository with media types %s gets only what reached the channel, and rolls back",
  async (mediaTypes) => {
    const tags = ['{{flavor}}', '{{flavor}}-{{date}}'];
    const { fixture, releases } = await newSite((name) => ({ stable: { tags, repositories: [{ name, mediaTypes }] } }));
    const first = await releases.verifiedRelease(goTo(1));
    await releases.promote(toStable);
    await releases.verifiedRelease(goTo(2));
    await releases.verifiedRelease(goTo(3));
    await releases.promote(toStable);
    const before = await fixture.tags();
    expect(await releases.rollback({ channel: 'stable' })).toMatchObject({ outcome: 'done', to: { digest: first } });

    const customer = await fixture.wholeTags('customer');
    const names = Object.keys(customer).sort();
    expect(names.filter((tag) => !tag.startsWith('sha256-'))).toEqual(['jax', 'jax-2026-01-01', 'jax-2026-01-03']);
    expect(
      names.some((tag) => tag.startsWith('sha256-')),
      'verdicts',
    ).toBe(mediaTypes === 'keep');
    expect(customer.jax).toBe(customer['jax-2026-01-01']);
    expect(customer.jax === first).toBe(mediaTypes === 'keep');
    expect(await fixture.tags()).toEqual(before);
    expect((await releases.history({ channel: 'stable' })).current).toBe(first);
    expect((await releases.promote(toStable)).to?.tag).toBe('jax-2026-01-02');
  },
);

test('prune keeps what a channel holds, can roll back to, or still waits for', async () => {
  const retention = { dated: '1d', promoted: 1 };
  const { fixture, releases, common, held } = await newSite(() => ({ stable: { soak: '60h' } }), { retention });
  const digests = [];
  for (const day of [1, 2, 3, 4, 5, 6, 7]) {
    const date = goTo(day);
    const labels = { 'dev.imgbuild.flavor': 'jax', 'dev.imgbuild.stage': 'final' };
    for (const arch of ['amd64', 'arm64'] as const)
      fixture.record('jax', arch, { date, ref: (await fixture.push({ arch, labels, layers: [arch + date] })).ref });
    digests.push((await fixture.publish()).images[0]?.digest);
    await releases.verify();
    await releases.promote();
    await releases.promote(toStable);
  }
  goTo(9, 1);
  expect((await imgbuild.prune({ ...common, yes: true })).ok).toBe(true);
  const dated = (await fixture.tagNames()).filter((tag) => tag.startsWith('jax-2026'));
  expect(dated).toEqual([3, 4, 5, 6, 7].map((day) => `jax-2026-01-0${day}`));
  await releases.rollback({ channel: 'stable' });
  expect(await held()).toBe(digests[2]);
  await releases.promote(toStable);
  expect(await held()).toBe(digests[5]);
});

test('run repeats an expired suite on the release that has soaked, and advances it when nothing was built', async () => {
  const script = 'echo "$IMGBUILD_IMAGE" >>tested; test "$IMGBUILD_IMAGE" != "$BROKEN"';
  using repo = newProject({
    'imgbuild.yaml': { arch: 'amd64', channels: { stable: { soak: '36h', repositories: 'oci:customer' } } },
    '.gitignore': 'tested\n*customer\n',
    ...flavor('app', { tests: { scan: { host: ['sh', '-c', script], maxAge: '30h' } } }),
  });
  const common = { cwd: repo.path, env: testEnv(repo.env) };
  const night = async (day: number, edition?: string, options: object = { publish: true }) => {
    goTo(day);
    if (edition) repo.commit({ 'dockerfiles/app.txt': edition });
    repo.write({ tested: '' });
    const result = await imgbuild.run({ ...common, ...options });
    return { ...result, digest: result.promote?.[0]?.digest, tested: repo.read('tested').split('\n').filter(Boolean) };
  };
  const first = await night(1);
  expect(first).toMatchObject({ outcome: 'done', channels: [{ channel: 'stable', status: 'held' }] });
  const second = await night(2, 'two');
  const third = await night(3, 'three');
  expect(third.channels).toMatchObject([{ status: 'promoted', digest: first.digest }]);
  expect(third.tested).toHaveLength(2);

  const [image] = (await imgbuild.verify({ ...common, flavor: 'app', image: second.digest })).results;
  const fourth = await night(4, undefined, { publish: true, env: { ...common.env, BROKEN: image?.image } });
  expect(fourth).toMatchObject({
    outcome: 'failed',
    channels: [
      { status: 'failed', digest: second.digest },
      { unchanged: true, digest: first.digest },
    ],
  });
  expect(await night(5)).toMatchObject({ outcome: 'done', channels: [{ status: 'promoted', digest: third.digest }] });

  const mock = await night(6, 'four', {});
  expect((await night(8, undefined, {})).channels).toMatchObject([{ status: 'promoted', digest: mock.digest }]);
  expect(repo.read('mock-customer/index.json')).toContain(mock.digest);
  expect(repo.read('customer/index.json')).not.toContain(mock.digest);
});

test("the workflow's plan lists the suites to repeat, and its last job advances the channel without testing", async () => {
  const { fixture, releases, common, held } = await newSite(() => ({ stable: { soak: '2d' } }));
  releases.define({ unit: { ...UNLESS_BROKEN, maxAge: '1d', runner: 'gpu' } });
  const digest = await releases.verifiedRelease(goTo(1));
  goTo(4);
  const { retests } = await call(fixture.folder, ['ci', 'plan', '--publish', '--out', fixture.folder.file('run')]);
  expect(retests).toMatchObject(ARCHS.map((arch) => ({ flavor: 'jax', image: digest, arch, runner: ['gpu'] })));

  const lock = fixture.folder.file('run/lock.json');
  const lastJob = () => imgbuild.run({ ...common, lock, publish: true, only: ['publish', 'promote'] });
  expect((await lastJob()).channels).toMatchObject([{ status: 'held', reason: expect.stringContaining('maxAge') }]);
  for (const { arch, image, flags } of retests)
    await call(fixture.folder, [
      'verify',
      'jax',
      '--arch',
      arch,
      '--image',
      image,
      '--lock',
      lock,
      ...flags.split(' '),
    ]);
  expect((await lastJob()).channels).toMatchObject([{ status: 'promoted', digest }]);
  expect(await held()).toBe(digest);
});
