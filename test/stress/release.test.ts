import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as imgbuild from '../../src/index.js';
import { NamedFixture } from '../support/named-fixture.js';
import { startImgbuild } from '../support/cli.js';
import { useProjectFixtures } from '../support/project-fixture.js';
import { DAY1, DAY2, DAY3 } from '../support/release-fixture.js';

const newFixture = useProjectFixtures();

async function prepare(): Promise<NamedFixture> {
  const site = new NamedFixture(await newFixture());
  await site.night(DAY1);
  return site;
}

test('a release that is killed after any write ends with the images that it first chose', async () => {
  const site = await prepare();
  const { folder, proxy } = site.fixture;
  const writes = await site.fixture.writesOf(() => site.release());
  const undisturbed = await site.namedTags();
  expect(undisturbed).toHaveLength(4);
  const finish = async (name: string, resumed: boolean): Promise<void> => {
    rmSync(folder.file('.imgbuild'), { recursive: true });
    expect(await site.release({ name }), name).toMatchObject({ outcome: 'done', resumed, release: { complete: true } });
  };

  // Each kill has a name of its own, so one site serves for all.
  const names = writes.map((_, index) => `killed.${index + 1}`);
  const recorded = writes.findIndex((write) => write.includes('/manifests/release-26.01-'));
  expect(recorded).toBeGreaterThan(0);
  const open: string[] = [];
  for (const [last, name] of names.entries()) {
    const { child, finished } = startImgbuild(['release', name], { cwd: folder.path, env: folder.env });
    let seen = 0;
    proxy.configure({ after: ({ isWrite }) => void (isWrite && seen++ === last && child.kill('SIGKILL')) });
    expect((await finished).code, `after ${writes[last]}`).toBeNull();
    if (last >= recorded && last < writes.length - 1) open.push(name);
    else await finish(name, false);
  }
  const expectedOf = (name: string): string[] => undisturbed.map((line) => line.replace('-26.01 ', `-${name} `));
  expect(names.flatMap(expectedOf)).toEqual(expect.arrayContaining(await site.namedTags('killed.')));

  await site.night(DAY2);
  for (const name of open) await finish(name, true);
  expect(await site.namedTags('killed.')).toEqual(names.flatMap(expectedOf).sort());
});

test('a release that was rolled back gets no name, and a channel gives its own', async () => {
  const site = await prepare();
  site.configure({ channels: { stable: { after: 'verified', tags: ['{{flavor}}-stable'] } } });
  await imgbuild.promote({ ...site.common, flavor: 'jax', to: 'stable' });
  await site.night(DAY2);
  await site.night(DAY3);
  await imgbuild.rollback({ ...site.common, flavor: 'jax' });
  expect(await site.refusals({ from: DAY3 })).toEqual(['jax rolled-back']);
  expect(await site.refusals({ name: 'stable' })).toEqual(['name-collides']);
  expect(await site.refusals({ from: 'stable' })).toEqual(['base not-released']);
  const { release } = await site.release({ from: 'stable', flavors: ['j*'] });
  expect(release?.flavors).toMatchObject([{ flavor: 'jax', sourceTag: `jax-${DAY1}`, tags: ['jax-26.01'] }]);
});

test('a mirror that takes no writes stops the release before any tag, and the name stays free', async () => {
  const site = await prepare();
  const { fixture } = site;
  const final = [fixture.name('final'), fixture.name('mirror'), fixture.name('closed')];
  site.configure({ repositories: { staging: fixture.name('staging'), final } });
  fixture.proxy.configure({
    before: ({ isWrite, url }) => (isWrite && url.pathname.includes('/closed/') ? { status: 403 } : undefined),
  });
  expect((await site.release()).outcome).toBe('failed');
  expect(await site.namedTags()).toEqual([]);
  await expect(site.release({ show: true })).rejects.toThrow('there is no release named');
});
