import { describe, expect, test } from 'vitest';
import { tags } from '../../../src/index.js';
import type { TagsOptions } from '../../../src/release/publish/family-tags.js';
import type { Folder } from '../../support/project.js';
import { smallProject, TWO_STAGES } from '../project/harness.js';

const repositories = { mealkit: 'example.com/kit', final: 'example.com/all' };

/** base, jax (priority 1000) and maxtext. */
function family(project: object = {}, jax: object = {}, maxtext: object = {}): Folder {
  return smallProject({
    'imgbuild.yaml': { repositories, ...project },
    'flavors/jax.yaml': { parent: 'base', priority: 1000, ...jax },
    'flavors/maxtext.yaml': { parent: 'jax', ...maxtext },
    'dockerfiles/maxtext.Dockerfile': TWO_STAGES,
  });
}

/** From `flavor stage` to its `repository:tag`s. Removes the folder. */
async function ranked(given: Folder, options: TagsOptions & { mock?: boolean } = {}) {
  using folder = given;
  const notices: string[] = [];
  const { images } = await tags({
    cwd: folder.path,
    env: {},
    date: '2026-01-02',
    explain: true,
    ...options,
    onEvent: (event) => void (event.type === 'notice' && notices.push(event.message)),
  });
  const places = images.map(({ flavor, stage, repository, tags: names }) => [
    `${flavor} ${stage}`,
    names.map((name) => `${repository.replace('example.com/', '')}:${name}`).join(' '),
  ]);
  return { images, notices, of: Object.fromEntries(places) as Record<string, string> };
}

describe('naming schemes', () => {
  test('by default, flavors share a repository and the highest priority gets latest', async () => {
    const { of, images } = await ranked(family());
    expect(of).toEqual({
      'base final': 'all:base-2026-01-02 all:base',
      'jax mealkit': 'kit:jax-2026-01-02 kit:jax kit:latest',
      'jax final': 'all:jax-2026-01-02 all:jax all:latest',
      'maxtext mealkit': 'kit:maxtext-2026-01-02 kit:maxtext',
      'maxtext final': 'all:maxtext-2026-01-02 all:maxtext',
    });
    expect(images[2]?.verified).toEqual(['jax-latest-verified', 'latest-verified']);
  });

  test('with one repository a flavor, each gets latest and nightly-<date>', async () => {
    const project = {
      repositories: { mealkit: 'example.com/{{flavor}}', final: 'example.com/{{flavor}}' },
      tags: { final: ['nightly-{{date}}', 'latest'], mealkit: ['mealkit-{{date}}', 'mealkit'] },
    };
    expect((await ranked(family(project))).of).toMatchObject({
      'base final': 'base:nightly-2026-01-02 base:latest',
      'jax mealkit': 'jax:mealkit-2026-01-02 jax:mealkit',
      'jax final': 'jax:nightly-2026-01-02 jax:latest',
      'maxtext final': 'maxtext:nightly-2026-01-02 maxtext:latest',
    });
  });

  test('a revision follows every whole date, and leaves other tags alone', async () => {
    const project = { tags: { final: ['{{date}}', "{{date 'YYYYMMDD'}}-x", "{{date 'YY.MM'}}"] } };
    const jaxAt = async (revision: number) => (await ranked(family(project), { revision })).of['jax final'];
    expect(await jaxAt(1)).toBe('all:2026-01-02 all:20260102-x all:26.01');
    expect(await jaxAt(2)).toBe('all:2026-01-02.2 all:20260102.2-x all:26.01');
    await expect(jaxAt(0)).rejects.toThrow('--revision');
  });
});

describe('contests', () => {
  test('in a tie nobody gets the tag, and one line for each repository says so', async () => {
    const { of, notices } = await ranked(family({}, {}, { priority: 1000 }));
    expect(Object.values(of).join()).not.toContain('latest');
    expect(notices.sort()).toEqual([
      'nobody gets example.com/all:latest: jax, maxtext tie at priority 1000',
      'nobody gets example.com/kit:latest: jax, maxtext tie at priority 1000',
    ]);
  });

  test('a tie with an experimental flavor is reported only in a mock run', async () => {
    const rival = { priority: 1000, experimental: true };
    const real = await ranked(family({}, {}, rival));
    expect([real.of['jax final'], real.notices]).toEqual(['all:jax-2026-01-02 all:jax all:latest', []]);
    expect((await ranked(family({}, {}, rival), { mock: true })).notices).toHaveLength(2);
  });

  test("a rule's written priority stands in for the flavor's", async () => {
    const { of } = await ranked(family({}, {}, { tags: { final: ['maxtext', 'latest,priority=1001'] } }));
    expect(of).toMatchObject({ 'jax final': 'all:jax-2026-01-02 all:jax', 'maxtext final': 'all:latest all:maxtext' });
  });

  test('a flavor competes although it is neither built nor asked for', async () => {
    const { of } = await ranked(family(), { flavors: ['maxtext'] });
    expect(Object.keys(of)).toEqual(['maxtext mealkit', 'maxtext final']);
    expect(of['maxtext final']).toBe('all:maxtext-2026-01-02 all:maxtext');
  });

  test('final beats mealkit in a shared repository', async () => {
    const { of, notices } = await ranked(
      family({ repositories: { mealkit: 'example.com/a', final: 'example.com/a' } }),
    );
    expect(of).toMatchObject({ 'jax mealkit': '', 'jax final': 'a:jax-2026-01-02 a:jax a:latest' });
    expect(notices).toEqual([]);
  });

  test("a tag listed under any flavor's verified is left to promote", async () => {
    const { of, images } = await ranked(family({}, {}, { tags: { verified: ['latest'] } }));
    expect(of['jax final']).toBe('all:jax-2026-01-02 all:jax');
    expect(images[2]?.explanation?.[2]).toContain('left to promote');
    expect(images[4]?.verified).toEqual(['latest']);
  });

  test('an experimental flavor competes in mock repositories only', async () => {
    const { of } = await ranked(family({}, {}, { experimental: true, priority: 2000 }));
    expect(of['jax final']).toContain(' all:latest');
    expect(of['maxtext final']).toContain(' mock-all:latest');
  });
});

test('`tags --explain` says what became of each rule', async () => {
  using folder = family({ tags: { final: ['{{flavor}}-{{date}}', 'latest', 'type=schedule'], verified: ['good'] } });
  const { code, stdout } = await folder.imgbuild('tags base jax --explain --date 2026-01-02 --revision 2');
  expect(code).toBe(0);
  expect(stdout.split('\n').slice(0, 5)).toEqual([
    'base final in example.com/all',
    '  base-2026-01-02.2 (fixed, from {{flavor}}-{{date}}): uncontested',
    '  latest (moving, from latest): lost to jax final at 1000',
    '  tag rule "type=schedule": no tag: the event is a local run, not schedule',
    '  on promote, good (moving, from good): lost to jax final at 1000',
  ]);
  expect(stdout).toContain('latest (moving, from latest): won at 1000, ahead of base final at 900');
});
