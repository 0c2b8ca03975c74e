import { describe, expect, it } from 'vitest';
import { registryError } from '../../support/proxy.js';
import { MONDAY, outcomes, PAIR, useProjectFixtures } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();
const NEXT = { revision: 'next' } as const;
const dated = (tags: string[]) => tags.filter((tag) => tag.includes(MONDAY)).map((tag) => tag.replace(MONDAY, 'DAY'));

describe('--revision next', () => {
  it('gives a new revision only to the flavors whose images changed, and otherwise writes nothing', async () => {
    const fixture = await newFixture();
    await Promise.all([fixture.build('base'), fixture.build('jax')]);
    await fixture.publish(NEXT);
    expect(dated(await fixture.tagNames())).toEqual(['base-DAY', 'jax-DAY']);
    expect(await fixture.writesOf(() => fixture.publish(NEXT))).toEqual([]);

    await fixture.build('jax', { edition: 'fix' });
    expect(outcomes(await fixture.folder.json('publish --revision next'))).toEqual({
      base: 'unchanged',
      jax: 'published',
    });
    expect(await fixture.writesOf(() => fixture.publish(NEXT))).toEqual([]);

    // A revert has the images of the first revision, and must still follow the second.
    await fixture.build('jax');
    await fixture.publish(NEXT);
    expect(dated(await fixture.tagNames())).toEqual(['base-DAY', 'jax-DAY', 'jax-DAY.2', 'jax-DAY.3']);
    const tags = await fixture.wholeTags();
    expect([tags.jax, tags[`jax-${MONDAY}.3`]]).toEqual([tags[`jax-${MONDAY}`], tags[`jax-${MONDAY}`]]);
  });

  it('gives a mealkit and its final image one number, and finishes a revision that was half written', async () => {
    const fixture = (await newFixture()).configure({}, { ...PAIR, jax: { parent: 'base', priority: 1000 } });
    await Promise.all([fixture.build('jax'), fixture.build('jax', { stage: 'mealkit', edition: 'kit' })]);
    await fixture.publish(NEXT);
    await Promise.all([
      fixture.build('jax', { edition: 'fix' }),
      fixture.build('jax', { stage: 'mealkit', edition: 'fixed kit' }),
    ]);
    const finalWrites = { repository: `${fixture.path}/final`, isWrite: true };
    fixture.proxy.fail(finalWrites, registryError(403, 'DENIED', 'no'), Infinity);
    expect((await fixture.publish(NEXT)).outcome).toBe('failed');
    fixture.proxy.heal();
    await fixture.publish(NEXT);

    await fixture.build('jax', { edition: 'only the final image' });
    await fixture.publish(NEXT);
    for (const repository of ['mealkit', 'final'])
      expect(dated(await fixture.tagNames(repository))).toEqual(['jax-DAY', 'jax-DAY.2', 'jax-DAY.3']);
  });

  it.each([
    ['a revert as unchanged', MONDAY, {}],
    ['over the first revision', 'third', { overwrite: true }],
  ])('does not publish %s when it could not read the revisions', async (_, edition, options) => {
    const fixture = await newFixture();
    for (const each of [MONDAY, 'fix']) {
      await fixture.build('jax', { edition: each });
      await fixture.publish(NEXT);
    }
    const before = await fixture.tags();
    await fixture.build('jax', { edition });
    fixture.proxy.fail({ repository: `${fixture.path}/final`, kind: 'tags' }, registryError(403, 'DENIED', 'no'), 1);
    const { outcome } = await fixture.publish({ ...NEXT, ...options });
    expect([outcome, await fixture.tags()]).toEqual(['failed', before]);
  });

  it('works with no project, and cannot free a tag that has no date', async () => {
    const fixture = await newFixture();
    const [first, second] = [await fixture.push({ layers: ['first'] }), await fixture.push({ layers: ['second'] })];
    const options = { ...NEXT, date: MONDAY, tags: ['app-{{date}}'] };
    for (const image of [first, second, second]) await fixture.combine([image], options);
    expect(dated(await fixture.tagNames())).toEqual(['app-DAY', 'app-DAY.2']);

    const version = { ...NEXT, tags: ['type=raw,value=1.0.0,fixed=true'] };
    await fixture.combine([first], version);
    expect((await fixture.combine([second], version)).outcome).toBe('refused');
    expect((await fixture.folder.json('tags --revision next', 2)).error.hint).toContain('publish --dry-run');
  });
});
