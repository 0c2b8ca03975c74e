import { expect, test } from 'vitest';
import { CLI, ROOT, start } from '../../support/cli.js';
import { Folder } from '../../support/project.js';

async function inShell(script: string): Promise<[code: number | null, stderr: string]> {
  using folder = new Folder();
  const env = { NODE: process.execPath, CLI, PROJECT: `${ROOT}examples/hello` };
  const { code, stderr } = await start('bash', ['-o', 'pipefail', '-c', script], { cwd: folder.path, env }).finished;
  return [code, stderr];
}

test.each(['--version', '-C "$PROJECT" graph', '-C "$PROJECT" graph --json'])(
  '%s fails on a full disk',
  async (args) => {
    expect(await inShell(`"$NODE" "$CLI" ${args} >/dev/full`)).toEqual([
      1,
      expect.stringContaining('cannot write the result to stdout: ENOSPC'),
    ]);
  },
);

test('a file that takes only part of the output is a failure', async () => {
  expect(await inShell('ulimit -f 1; "$NODE" "$CLI" --help >out')).toEqual([
    1,
    expect.stringContaining('cannot write the result to stdout'),
  ]);
});

test('a reader that leaves early is no failure', async () => {
  expect(await inShell('"$NODE" "$CLI" --help | true')).toEqual([0, '']);
});
