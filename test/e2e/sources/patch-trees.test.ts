import { chmodSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Repo } from '../../support/git.js';
import { call } from '../../support/in-process.js';
import { Folder, type Files } from '../../support/project.js';

const QUOTED = 'diff --git a/other b/other\n--- a/other\n+++ b/other\n@@ -1 +1 @@\n-safe\n+changed\n';
const BLOCK = 'a\nb\nc\nvalue\nd\ne\nf\n';
const LONG = Array.from({ length: 20 }, (_, line) => `line ${line}\n`).join('');

/** Makes a branch, and goes back to main. */
function branch(repo: Repo, name: string, from: string, ...steps: (Files | (() => unknown))[]): void {
  repo.git('checkout', '-B', name, from);
  for (const step of steps) {
    if (typeof step === 'function') step();
    else repo.commit(step);
  }
  repo.git('checkout', 'main');
}

interface Arrangement {
  readonly arrange: (repo: Repo) => unknown;
  /** Default: the branch `one`. */
  readonly patches?: string[];
  /** The files that differ from main. Default: as after `git merge` of each branch. */
  readonly changes?: Files;
  /** Whether the last patch is the branch's commits, just as `git format-patch` writes them. */
  readonly isSeries: boolean;
}

const withMessage = (message: string): Arrangement => ({
  arrange: (repo) => branch(repo, 'one', 'main', () => repo.commit({ file: '2\n' }, message)),
  isSeries: false,
});

