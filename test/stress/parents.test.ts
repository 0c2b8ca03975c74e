import { rmSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { familyFiles, pushBase, repositoriesAt } from '../support/family.js';
import { call } from '../support/in-process.js';
import { Folder } from '../support/project.js';
import { startRegistry, type Registry } from '../support/registry.js';

const tests = { unit: { host: ['sh', '-c', '! test -e "broken-$IMGBUILD_FLAVOR"'] } };
/** If the builder took this context for an image, its lookup would stay on this machine. */
const TOOLS = '127.0.0.1:9/tools';
const SHAPE = { base: {}, tools: {}, jax: { parent: 'base' }, app: { parent: 'jax' } };

describe('a flavor whose parent or sibling has not passed', { sequential: true }, () => {
  const project = new Folder();
  let registry: Registry;
  const configure = (afterParent: boolean) =>
    project.write({
      'imgbuild.yaml': {
        arch: ['amd64'],
        build: { network: 'host' },
        repositories: repositoriesAt(registry.host),
        promote: { afterParent },
        defaults: { tests },
      },
    });
  const edit = (flavor: string, text: string) => project.write({ [`dockerfiles/${flavor}.txt`]: text });
  const whyHeld = async (flags = '') =>
    (await project.json(`promote app ${flags}`.trim(), 3)).refusals.map(
      ({ code, message }: any) => `${code}: ${message}`,
    );

  beforeAll(async () => {
    registry = await startRegistry();
    project.write(familyFiles(SHAPE, await pushBase(registry.host))).write({
      'flavors/jax.yaml': { parent: 'base', contexts: { [TOOLS]: 'flavor:tools' } },
      'dockerfiles/jax.Dockerfile': `ARG BASE_IMAGE\nFROM \${BASE_IMAGE} AS mealkit\nCOPY --from=${TOOLS} /kits /tools\nCOPY jax.txt /kits/\n\nFROM mealkit AS final\nENV READY=1\n`,
    });
  });
  beforeEach(() => void configure(true));
  afterAll(async () => {
    await registry.stop();
    project.remove();
  });

  test('run holds the descendants of what failed, and promotes the rest', async () => {
    project.write({ 'broken-jax': '', 'broken-tools': '' });
    const { promote, troubles } = await project.json('run --publish --date 2026-01-01', 1);
    expect(troubles.toSorted()).toEqual(['jax', 'tools'].map((name) => `${name} unit amd64 failed: exit code 1`));
    expect(
      Object.fromEntries(promote.map(({ flavor, status, reason }: any) => [flavor, reason ?? status])),
    ).toMatchObject({
      base: 'promoted',
      app: 'its parent jax failed unit on amd64; its sibling tools failed unit on amd64',
    });
  });

  test("a later parent's pass says nothing about the one that the release stands on, in any checkout", async () => {
    for (const name of ['broken-jax', 'broken-tools']) rmSync(project.file(name));
    await call(project, 'verify tools');
    edit('jax', 'mended');
    await call(project, 'run jax --publish --date 2026-01-02');
    rmSync(project.file('.imgbuild'), { recursive: true });
    expect(await whyHeld()).toEqual(['parent-failed: its parent jax failed unit on amd64']);
  });

  test('without afterParent, it is a warning', async () => {
    configure(false);
    const { code, stderr } = await project.imgbuild('promote app --dry-run');
    expect([code, stderr]).toEqual([0, expect.stringContaining('app: its parent jax failed unit on amd64')]);
  });

  test('the command in the hint lifts the hold', async () => {
    const [{ hint }] = (await project.json('promote app', 3)).refusals;
    await call(project, hint.replace('Run: imgbuild ', ''));
    expect(await call(project, 'promote app')).toMatchObject({ moved: true });
  });

  test('no verdict is not a pass, and the parent need not be published', async () => {
    edit('base', 'new');
    await call(project, 'flavor app --date 2026-01-03');
    await call(project, 'verify app');
    await call(project, 'publish app');
    expect(await whyHeld()).toEqual([
      'parent-untested: its parent jax has no final image on amd64 that is known to match this release',
      'parent-untested: its ancestor base has no verdict for unit on amd64',
    ]);
    await call(project, 'flavor jax --date 2026-01-03');
    await call(project, 'verify base jax');
    expect(await call(project, 'promote app')).toMatchObject({ moved: true });
  });
});
