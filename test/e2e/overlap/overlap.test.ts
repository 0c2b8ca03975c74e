import { rmSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import type { Digest } from '../../../src/base/names/digest.js';
import * as imgbuild from '../../../src/index.js';
import { startImgbuild } from '../../support/cli.js';
import { baseImage, familyFiles, repositoriesAt } from '../../support/family.js';
import { useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';
import { registryError, type ProxyRequest } from '../../support/proxy.js';
import { matches } from '../../support/proxy/request.js';
import { DAY1, DAY2, DAY3, ReleaseFixture, withMirror } from '../../support/release-fixture.js';
import { copyCheckout, inCheckout, overlap } from './overlap.js';
import { checkRandomPairs, recordBuild } from './random-pairs.js';

const newFixture = useProjectFixtures();
const writeOf = (tag: string) => ({ isWrite: true, tag });

async function publishing(fixture: ProjectFixture, date: string, edition = date, options = {}) {
  await recordBuild(fixture, date, edition, ['final']);
  return inCheckout(copyCheckout(fixture.folder), imgbuild.publish, options);
}

/** Its mirror holds each release under another digest. */
function withDockerMirror(fixture: ProjectFixture): ProjectFixture {
  const final = [fixture.name('final'), { name: fixture.name('mirror'), mediaTypes: 'docker' }];
  return fixture.configure({ repositories: { staging: fixture.name('staging'), final } });
}

describe('two writers of tags', () => {
  test.for([false, true])(
    'a late write of latest does not take it back a day (If-Match: %s)',
    async (conditionalTags) => {
      const fixture = withMirror(await newFixture({ conditionalTags }));
      await (
        await publishing(fixture, DAY1)
      )();
      const [older, newer] = [await publishing(fixture, DAY2), await publishing(fixture, DAY3)];
      const { first, second } = await overlap(fixture.proxy, writeOf('latest'), older, newer);
      expect([first.outcome, second.outcome, first.images[0]!.tags]).toEqual(['done', 'done', [`jax-${DAY2}`]]);
      const { digest } = second.images[0]!;
      for (const name of ['final', 'mirror'])
        expect(await fixture.tags(name)).toMatchObject({ latest: digest, jax: digest });
    },
  );

  test('the same holds with no project', async () => {
    const fixture = await newFixture();
    const tags = ['type=raw,value=nightly-{{date}}', 'type=raw,value=latest'];
    const on = (date: string) => async () => fixture.combine([await fixture.push({ layers: [date] })], { tags, date });
    const { second } = await overlap(fixture.proxy, writeOf('latest'), on(DAY1), on(DAY2));
    expect((await fixture.tags()).latest).toBe(second.images[0]!.digest);
  });

  test.for([
    ['final', ['final', 'mirror'], 'second'],
    ['mirror', ['final', 'mirror'], 'first'],
    ['final', ['final'], 'second'],
  ] as const)('of two publishes of one date, one is refused (held in %s of %j)', async ([held, names, winner]) => {
    const fixture = await newFixture();
    if (names.length > 1) withMirror(fixture);
    const [one, other] = [await publishing(fixture, DAY1, 'one'), await publishing(fixture, DAY1, 'other')];
    const request = { ...writeOf(`jax-${DAY1}`), repository: `${fixture.path}/${held}` };
    const ended = await overlap(fixture.proxy, request, one, other);
    const loser = ended[winner === 'first' ? 'second' : 'first'];
    expect([ended[winner].outcome, loser.outcome]).toEqual(['done', 'refused']);
    expect(loser.images[0]).toMatchObject({ tags: [], refusals: [{ code: 'fixed-tag-exists' }] });
    const { digest } = ended[winner].images[0]!;
    for (const name of names)
      expect(await fixture.tags(name)).toEqual({ [`jax-${DAY1}`]: digest, jax: digest, latest: digest });
  });

  test("a fixed tag that was taken while the mealkit's mirror kept a publish waiting is not written", async () => {
    const fixture = await newFixture();
    const [staging, final, ...mealkit] = ['staging', 'final', 'mealkit', 'mirror'].map((name) => fixture.name(name));
    fixture.configure({ repositories: { staging, mealkit, final } }, { base: {}, jax: { parent: 'base' } });
    await recordBuild(fixture, DAY1, 'shared', ['mealkit']);
    const [one, other] = [await publishing(fixture, DAY1, 'one'), await publishing(fixture, DAY1, 'other')];
    const slowOther = async () => (await Promise.all([other(), setTimeout(1500)]))[0];
    const fixed = (name: string) => ({ ...writeOf(`jax-${DAY1}`), repository: `${fixture.path}/${name}` });
    const isMirrorsTag = ({ isWrite, tag, repository }: ProxyRequest) =>
      isWrite && !!tag?.includes(DAY1) && repository === `${fixture.path}/mirror`;
    const { first, second, wasHeld } = await overlap(fixture.proxy, isMirrorsTag, one, slowOther);
    expect([wasHeld, first.outcome, second.outcome]).toEqual([true, 'refused', 'done']);
    expect(fixture.proxy.requests(fixed('final'))).toHaveLength(1);
  });

  test.for([
    ['has ended', undefined],
    ['has yet to write its moving tags', 'after'],
    ['is writing its moving tags', 'before'],
  ] as const)('a mirror in another form agrees on a fixed tag, if the other publish %s', async ([, moment]) => {
    const fixture = withDockerMirror(await newFixture());
    const [one, other] = [await publishing(fixture, DAY1, 'one'), await publishing(fixture, DAY1, 'other')];
    const fixed = (name: string) => ({ ...writeOf(`jax-${DAY1}`), repository: `${fixture.path}/${name}` });
    let [ended, second]: Promise<imgbuild.PublishResult>[] = [];
    const startOther = () =>
      new Promise<void>((resume) => {
        const held = moment === 'after' ? fixed('mirror') : { ...fixed('mirror'), tag: 'latest' };
        const hold = async (request: ProxyRequest) => {
          if (!matches(request, held)) return;
          fixture.proxy.configure({ [moment!]: undefined });
          resume();
          await ended;
        };
        if (moment) fixture.proxy.configure({ [moment]: hold });
        (second = other()).then(() => resume(), resume);
      });
    await overlap(fixture.proxy, fixed('final'), () => (ended = one()), startOther);
    const results = [await ended!, await second!];
    expect(results.map(({ outcome }) => outcome).sort()).toEqual(['done', 'refused']);
    const { images } = results.find(({ outcome }) => outcome === 'done')!;
    for (const [index, name] of ['final', 'mirror'].entries()) {
      const { digest } = images[index]!;
      expect(await fixture.tags(name)).toEqual({ [`jax-${DAY1}`]: digest, jax: digest, latest: digest });
    }
  });

  test.for([
    ['its tag', 'latest-verified', 'done', [DAY3, DAY2, DAY1]],
    ['its history entry', 'history-', 'refused', [DAY3, DAY1]],
  ] as const)('a promotion that is late with %s does not undo a newer one', async ([, prefix, outcome, days]) => {
    const releases = new ReleaseFixture(withMirror(await newFixture()));
    await releases.verifiedRelease(DAY1);
    for (const day of [DAY2, DAY3]) await releases.release(day).then(() => releases.verify());
    const { first, second } = await overlap(
      releases.fixture.proxy,
      ({ isWrite, tag }) => isWrite && !!tag?.startsWith(prefix),
      () => releases.promote({ date: DAY2 }),
      () => releases.promote({ date: DAY3 }),
    );
    expect([first.outcome, second.outcome]).toEqual([outcome, 'done']);
    for (const name of ['final', 'mirror']) expect(await releases.verified(name)).toBe(second.to!.digest);
    expect((await releases.history()).entries.map(({ to }) => to.tag)).toEqual(days.map((day) => `jax-${day}`));
  });

  test.for([
    [1, 'mirror'],
    [2, 'final'],
  ] as const)('a late publish does not undo a rollback by %i (held in %s)', async ([steps, held]) => {
    const fixture = withDockerMirror(await newFixture());
    const releases = new ReleaseFixture(fixture);
    for (const day of [DAY1, DAY2, DAY3]) await releases.verifiedRelease(day);
    await fixture.build('jax', { date: '2026-01-08' });
    await fixture.publish();
    await fixture.build('jax', { date: '2026-01-09', edition: DAY3 });
    const rollBack = async () => {
      for (let step = 0; step < steps; step++) expect((await releases.rollback({ moving: true })).outcome).toBe('done');
    };
    const request = { ...writeOf('latest'), repository: `${fixture.path}/${held}` };
    const { first, wasHeld } = await overlap(fixture.proxy, request, () => fixture.publish(), rollBack);
    expect([wasHeld, first.outcome]).toEqual([true, 'done']);
    for (const name of ['final', 'mirror']) {
      const tags = await fixture.tags(name);
      const restored = tags[`jax-${steps === 1 ? DAY2 : DAY1}`]!;
      expect(tags).toMatchObject({ latest: restored, jax: restored, 'latest-verified': restored });
    }
  });

  test("a rollback does not take another's running rollback --to for its own", async () => {
    const releases = new ReleaseFixture(await newFixture());
    const { fixture } = releases;
    const oldest = await releases.verifiedRelease('2026-01-04');
    for (const day of [DAY1, DAY2, DAY3]) await releases.verifiedRelease(day);
    const other = inCheckout(copyCheckout(fixture.folder), imgbuild.rollback, { flavor: 'jax' });
    const { first, second } = await overlap(
      fixture.proxy,
      writeOf('latest-verified'),
      () => releases.rollback({ to: DAY1 }),
      other,
    );
    expect([first.to!.tag, second.from!.tag, second.outcome]).toEqual([`jax-${DAY1}`, `jax-${DAY1}`, 'done']);
    expect(await releases.verified()).toBe(oldest);
  });
});

describe('prune beside another command', () => {
  async function withExpiredRelease() {
    const fixture = (await newFixture()).configure({ retention: { dated: '30d' } });
    for (const day of [DAY1, DAY2]) await (await publishing(fixture, day))();
    const prune = inCheckout(copyCheckout(fixture.folder), imgbuild.prune, { yes: true, date: '2026-06-01' });
    return { fixture, prune, publish: await publishing(fixture, DAY3, DAY1) };
  }

  test('a publish that reuses an old image waits for its delete, and keeps latest', async () => {
    const { fixture, prune, publish } = await withExpiredRelease();
    const isDelete = ({ method, tag }: any) => method === 'DELETE' && !tag;
    const { second, waited } = await overlap(fixture.proxy, isDelete, prune, publish);
    expect([waited, (await fixture.wholeTags()).latest]).toEqual([true, second.images[0]!.digest]);
    expect(await fixture.writesOf(publish)).toEqual([]);
  });

  test('a publish plans again if a whole prune ran before it had its lease', async () => {
    const { fixture, prune, publish } = await withExpiredRelease();
    const { first } = await overlap(fixture.proxy, { isWrite: true }, publish, prune);
    expect((await fixture.wholeTags()).latest).toBe(first.images[0]!.digest);
  });

  test('a checkout with no retention does not trust what it read before it heard of a prune', async () => {
    const { fixture, prune } = await withExpiredRelease();
    const publish = await publishing(fixture.configure({ retention: {} }), DAY3);
    const staged = (kind: 'manifest' | 'blob') => fixture.proxy.requests({ kind, method: 'GET', status: 200 });
    const pruneOnceRead = async () => {
      await expect.poll(() => staged('blob').length).toBe(2);
      const read = staged('manifest').map(({ reference }) => reference as Digest);
      await prune();
      for (const digest of read) await fixture.open('staging').deleteManifest(digest);
    };
    fixture.proxy.clearLog();
    const { first } = await overlap(fixture.proxy, { tag: 'imgbuild-lease-prune' }, publish, pruneOnceRead);
    expect(first.images).toMatchObject([{ status: 'failed', reason: expect.stringContaining('does not exist') }]);
  });

  test("a publish that cannot read staging asks for prune's lease once, and reports each release once", async () => {
    const fixture = await newFixture();
    const publish = await publishing(fixture, DAY1);
    fixture.proxy.fail({ repository: `${fixture.path}/staging` }, registryError(403, 'DENIED'), Infinity);
    expect((await publish()).images).toMatchObject([{ status: 'failed', reason: expect.stringContaining('403') }]);
    expect(fixture.proxy.requests({ tag: 'imgbuild-lease-prune', method: 'GET' })).toHaveLength(1);
  });

  test('a publish that only repairs a lost child holds prune up too', async () => {
    const { fixture, prune, publish } = await withExpiredRelease();
    await publish();
    await fixture.open('final').deleteManifest((await fixture.manifest('latest')).manifests[1].digest);
    const repair = { isWrite: true, repository: `${fixture.path}/final` };
    const { first, waited } = await overlap(fixture.proxy, repair, publish, prune);
    expect([waited, first.images[0]!.status]).toEqual([true, 'published']);
    expect((await fixture.wholeTags()).latest).toBe(first.images[0]!.digest);
  });

  test('a killed publish does not hold prune up', async () => {
    const { fixture, prune } = await withExpiredRelease();
    const { child, finished } = startImgbuild(['publish'], { cwd: fixture.folder.path, env: fixture.folder.env });
    fixture.proxy.configure({ after: ({ isWrite, tag }) => void (isWrite && tag && child.kill('SIGKILL')) });
    expect((await finished).code).toBeNull();
    const events: imgbuild.ImgbuildEvent[] = [];
    expect((await prune((event) => events.push(event))).repositories[0]!.removed).toEqual([`jax-${DAY1}`]);
    expect(events.filter(({ type }) => type === 'notice')).toEqual([]);
  });

  test('a login that cannot write to staging still publishes, with a warning', async () => {
    const { fixture } = await withExpiredRelease();
    const denied = registryError(403, 'DENIED', 'read only');
    fixture.proxy.fail({ repository: `${fixture.path}/staging`, isWrite: true }, denied, Infinity);
    expect(await fixture.publish()).toMatchObject({
      outcome: 'done',
      warnings: [expect.stringContaining('prune cannot see this publish')],
    });
  });

  test('a parent that a running build reuses survives a prune from another checkout', async () => {
    const fixture = await newFixture();
    const { folder } = fixture;
    // The fixture's own Docker settings have no buildx.
    folder.env = {};
    const repositories = repositoriesAt(`${fixture.proxy.host}/${fixture.path}`);
    const settings = { arch: 'amd64', repositories, retention: { staging: '14d' } };
    folder.write(familyFiles({ base: {}, jax: { parent: 'base' } }, baseImage(), settings));
    await inCheckout(folder, imgbuild.build, { flavors: ['base'], date: DAY1 })();
    const other = copyCheckout(folder);
    rmSync(other.file('.imgbuild'), { recursive: true });
    other.write({ 'dockerfiles/base.txt': 'newer' });
    await inCheckout(other, imgbuild.build, { flavors: ['base'], date: DAY2 })();

    const { first, second, waited } = await overlap(
      fixture.proxy,
      ({ headers }) => /buildkit|containerd|docker/i.test(headers['user-agent'] ?? ''),
      inCheckout(folder, imgbuild.build, { flavors: ['jax'] }),
      inCheckout(other, imgbuild.prune, { yes: true }),
    );
    expect([waited, first.images.map(({ status }) => status)]).toEqual([true, ['reused', 'built', 'built']]);
    expect(second.repositories.flatMap(({ removed }) => removed)).toContainEqual(expect.stringMatching(/^base-final/));
    await fixture.wholeTags('staging');
  });
});

test('a random pair of commands ends as if one had run after the other', () => checkRandomPairs(2, 1, 3));
