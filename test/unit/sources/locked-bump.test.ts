import { expect, test } from 'vitest';
import { readSourceManifest } from '../../../src/config/sources/manifest.js';
import { newRun, parseLock } from '../../../src/run/lock.js';
import { writeUpdates } from '../../../src/sources/bump.js';
import { Folder } from '../../support/project.js';

const commit = 'a'.repeat(40);

test.each(['/x', '../x', 'a\n/../../x', 'a\\..\\..\\x', '.git/config'])('a lock cannot put a patch at %j', (path) => {
  const update = { name: 'lib', commit, patches: [{ key: 'pull/1/head', path, content: '' }] };
  const lock = {
    version: 1,
    run: newRun(),
    date: '2026-01-02',
    mock: false,
    pins: {},
    images: {},
    baseImages: {},
    wanted: [],
    bump: [{ result: { name: 'lib', status: 'moved' }, update }],
  };
  expect(() => parseLock(lock, 'lock.json')).toThrow('not a path for a patch');
});

test("an earlier run's pins do not undo an edit to a hand-written patch", async () => {
  using folder = new Folder({
    'manifest.yaml': 'lib:\n  url: ../lib\n  patches:\n    file://own.patch:\n',
    'own.patch': 'mended',
  });
  const patches = [{ key: 'file://own.patch', path: 'own.patch', content: Buffer.from('as it was') }];
  const manifest = await readSourceManifest(folder.file('manifest.yaml'), 'manifest.yaml');
  await writeUpdates(manifest, [{ name: 'lib', commit, patches }]);
  expect([folder.read('own.patch'), folder.read('manifest.yaml')]).toEqual(['mended', expect.stringContaining(commit)]);
});
