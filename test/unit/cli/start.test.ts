import { readdirSync, readFileSync } from 'node:fs';
import { Script } from 'node:vm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT, run } from '../../support/cli.js';
import { Folder } from '../../support/project.js';

const built = (name: string) => readFileSync(`${ROOT}dist/${name}`);
const bytecode = readdirSync(`${ROOT}dist`).find((name) => name.endsWith('.bytecode'))!;

describe("the CLI's bytecode", () => {
  it('is accepted by the Node that built it', () => {
    expect(new Script(built('program.js').toString(), { cachedData: built(bytecode) }).cachedDataRejected).toBe(false);
  });

  it.each([
    ['missing', {}],
    ['cut short', { [bytecode]: built(bytecode).subarray(0, 100_000) }],
  ])('is done without when it is %s', async (_, files) => {
    const folder = new Folder({ 'cli.cjs': built('cli.cjs'), 'program.js': built('program.js'), ...files });
    onTestFinished(() => folder.remove());
    const output = await run(process.execPath, ['cli.cjs', 'tags', '--tags', 'nightly', '--json'], {
      cwd: folder.path,
    });
    expect(JSON.parse(output)['tag-names']).toEqual(['nightly']);
  });
});