const ARRANGEMENTS: Record<string, Arrangement> = {
  'a message that quotes a diff': withMessage(`Mend it\n\nNot like this:\n\n${QUOTED}`),
  'a message that quotes a mail with a diff that does not fit': withMessage(
    `diff -u is no help\n\nFrom ${'0'.repeat(40)} Mon Sep 17 00:00:00 2001\nSubject: Old\n\n${QUOTED.replace('safe', 'gone')}`,
  ),
  'binary files, CRLF, modes, links, renames and odd names, behind a quoted diff': {
    arrange: (repo) =>
      branch(repo, 'one', 'main', () => {
        changeEveryKind(repo);
        repo.commit({}, `Everything\n\n${QUOTED}`);
      }),
    isSeries: false,
  },
  'binary files, CRLF, modes, links, renames, odd names and an empty commit': {
    arrange: (repo) => branch(repo, 'one', 'main', () => changeEveryKind(repo), {}, {}, { file: '3\n' }),
    isSeries: true,
  },
  'a hunk that also fits in another place': {
    arrange: (repo) => {
      repo.commit({ twice: `top\n${BLOCK}${LONG}${BLOCK}end\n` });
      branch(repo, 'one', 'main', { twice: `top\n${BLOCK}${LONG}${BLOCK.replace('value', 'new')}end\n` });
      repo.commit({ twice: `${'more\n'.repeat(27)}top\n${BLOCK}${LONG}${BLOCK}end\n` });
    },
    isSeries: false,
  },
  'a file that upstream has renamed': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { long: `${LONG}more\n` });
      repo.git('mv', 'long', 'moved');
      repo.commit({});
    },
    isSeries: true,
  },
  'a merge of main with a change of its own': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { file: '2\n' });
      repo.commit({ other: 'newer\n' });
      branch(repo, 'one', 'one', () => repo.git('merge', '--no-commit', 'main'), { extra: 'in the merge\n' });
    },
    isSeries: false,
  },
  'a branch that is stacked on the one before': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { file: '2\n' }, { file: '3\n' });
      branch(repo, 'two', 'one', { file: '4\n' });
    },
    patches: ['one', 'two'],
    isSeries: false,
  },
  'a stack in the wrong order': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { added: 'for now\n' });
      branch(repo, 'two', 'one', () => rmSync(repo.file('added')), { file: '2\n' });
    },
    patches: ['two', 'one'],
    isSeries: false,
  },
  'two branches that share a commit, which the first takes back': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { file: 'debug\n' }, { file: '1\n', added: 'one\n' });
      branch(repo, 'two', 'one~', { other: 'two\n' });
    },
    patches: ['one', 'two'],
    isSeries: false,
  },
  'a branch on another that upstream has squashed': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { file: '2\n' }, { file: '3\n' }, { file: '4\n' });
      repo.commit({ file: '3\n' }, 'Squashed');
    },
    changes: { file: '4\n' },
    isSeries: false,
  },
  'a branch whose first commit upstream has picked': {
    arrange: (repo) => {
      branch(repo, 'one', 'main', { file: '2\n' }, { file: '3\n' });
      repo.commit({ file: '2\n' }, 'Picked');
    },
    changes: { file: '3\n' },
    isSeries: true,
  },
  'a merged branch that would apply a second time': {
    arrange: (repo) => {
      repo.commit({ twice: `top\n${BLOCK}${LONG}${BLOCK}end\n` });
      branch(repo, 'one', 'main', { twice: `top\n${BLOCK.replace('value', 'new')}${LONG}${BLOCK}end\n` });
      repo.git('merge', '--no-ff', 'one');
    },
    isSeries: false,
  },
  'attributes for line ends and merges, and a submodule': {
    arrange: (repo) => {
      repo.commit({ '.gitattributes': '*.bat text eol=crlf\nnews merge=union\n', 'a.bat': '1\r\n', news: 'old\n' });
      branch(repo, 'one', 'main', { 'a.bat': '2\r\n', news: 'old\nours\n' }, () => {
        repo.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},module`);
        repo.git('commit', '-m', `Add a module\n\n${QUOTED}`);
      });
      repo.commit({ news: 'old\ntheirs\n' });
    },
    isSeries: false,
  },
};

function changeEveryKind(repo: Repo): void {
  repo.git('mv', 'long', 'renamed');
  chmodSync(repo.file('file'), 0o755);
  symlinkSync('file', repo.file('link'));
  repo.write({
    binary: Buffer.from([0, 255, 13, 10]),
    dos: 'a\r\nb\n\r\nc',
    'sp ace/"é"': '',
    latin: Buffer.from([0xe9]),
  });
}

test.each(Object.entries(ARRANGEMENTS))('frozen patches give the right tree for %s', async (_, arrangement) => {
  const { arrange, patches = ['one'], changes, isSeries } = arrangement;
  using upstream = new Repo({ file: '1\n', other: 'safe\n', long: LONG, dos: 'a\r\n' });
  arrange(upstream);
  const entry = {
    url: upstream.path,
    tracking_ref: 'main',
    patches: Object.fromEntries(patches.map((key) => [key, null])),
  };
  using project = new Folder({ 'imgbuild.yaml': '', 'manifest.yaml': { lib: entry } });
  await call(project, 'bump');

  using clone = new Repo();
  clone.git('pull', upstream.path, 'main');
  const files = patches.map((name) => project.file(`patches/lib/${name}.patch`));
  for (const file of files) if (readFileSync(file).length > 0) clone.git('am', '--3way', '--keep-cr', file);
  if (isSeries) {
    const format = ['--stdout', '--zero-commit', '--no-signature', '--binary', '--full-index'];
    const series = upstream.git('format-patch', ...format, `main..${patches.at(-1)}`);
    expect(readFileSync(files.at(-1)!, 'utf8').trim()).toBe(series);
  }
  if (changes) upstream.commit(changes);
  else for (const name of patches) upstream.git('merge', '--no-edit', name);
  expect(clone.git('ls-tree', '-r', 'HEAD')).toBe(upstream.git('ls-tree', '-r', 'HEAD'));
});

test('a branch that conflicts is refused, even if its hunk fits somewhere else', async () => {
  using upstream = new Repo({ twice: `top\n${BLOCK}${LONG}${BLOCK}end\n` });
  branch(upstream, 'one', 'main', { twice: `top\n${BLOCK.replace('value', 'ours')}${LONG}${BLOCK}end\n` });
  upstream.commit({ twice: `top\n${BLOCK.replace('value', 'theirs')}${LONG}${BLOCK}end\n` });
  using project = new Folder({
    'imgbuild.yaml': '',
    'manifest.yaml': { lib: { url: upstream.path, patches: { one: null } } },
  });
  await expect(call(project, 'bump')).rejects.toThrow(/the patch one does not apply.*CONFLICT/);
});

test('a patch that was saved as one commit is the same at the next bump', async () => {
  using upstream = new Repo({ file: '1\n', other: 'safe\n' });
  withMessage(`Mend it\n\n${QUOTED}`).arrange(upstream);
  using project = new Folder({
    'imgbuild.yaml': '',
    'manifest.yaml': { lib: { url: upstream.path, patches: { one: null } } },
  });
  await call(project, 'bump');
  upstream.commit({ unrelated: 'new\n' });
  expect((await call(project, 'bump')).sources[0].patches[0].changed).toBe(false);
});
