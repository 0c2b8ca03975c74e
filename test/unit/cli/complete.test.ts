import { Command } from 'commander';
import { afterAll, expect, test } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands/index.js';
import { complete } from '../../../src/cli/complete.js';
import { CLI, run } from '../../support/cli.js';
import { Folder } from '../../support/project.js';

const project = new Folder({
  'imgbuild.yaml': {},
  'flavors/py.yaml': { image: 'scratch', matrix: { v: ['3.13', '3.14'] }, tests: { unit: { run: ['true'] } } },
  'dockerfiles/py.Dockerfile': 'FROM scratch\n',
  'broken/imgbuild.yaml': 'x: [',
  'bin/imgbuild': `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`,
});
afterAll(() => project.remove());

const program = new Command().option('-C <dir>').option('--json').configureHelp({ showGlobalOptions: true });
for (const register of COMMANDS) register(program, async () => undefined);

test.each([
  ['sh', ['shell']],
  ['artifact ', ['pull']],
  ['shell --fa', ['--failed']],
  ['shell --j', ['--json']],
  ['plan --fail', []],
  ['shell ', ['py-3.13', 'py-3.14']],
  ['shell py-3.13 ', []],
  ['shell py-3.13 -- --', []],
  ['build py-3.13 ', ['py', 'py-3.14']],
  ['flavor py-3.13,py-3.14', ['py-3.13,py-3.14']],
  ['verify --arch amd64 arm64 py-3.13', ['py-3.13']],
  ['verify py-3.13 --suite ', ['unit']],
  ['plan --arch=nat', ['--arch=native']],
  ['plan --arch = nat', ['native']],
  ['plan --out ', []],
  ['completion ', ['bash', 'zsh']],
])('"%s" completes to %j', async (line, expected) => {
  expect(await complete(program, ['-C', project.path, ...line.split(' ')])).toEqual(expected);
});

test.each(['broken', 'missing'])('a %s project has no flavors to offer', async (folder) => {
  expect(await complete(program, ['-C', project.file(folder), 'shell', ''])).toEqual([]);
});

test("bash's script asks imgbuild", async () => {
  const script = `PATH=$PWD/bin:$PATH; source <(imgbuild completion bash)
    COMP_WORDS=(imgbuild logs '' --json); COMP_CWORD=2; _imgbuild; echo "\${COMPREPLY[@]}"`;
  expect(await run('bash', ['-c', script], { cwd: project.path })).toBe('py-3.13 py-3.14');
});
