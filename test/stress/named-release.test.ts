import { describe, expect, test } from 'vitest';
import * as imgbuild from '../../src/index.js';
import { useProjectFixtures } from '../support/project-fixture.js';
import { DAY1, DAY2, DAY3 } from '../support/release-fixture.js';
import { NamedFixture } from '../support/named-fixture.js';

const newFixture = useProjectFixtures();

describe('a named release', () => {
  test('is all or none, and nothing moves it afterwards', async () => {
    const site = new NamedFixture(await newFixture());
    const { fixture } = site;
    await site.night(DAY1, ['jax']);
    expect(await site.refusals({})).toEqual(['base not-released']);
    expect(await site.refusals({ from: DAY1 })).toEqual(['base suite-missing', 'base suite-missing']);
    await site.promote('base');
    for (const name of ['latest', DAY2, `${DAY2}.2`, 'latest-verified'])
      expect((await site.refusals({ name })).join(), name).toContain('name-collides');
    expect(await fixture.writesOf(() => site.release({ dryRun: true }))).toEqual([]);

    const { notesFile, notes } = await site.release();
    const named = await site.namedTags();
    const tags = await fixture.tags();
    expect(named).toEqual(
      ['final', 'mirror'].flatMap((repository) =>
        ['base', 'jax'].map((flavor) => `${repository}:${flavor}-26.01 ${tags[`${flavor}-${DAY1}`]}`),
      ),
    );
    expect(notesFile).toBe(fixture.folder.file('.imgbuild/releases/26.01.md'));
    expect(notes).toContain(tags['jax-26.01']);
    expect(await fixture.writesOf(async () => expect((await site.release()).outcome).toBe('done'))).toEqual([]);

    await site.night(DAY2);
    expect(await site.refusals({})).toEqual(['release-exists']);
    const other = await fixture.push();
    const flags = { tags: ['jax-26.01'], overwrite: true, allowOlder: true, allowPartial: true };
    for (const target of ['final', 'mirror']) {
      const { images } = await fixture.combine([other], { ...flags, targets: [fixture.name(target)] });
      expect(images[0]?.refusals?.map(({ code }) => code)).toEqual(['named-release']);
    }
    site.configure({ tags: { final: ['{{flavor}}-26.01,fixed=false'] } });
    expect((await fixture.publish({ overwrite: true, allowOlder: true })).outcome).toBe('refused');
    expect(await site.namedTags()).toEqual(named);
    expect((await site.release({ show: true })).notes).toBe(notes);
  });

  test('takes nothing that a rollback went back past, even to finish an interrupted one', async () => {
    const site = new NamedFixture(await newFixture());
    const { proxy } = site.fixture;
    for (const day of [DAY1, DAY2]) await site.night(day, ['jax']);
    proxy.fail(({ isWrite, reference }) => isWrite && reference === 'jax-26.01', 403, 100);
    expect((await site.release({ flavors: ['jax'] })).outcome).toBe('failed');
    proxy.heal();
    await site.night(DAY3, ['jax']);
    await imgbuild.rollback({ ...site.common, flavor: 'jax', to: DAY1 });
    expect(await site.refusals({ name: '26.02', flavors: ['jax'], from: DAY2 })).toEqual(['jax rolled-back']);
    expect(await site.refusals({})).toEqual(['jax rolled-back']);
    expect(await site.namedTags()).toEqual([]);
  });

  test('stays where it is when staging cannot be read', async () => {
    const site = new NamedFixture(await newFixture());
    const { fixture } = site;
    await site.night(DAY1, ['jax']);
    await site.release({ name: 'aurora', flavors: ['jax'] });
    const named = await site.namedTags('aurora');
    await fixture.combine([await fixture.push({ layers: ['one'] })]);
    await fixture.combine([await fixture.push({ layers: ['two'] })], { targets: [fixture.name('other')] });
    const other = { ref: `${fixture.name('other')}:nightly` };
    const flags = { overwrite: true, allowOlder: true, allowPartial: true };
    const moveName = async () =>
      (await fixture.combine([other], { ...flags, tags: ['jax-aurora'] })).images[0]?.refusals?.map(({ code }) => code);

    fixture.proxy.fail({ repository: `${fixture.path}/staging` }, 403, 1000);
    expect(await moveName()).toEqual(['named-release']);
    expect((await fixture.combine([other], flags)).images[0]?.status).toBe('published');
    fixture.proxy.heal();
    site.configure({ repositories: { staging: '${UNSET_STAGING}', final: fixture.name('final') } });
    expect(await moveName()).toEqual(['named-release']);
    expect(await site.namedTags('aurora')).toEqual(named);
  });

  test('goes to one of two commands that want the name at once', async () => {
    const site = new NamedFixture(await newFixture());
    await site.night(DAY1);
    await site.night(DAY2);
    const results = await Promise.all([DAY1, DAY2].map((from) => site.release({ from })));
    expect(results.map(({ outcome }) => outcome).sort()).toEqual(['done', 'refused']);
    const { from } = results.find(({ outcome }) => outcome === 'done')!.release!;
    const tags = await site.fixture.tags();
    expect(new Set((await site.namedTags()).map((line) => line.split(' ')[1]))).toEqual(
      new Set([tags[`base-${from}`], tags[`jax-${from}`]]),
    );
  });
});
