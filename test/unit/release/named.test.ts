import { describe, expect, test } from 'vitest';
import { loadProject } from '../../../src/config/project/load.js';
import { checkReservedName, parseReleaseName, rankReleaseTags } from '../../../src/release/named/tags.js';
import { familyFiles, repositoriesAt, SMALL_SHAPE } from '../../support/family.js';
import { Folder } from '../../support/project.js';

async function load(settings: object) {
  using folder = new Folder(
    familyFiles(SMALL_SHAPE, 'scratch', { repositories: repositoriesAt('localhost'), ...settings }),
  );
  return await loadProject(folder.file('imgbuild.yaml'), {});
}

async function rank(name: string, settings: object = {}) {
  const project = await load(settings);
  const flavors = ['jax', 'maxtext'].map((each) => project.flavors.get(each)!);
  const { tagsOf, refusals } = await rankReleaseTags(
    project,
    { name, date: '2026-01-05' },
    new Map(flavors.map((flavor) => [flavor, {}])),
  );
  const codes = [...checkReservedName(project, name), ...refusals].map(({ code }) => code);
  return {
    tags: flavors.flatMap((flavor) => flavor.stages.map((stage) => tagsOf(flavor, stage).join(' '))),
    codes: [...new Set(codes)],
  };
}

describe("a release's tags", () => {
  test('go to the flavor with the highest priority when they are shared', async () => {
    const { tags, codes } = await rank('26.01', { tags: { release: ['{{flavor}}-{{release}}', '{{release}}'] } });
    expect([tags, codes]).toEqual([['jax-26.01 26.01', 'jax-26.01 26.01', 'maxtext-26.01', 'maxtext-26.01'], []]);
    expect((await rank('26.01', { tags: { release: ['{{release}}'] } })).codes).toEqual(['no-release-tag']);
  });

  test('tell a mealkit from its final image in one repository', async () => {
    const { tags } = await rank('26.01', { repositories: { final: 'localhost/all', mealkit: 'localhost/all' } });
    expect(tags.slice(0, 2)).toEqual(['jax-26.01-mealkit', 'jax-26.01']);
  });

  const semver = { final: ['type=semver,pattern={{version}},prefix={{flavor}}-'] };
  const channels = { stable: { after: 'verified', tags: ['{{flavor}}-lts'] } };
  test.for<[string, object, boolean]>([
    ['2026-01-05', {}, true],
    ['2026-01-05.2', {}, true],
    ['Latest', {}, true],
    ['latest-verified', {}, true],
    ['jax', {}, true],
    ['stable', { channels }, true],
    ['lts', { channels }, true],
    ['26.1.1', { tags: semver }, true],
    ['26.1.1', { tags: { ...semver, release: '{{flavor}}-release-{{release}}' } }, false],
    ['26.01', { tags: { final: ['{{flavor}}-{{branch}}'] } }, true],
    ['26.01', { tags: { final: ['type=ref,event=branch'] } }, false],
    ['26.01.1', {}, false],
  ])('%s with %j collides: %s', async ([name, settings, collides]) => {
    expect((await rank(name, settings)).codes).toEqual(collides ? ['name-collides'] : []);
  });

  test.for([
    ['{{flavor}}-final', 'must hold {{release}}'],
    ['{{branch}}-{{release}}', 'cannot depend on the git checkout'],
    ['{{release}},fixed=false', 'never moves'],
    ['{{facts.python}}-{{release}}', 'has no {{facts.python}}'],
  ])('cannot come from the rule %s', async ([release, message]) => {
    await expect(load({ tags: { release } })).rejects.toThrow(message);
  });

  test.for(['', '-a', '../a', 'a b', 'a/b', '{{x}}', 'a'.repeat(65)])('cannot have the name "%s"', (name) => {
    expect(() => parseReleaseName(name)).toThrow('cannot be the name of a release');
  });
});
