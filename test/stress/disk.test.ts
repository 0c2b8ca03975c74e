import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { hostArch } from '../../src/base/names/platform.js';
import { run } from '../support/cli.js';
import { blocksOf } from '../support/docs.js';
import { startEngine, type Engine } from '../support/engine.js';
import { pushBase, repositoriesAt } from '../support/family.js';
import { Folder } from '../support/project.js';
import { startRegistry, type Registry } from '../support/registry.js';

/** It does not compress, so each copy of it takes this much. */
const LAYER_MEGABYTES = 40;
const START = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n';

let registry: Registry;
let base: string;
beforeAll(async () => {
  registry = await startRegistry();
  base = await pushBase(registry.host);
});
afterAll(() => registry.stop());

async function emptyEngine(options: Parameters<typeof startEngine>[0]): Promise<Engine> {
  const engine = await startEngine(options);
  onTestFinished(() => engine.stop());
  return engine;
}

/** A parent with one large layer, and its child. Without a name for its repositories, it uses the on-disk store. */
function newProject(name?: string): Folder {
  const arch = [hostArch()];
  return withNewLayer(
    new Folder({
      'imgbuild.yaml': {
        build: { network: 'host', compressionLevel: 1 },
        repositories: name && repositoriesAt(`${registry.host}/${name}`),
      },
      'flavors/parent.yaml': { image: base, arch },
      'flavors/child.yaml': { parent: 'parent', arch, tests: { unit: { run: ['ls', '/large'], network: 'none' } } },
      'dockerfiles/child.Dockerfile': `${START}RUN touch /child\n`,
    }),
  );
}

function withNewLayer(project: Folder): Folder {
  const step = `RUN head -c ${LAYER_MEGABYTES * 1e6} /dev/urandom >/large # ${crypto.randomUUID()}`;
  return project.write({ 'dockerfiles/parent.Dockerfile': `${START}${step}\n` });
}

/** The bytes that a folder takes, in copies of the large layer. */
async function copiesIn(folder: string): Promise<number> {
  // The engine's files belong to root.
  const [program = '', ...args] = [...(process.getuid?.() === 0 ? [] : ['sudo']), 'du', '-skx', folder];
  return Math.round((Number.parseInt(await run(program, args)) * 1024) / (LAYER_MEGABYTES * 1e6));
}

async function copiesInEngine({ env }: Engine): Promise<number> {
  return copiesIn(await run('docker', ['info', '--format={{.DockerRootDir}}'], { env }));
}

test("a parent's layer is held as often as the manual says, and its commands free every copy", async () => {
  const engine = await emptyEngine({});
  using project = newProject();
  await project.json('flavor child', 0, engine.env);
  expect(await copiesInEngine(engine)).toBe(2);
  for (const command of ['verify child', 'load child', 'publish']) await project.json(command, 0, engine.env);
  expect([await copiesInEngine(engine), await copiesIn(project.path)]).toEqual([3, 1]);

  using pushed = newProject('freed');
  await pushed.json('flavor child', 0, engine.env);
  const commands = blocksOf('docs/building.md', 'sh').find((block) => block.includes('docker buildx prune'))!;
  const [removeImages, emptyCache] = commands.split('\n');
  await run('sh', ['-ec', `${removeImages}\n${emptyCache} --force`], { env: engine.env });
  expect(await copiesInEngine(engine)).toBe(0);
});

test("pushes from the classic store leave nothing outside the builder's cache", async () => {
  const engine = await emptyEngine({ classic: true });
  using project = newProject('classic');
  await project.json('flavor parent', 0, engine.env);
  await project.json('flavor child', 0, engine.env);
  expect(await copiesInEngine(engine)).toBe(1);
  await withNewLayer(project).json('flavor child', 0, engine.env);
  await run('docker', ['buildx', 'prune', '--all', '--force'], { env: engine.env });
  expect(await copiesInEngine(engine)).toBe(0);
});

test('a load with no room to unpack what was just built warns first, and does not go on to send the layer', async () => {
  const engine = await emptyEngine({ diskMegabytes: 2.6 * LAYER_MEGABYTES });
  using project = newProject();
  await project.json('flavor child', 0, engine.env);
  // An attempt to send it would now fail in other words.
  rmSync(await run('find', [project.path, '-type', 'f', '-size', '+20M']));
  const { code, stderr } = await project.imgbuild('load child', engine.env);
  expect([code, stderr.match(/the load needs at least/g)?.length], stderr).toEqual([1, 1]);
  expect(stderr).toMatch(/needs at least \S+ MB in \S+, which has \S+ MB free[^]*A disk is full/);
  expect(await copiesInEngine(engine)).toBe(2);
});

test("verify makes room by removing the flavor's last image, and a load that does not fit leaves nothing", async () => {
  const engine = await emptyEngine({ diskMegabytes: 3.5 * LAYER_MEGABYTES });
  using project = newProject('small');
  for (let night = 0; night < 2; night++) {
    await withNewLayer(project).json('flavor child');
    await project.json('verify child', 0, engine.env);
    expect(await copiesInEngine(engine)).toBe(2);
  }

  await withNewLayer(project).json('flavor child');
  const { code, stderr } = await project.imgbuild('load child', engine.env);
  expect(code, stderr).toBe(1);
  expect(stderr).toMatch(/the load needs at least[^]*A disk is full/);
  expect(await copiesInEngine(engine)).toBe(2);
});
