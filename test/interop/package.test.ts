import { cpSync, existsSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { NPM_ROUTE, ROOT, run } from '../support/cli.js';
import { blocksOf } from '../support/docs.js';
import { baseImage } from '../support/family.js';
import { Folder } from '../support/project.js';
import { copyWhole } from '../support/skopeo.js';

const npm = (args: string[], cwd: string) =>
  run('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd, env: NPM_ROUTE });

// Packing builds anew, so it happens in a copy and not under the other tests' feet.
const checkout = new Folder();
beforeAll(async () => {
  const files = await run('git', ['ls-files', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of files.split('\n')) if (existsSync(ROOT + file)) cpSync(ROOT + file, checkout.file(file));
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: checkout.path });
  await git('init');
  await git('add', '.');
  await git('commit', '-m', 'Package');
});
afterAll(() => checkout.remove());

async function packed(): Promise<string> {
  await npm(['ci', '--ignore-scripts'], checkout.path);
  return checkout.file((await npm(['pack'], checkout.path)).split('\n').at(-1)!);
}

test.each([
  ['npm pack', packed],
  ['a git URL', async () => `git+file://${checkout.path}`],
])("an install from %s runs init, flavor and publish, and the manual's examples", async (_, source) => {
  using home = new Folder({ 'package.json': '{ "type": "module" }' });
  await npm(['install', await source()], home.path);
  const options = { cwd: home.path, env: { BASE_IMAGE: baseImage(), BUILD_NETWORK: 'host' } };
  const imgbuild = (...args: string[]) => run(home.file('node_modules/.bin/imgbuild'), args, options);

  await imgbuild('init', 'images');
  expect(await imgbuild('-C', 'images', 'flavor', 'greeter')).toContain('6 built');
  expect(await imgbuild('-C', 'images', 'publish')).toContain('3 published');
  await copyWhole(`oci:${home.file('images/.imgbuild/store/final')}:latest`);

  expect(await imgbuild('graph')).toContain('upstream-pax');

  const path = `${home.file('node_modules/.bin')}:${process.env.PATH}`;
  const guide = blocksOf('docs/getting-started.md', 'sh').join('').replace('docker run', 'docker run --network=none');
  expect(await run('bash', ['-ec', guide], { ...options, env: { ...options.env, PATH: path } })).toMatch(
    /Hej x86_64[^]*went well/,
  );

  home.write({
    'example.js': blocksOf('docs/commands.md', 'js')[0]!,
    // If a step takes or returns `any` somewhere, the compiler prints its name.
    'types.ts': `import type * as imgbuild from 'imgbuild';
      type Api = typeof imgbuild;
      type HoldsAny<T, Depth extends 0[] = []> = 0 extends 1 & T ? true
        : Depth['length'] extends 6 ? never
        : T extends string | AbortSignal | ((...args: never[]) => unknown) ? never
        : T extends readonly (infer Item)[] ? HoldsAny<Item, Depth>
        : T extends object ? { [Key in keyof T]-?: HoldsAny<T[Key], [...Depth, 0]> }[keyof T]
        : never;
      type Untyped<Steps> = {
        [Name in keyof Steps]: Steps[Name] extends (options: infer Options) => Promise<infer Result>
          ? true extends HoldsAny<Options> | HoldsAny<Result> ? Name : never
          : never;
      }[keyof Steps];
      export const untyped: never = undefined as unknown as Untyped<Api>;
      export const control: Untyped<{ loose(options: object): Promise<{ images: { pins?: any }[] }> }> = 'loose';

      export const code: imgbuild.ImgbuildError['code'] = 'unknown-flavor' satisfies imgbuild.ErrorCode;
      // @ts-expect-error
      export const mistyped: imgbuild.ImgbuildError['code'] = 'unknown-flavour';
      export type Named = [imgbuild.LoadOptions, imgbuild.PullResult, imgbuild.TagsOptions, imgbuild.GraphResult];`,
    'use.ts': `import { plan, type FamilyResult, type PlanStatus } from 'imgbuild';
      const result: FamilyResult<PlanStatus> = await plan({ cwd: 'images', flavors: ['greeter'] });
      console.log(result.images.map(({ status }) => status).join());`,
  });
  expect(await run(process.execPath, ['example.js'], options)).toMatch(/^6 \{\s+outcome: 'done'/m);
  const types = ['--types', 'node', '--typeRoots', `${ROOT}node_modules/@types`];
  await run(
    `${ROOT}node_modules/.bin/tsc`,
    ['--strict', '--module', 'nodenext', ...types, 'types.ts', 'use.ts'],
    options,
  );
  expect(await run(process.execPath, ['use.js'], options)).toBe(Array(6).fill('reuse').join());

  const failing = `import { plan } from 'imgbuild';
    await plan({ cwd: 'images', flavors: ['absent'] }).catch((error) => console.log(error.stack));`;
  const stack = await run(process.execPath, ['--enable-source-maps', '--input-type=module', '-e', failing], options);
  expect(stack).toMatch(/imgbuild\/src\/[\w/-]+\.ts:\d+/);
});
