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
  const reference = await prepare();
  const writes = await reference.fixture.writesOf(() => reference.release());
  const expected = await reference.namedTags();
  expect(expected).toHaveLength(4);
  const recorded = writes.findIndex((write) => write.includes('/manifests/release-26.01-')) + 1;
  expect(recorded).toBeGreaterThan(0);

  for (let last = 1; last <= writes.length; last++) {
    const site = await prepare();
    const { folder, proxy } = site.fixture;
    const { child, finished } = startImgbuild(['release', '26.01'], { cwd: folder.path, env: folder.env });
    let seen = 0;
    proxy.configure({ after: ({ isWrite }) => void (isWrite && ++seen === last && child.kill('SIGKILL')) });
    const point = `after write ${last}: ${writes[last - 1]}`;
    expect((await finished).code, point).toBeNull();
    expect(expected, point).toEqual(expect.arrayContaining(await site.namedTags()));
    const isOpen = last >= recorded && last < writes.length;
    if (isOpen) await site.night(DAY2);
    rmSync(folder.file('.imgbuild'), { recursive: true });
    expect(await site.release(), point).toMatchObject({
      outcome: 'done',
      resumed: isOpen,
      release: { complete: true },
    });
    expect(await site.namedTags(), point).toEqual(expected);
  }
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
