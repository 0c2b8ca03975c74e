import { chmodSync, rmSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  dropCommitted,
  findCheckout,
  listUncommitted,
  readWorkingVersions,
} from '../../../src/adapters/git/uncommitted.js';
import { runContext } from '../../../src/base/events.js';
import { Label } from '../../../src/catalog/labels.js';
import { uncommittedIn, uncommittedLabel } from '../../../src/catalog/uncommitted.js';
import { testEnv } from '../../support/cli.js';
import { GIT_ENV, Repo } from '../../support/git.js';
import { Folder } from '../../support/project.js';

const context = runContext({ env: testEnv(GIT_ENV) });

test('each kind of change is uncommitted until a commit holds it, and stays committed after later edits', async () => {
  using repo = new Repo({ edited: '1', gone: '1', mode: '1', same: '1', 'd/x': '1', '.gitignore': 'ignored' });
  repo.write({ edited: '2', 'new/* é\n': '', ignored: '', 'e/x': '1' });
  rmSync(repo.file('gone'));
  rmSync(repo.file('d'), { recursive: true });
  symlinkSync('e', repo.file('d'));
  chmodSync(repo.file('mode'), 0o755);
  const status = repo.git('status', '--porcelain');

  const versions = await readWorkingVersions(repo.path, await listUncommitted(repo.path, context), context);
  expect([...versions.keys()].sort()).toEqual(['d', 'd/x', 'e/x', 'edited', 'gone', 'mode', 'new/* é\n']);
  expect(repo.git('status', '--porcelain')).toBe(status);
  expect(await dropCommitted(repo.path, versions, context)).toEqual(versions);

  repo.commit({});
  repo.commit({ edited: '3' });
  expect([...(await dropCommitted(repo.file('new'), versions, context))]).toEqual([]);
});

test('nothing counts as committed where there is no commit', async () => {
  using folder = new Folder();
  using empty = new Repo();
  const versions = new Map([['a', 'deleted']]);
  for (const { path } of [folder, empty]) {
    expect(await findCheckout(path, context)).toBeUndefined();
    expect(await dropCommitted(path, versions, context)).toEqual(versions);
  }
});

test('the label holds at most 50 files, and one that is damaged holds none', () => {
  const versions = new Map(Array.from({ length: 60 }, (_, index) => [`file ${index + 10}`, 'deleted']));
  expect([...uncommittedIn(uncommittedLabel(versions))]).toEqual([...versions].slice(0, 50));
  for (const text of ['', '{', '{"files":[1]}']) expect(uncommittedIn({ [Label.uncommitted]: text }).size).toBe(0);
});
