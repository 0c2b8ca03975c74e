import { readFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { Stores } from '../../../src/oci/stores.js';
import { CLI, ROOT, run } from '../../support/cli.js';
import { pushImage } from '../../support/images.js';
import { Folder } from '../../support/project.js';

const { dependencies } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));

/** The packages that the CLI imports itself while it runs a command. */
async function importedPackages(...args: string[]): Promise<string[]> {
  const folder = new Folder({
    'imports.txt': '',
    'register.mjs': `import { appendFileSync } from 'node:fs';
      import { Module, register } from 'node:module';
      register('./hooks.mjs', import.meta.url);
      // The hooks do not see what CommonJS requires.
      const { require } = Module.prototype;
      Module.prototype.require = function (specifier) {
        appendFileSync('imports.txt', specifier + '\\n');
        return require.call(this, specifier);
      };`,
    'hooks.mjs': `import { appendFileSync } from 'node:fs';
      export function resolve(specifier, context, next) {
        appendFileSync('imports.txt', specifier + '\\n');
        return next(specifier, context);
      }`,
  });
  onTestFinished(() => folder.remove());
  await run(process.execPath, ['--import', './register.mjs', CLI, ...args], { cwd: folder.path });
  const imports = readFileSync(folder.file('imports.txt'), 'utf8').split('\n');
  return Object.keys(dependencies).filter((name) => imports.some((line) => `${line}/`.startsWith(`${name}/`)));
}

describe('the start of the CLI', () => {
  it('loads no package for --version', async () => {
    expect(await importedPackages('--version')).toEqual([]);
  });

  it('loads only what reads arguments for --help', async () => {
    expect(await importedPackages('--help')).toEqual(['commander', 'fastest-levenshtein']);
  });

  it('loads nothing that reads a project to publish images without one', async () => {
    const folder = new Folder();
    const stores = new Stores(runContext({}));
    onTestFinished(() => (stores.close(), folder.remove()));
    await pushImage(stores.open({ kind: 'layout', path: folder.file('source') }), { tag: 'v1' });
    const image = `oci:${folder.file('source')}:v1`;
    const packages = await importedPackages('publish', '--source', image, '--target', 'oci:copy', '--tags', 'v1');
    expect(packages).toContain('csv-parse');
    for (const name of ['yaml', 'zod']) expect(packages).not.toContain(name);
  });

  it('loads no client of another service to read a project', async () => {
    const packages = await importedPackages('-C', `${ROOT}examples/hello`, 'graph');
    expect(packages).toEqual(expect.arrayContaining(['yaml', 'zod']));
    for (const name of ['@aws-sdk/client-ecr', '@octokit/request', 'dockerode']) expect(packages).not.toContain(name);
  });
});
