import { expect, test } from 'vitest';
import { exportRelease, importRelease } from '../../src/index.js';
import { startImgbuild, testEnv } from '../support/cli.js';
import { pushImage, pushIndex } from '../support/images.js';
import { recordRelease } from '../support/named-record.js';
import { ARCHS, attach, sign, useProjectFixtures, type ProjectFixture } from '../support/project-fixture.js';
import { Folder } from '../support/project.js';
import { copyWhole, digestAt } from '../support/skopeo.js';

const newFixture = useProjectFixtures();

/** Two signed images that share a layer, in an archive. */
async function exportTo(fixture: ProjectFixture, out: string) {
  const store = fixture.open('final');
  const push = async (flavor: string, archs: readonly string[]) => {
    const images = await Promise.all(archs.map((arch) => pushImage(store, { arch, layers: ['shared', flavor] })));
    const { root, digest } = await pushIndex(store, images, { tag: `${flavor}-26.01` });
    await (flavor === 'jax' ? attach(store, images[0]!.manifest) : sign(store, root));
    return { repository: fixture.name('final'), digest, tags: [`${flavor}-26.01`] };
  };
  await recordRelease(fixture.staging, '26.01', { base: await push('base', ['amd64']), jax: await push('jax', ARCHS) });
  return exportRelease({ cwd: fixture.folder.path, env: testEnv(fixture.folder.env), name: '26.01', out });
}

test('an import that is killed after any write and run again ends as one that was not killed', async () => {
  const fixture = await newFixture();
  using closed = new Folder();
  const { file } = await exportTo(fixture, closed.file('release.tar'));
  const options = { cwd: closed.path, env: testEnv(fixture.folder.env) };
  const importInto = (name: string) => importRelease({ ...options, file, target: fixture.name(name) });
  const uploads = () =>
    fixture.proxy.requests({ isWrite: true }).flatMap(({ url }) => url.searchParams.get('digest') ?? []);

  const writes = await fixture.writesOf(() => importInto('undisturbed'));
  expect(uploads()).toEqual([...new Set(uploads())]);
  const expected = await fixture.wholeTags('undisturbed');
  expect(expected).toEqual(await fixture.tags('final'));
  expect(await fixture.writesOf(() => importInto('undisturbed'))).toEqual([]);

  // The request that opens an upload changes nothing.
  const changes = writes.filter((write) => write.startsWith('PUT'));
  expect(changes.length).toBeGreaterThan(15);
  for (let last = 1; last <= changes.length; last++) {
    const name = `killed-${last}`;
    const { child, finished } = startImgbuild(['import', file, '--target', fixture.name(name)], options);
    const arrived: string[] = [];
    fixture.proxy.configure({
      after: ({ method, url }) => {
        if (method !== 'PUT' || !url.pathname.includes(`/${name}/`) || arrived.length >= last) return;
        if (arrived.push(url.searchParams.get('digest') ?? '') === last) child.kill('SIGKILL');
      },
    });
    expect((await finished).code, `after write ${last}`).toBeNull();
    const left = await fixture.wholeTags(name);
    if (Object.keys(left).some((tag) => tag.endsWith('-26.01'))) {
      const attached = Object.entries(expected).filter(([tag]) => tag.startsWith('sha256-'));
      expect(left, `a release tag came before a signature`).toMatchObject(Object.fromEntries(attached));
    }
    fixture.proxy.clearLog();
    expect((await importInto(name)).outcome).toBe('done');
    expect(
      uploads().filter((digest) => arrived.includes(digest)),
      'sent twice',
    ).toEqual([]);
    expect(await fixture.wholeTags(name), `after write ${last}`).toEqual(expected);
  }
});

test('skopeo reads every image of the archive', async () => {
  using closed = new Folder();
  const { file, images } = await exportTo(await newFixture(), closed.file('release.tar'));
  expect(images).toHaveLength(2);
  for (const { tags, digest } of images) {
    expect(await digestAt(`oci-archive:${file}:${tags[0]}`)).toBe(digest);
    await copyWhole(`oci-archive:${file}:${tags[0]}`);
  }
});
