import { describe, expect, test } from 'vitest';
import { useProjectFixtures } from '../support/project-fixture.js';
import { DAY1, DAY2 } from '../support/release-fixture.js';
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
