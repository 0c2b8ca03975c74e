import { expect, test } from 'vitest';
import { run } from '../../support/cli.js';
import { buildOnDisk, ODD_FOLDER } from '../../support/on-disk-family.js';
import { Folder } from '../../support/project.js';

test('a project whose path holds "@", ":" and "," builds, and buildx gets no file in the temporary folder', async () => {
  const real = await run('sh', ['-c', 'command -v docker']);
  using folder = new Folder({
    'bin/docker': `#!/bin/sh\necho "$PWD $*" >>"\${0%/*}/calls"\nexec "${real}" "$@"\n`,
    'unseen/.keep': '',
  });
  await buildOnDisk(folder, { PATH: `${folder.file('bin')}:${process.env.PATH}`, TMPDIR: folder.file('unseen') });
  // Docker from a snap has a /tmp of its own.
  expect(folder.read('bin/calls')).toContain(`--metadata-file=${folder.file(ODD_FOLDER)}/.imgbuild/`);
  expect(folder.read('bin/calls')).not.toContain(folder.file('unseen'));
});
