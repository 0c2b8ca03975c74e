import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { writeBlob } from '../../../src/oci/content.js';
import { encodeManifest, MediaType } from '../../../src/oci/manifest.js';
import { run } from '../../support/cli.js';
import { Repo } from '../../support/git.js';
import { Folder } from '../../support/project.js';
import { useProjectFixtures } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();

test('diff of two of our own images shows base, sources, patches, env and layers, and downloads no layer', async () => {
  const fixture = await newFixture();
  const [old, fresh] = ['a'.repeat(40), 'b'.repeat(40)];
  const build = async (date: string, commit: string, text: string) => {
    const base = await fixture.push({ layers: [text], tag: 'cuda' });
    fixture.folder.write({
      'manifest.yaml': {
        lib: {
          url: 'https://forge.invalid/acme/lib.git',
          latest_verified_commit: commit,
          patches: { 'file://fix.patch': null },
        },
      },
      'fix.patch': text,
      'flavors/jax.yaml': { image: `${fixture.name('staging')}:cuda`, arch: 'amd64', sources: 'lib' },
      'dockerfiles/jax.Dockerfile': `ARG BASE_IMAGE\nFROM \${BASE_IMAGE}\nENV MODE=${text}\nCOPY jax.txt /\n`,
    });
    await fixture.folder.json(`flavor jax --date ${date}`, 0, { DOCKER_CONFIG: process.env.DOCKER_CONFIG });
    await fixture.publish();
    return base;
  };
  const bases = [await build('2026-01-01', old, 'slow'), await build('2026-01-02', fresh, 'fast')];

  fixture.proxy.clearLog();
  const { code, stdout, stderr } = await fixture.folder.imgbuild('diff jax-2026-01-01 jax');
  const [platform] = (await fixture.folder.json('diff jax-2026-01-01 jax --no-commits')).platforms;
  expect([code, stderr]).toEqual([0, expect.stringContaining('cannot list the commits of lib')]);
  // This base is kept in staging, whose name no label gives away.
  expect(stdout).toContain(`base: imgbuild.local/base@${bases[0]!.digest} → imgbuild.local/base@${bases[1]!.digest}`);
  expect(stdout).toContain(`https://forge.invalid/acme/lib/compare/${old}...${fresh}`);
  expect(stdout).toMatch(/patch lib\/fix.patch: \w+ → \w+\nenv MODE: slow → fast/);
  expect(platform.layers.added.map(({ digest }: any) => digest)).toContain(bases[1]!.layers[0]!.digest);
  const configs = await Promise.all(
    [platform.from, platform.to].map(async (digest) => (await fixture.manifest(digest)).config.digest),
  );
  expect(new Set(fixture.proxy.requests({ kind: 'blob' }).map(({ reference }) => reference))).toEqual(new Set(configs));
});

test("--repo-dirs reads the commits of other people's images from their layers", async () => {
  const fixture = await newFixture();
  using upstream = new Repo({ a: '1' });
  using root = new Folder();
  const inRoot = (program: string, ...args: string[]) => run(program, args, { cwd: root.path });
  const layerOf = async (compress: boolean, ...files: string[]) => {
    await inRoot('tar', '-czf', 'layer.tgz', ...files);
    const bytes = readFileSync(root.file('layer.tgz'));
    return writeBlob(
      fixture.staging,
      `application/vnd.oci.image.layer.v1.tar${compress ? '+gzip' : ''}`,
      compress ? bytes : gunzipSync(bytes),
    );
  };
  const config = await writeBlob(
    fixture.staging,
    MediaType.ociConfig,
    Buffer.from('{"os":"linux","architecture":"amd64"}'),
  );
  const push = (tag: string, layers: any[]) =>
    fixture.staging.putManifest(
      encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, config, layers }),
      {
        tag,
      },
    );

  const from = upstream.git('rev-parse', 'HEAD');
  for (const name of ['t5x', 'flax']) await inRoot('git', 'clone', upstream.path, `opt/${name}`);
  await inRoot('git', '-C', 'opt/t5x', 'pack-refs', '--all');
  const cloned = await layerOf(true, './opt');
  const to = upstream.commit({ a: '2' }, 'Second');
  await inRoot('git', '-C', 'opt/t5x', 'pull');
  root.write({ 'opt/.wh.flax': '' });
  await push('old', [cloned]);
  await push('new', [cloned, await layerOf(false, 'opt/t5x/.git/refs', 'opt/.wh.flax')]);

  const { platforms } = await fixture.folder.json([
    'diff',
    `${fixture.name('staging')}:old`,
    `${fixture.name('staging')}:new`,
    '--repo-dirs',
    '/opt/t5x /opt/flax/',
  ]);
  expect(platforms[0].sources).toEqual([
    { name: 'flax', from, url: upstream.path },
    { name: 't5x', from, to, url: upstream.path, commits: [expect.objectContaining({ id: to, subject: 'Second' })] },
  ]);
});
