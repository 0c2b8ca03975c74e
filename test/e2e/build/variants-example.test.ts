import { expect, onTestFinished, test } from 'vitest';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, withStatus } from '../../support/project.js';
import { startRegistry } from '../../support/registry.js';
import { configAt, digestAt, platformsAt, tagsAt } from '../../support/skopeo.js';

function finalImages(...flavors: string[]): string[] {
  return flavors.flatMap((flavor) => [`${flavor} final amd64`, `${flavor} final arm64`]);
}

test("the variants example gets its fact's tags, and a changed value rebuilds only its variant and its child", async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const repositories = repositoriesAt(registry.host);
  const tag = (name: string): string => `${repositories.final}:${name}`;
  using project = new Folder();
  const edit = (file: string, from: string, to: string): Folder =>
    project.write({ [file]: project.read(file).replace(from, to) });
  await call(project, 'init --template variants');
  edit('imgbuild.yaml', '\nbuild:', `\nrepositories: ${JSON.stringify(repositories)}\nbuild:`);
  project.env = { BASE_IMAGE: await pushBase(registry.host), BUILD_NETWORK: 'host' };

  const first = await call(project, 'flavor --all --date 2026-01-01');
  expect(withStatus(first, 'built')).toEqual(
    finalImages('banner-de', 'banner-en', 'greeter-de', 'greeter-en', 'tools'),
  );
  // The suite needs the parent's program, the sibling's program and the variant's greeting.
  await call(project, 'verify banner-de');
  await call(project, 'publish');
  const withoutVerdicts = (await tagsAt(repositories.final)).filter((name) => !name.startsWith('sha256-'));
  expect(withoutVerdicts).toEqual([
    'banner-1.4.2-de',
    'banner-1.4.2-en',
    'banner-de-2026-01-01',
    'banner-en-2026-01-01',
    'greeter-1.4-de',
    'greeter-1.4-en',
    'greeter-1.4.2-de',
    'greeter-1.4.2-en',
    'greeter-de-2026-01-01',
    'greeter-en-2026-01-01',
    'latest',
    'tools',
    'tools-2026-01-01',
  ]);
  expect(await platformsAt(tag('banner-1.4.2-de'))).toEqual(['amd64', 'arm64']);

  edit('flavors/greeter.yaml', 'Hallo', 'Moin');
  const second = await call(project, 'flavor --all --date 2026-01-02');
  expect(withStatus(second, 'built')).toEqual(finalImages('banner-de', 'greeter-de'));
  expect(withStatus(second, 'reused')).toEqual(finalImages('banner-en', 'greeter-en', 'tools'));
  await call(project, 'publish');
  // The version is the same, so its tag moves to the rebuilt image.
  expect((await configAt(tag('banner-1.4.2-de'), 'arm64')).config.Env).toContain('GREETING=Moin');
  expect(await digestAt(tag('latest'))).toBe(await digestAt(tag('greeter-en-2026-01-01')));

  edit('dockerfiles/tools/frame', 's/./-/g', 's/./=/g');
  const plan = await call(project, 'plan --all');
  expect(withStatus(plan, 'build')).toEqual(finalImages('banner-de', 'banner-en', 'tools'));
});
