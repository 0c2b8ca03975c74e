import { beforeAll, expect, test } from 'vitest';
import { parseReference } from '../../../src/base/names/reference.js';
import { openBuildContext } from '../../../src/build/build-context.js';
import { prepareBuild } from '../../../src/build/build.js';
import { makePlan } from '../../../src/build/plan.js';
import { build } from '../../../src/index.js';
import { withRun } from '../../../src/run/run.js';
import { run, testEnv } from '../../support/cli.js';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, type Files } from '../../support/project.js';
import { useRegistry } from '../reuse/fixtures.js';
import { buildPlainly, expectSameImage, readContent } from '../reuse/plain-buildx.js';

const OCI = 'org.opencontainers.image.';
const START = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}';
const DOCKERFILE = 'dockerfiles/app.Dockerfile';
const SETTINGS = { arch: 'amd64', build: { network: 'host' } };
const servers = useRegistry();
let base: string;
beforeAll(async () => void (base = await pushBase(servers.registry.host)));

const newProject = (dockerfile: string, keys: object = {}, files: Files = {}) =>
  new Folder({
    'imgbuild.yaml': SETTINGS,
    'flavors/app.yaml': { image: base, ...keys },
    [DOCKERFILE]: dockerfile,
    ...files,
  });

async function expectPlainResult(project: Folder, args: Record<string, string> = {}) {
  const ours = await readContent((await call(project, 'flavor app')).images.at(-1).ref);
  const plain = { dockerfile: DOCKERFILE, context: 'dockerfiles', args: { BASE_IMAGE: base, ...args } };
  expectSameImage(ours, await buildPlainly(project, plain));
  return ours;
}

test("a mealkit's args reach the final stage with the values that plain buildx gives them", async () => {
  const args = { GIVEN: 'two words' };
  using project = newProject(
    `ARG GLOBAL=global
${START} AS early
ARG EARLY="a 'b' \\$c" UNSET
FROM early AS mealkit
ARG GLOBAL GIVEN=default TARGETARCH
ARG OLD_PATH=$PATH KEPT=arg
ENV PATH=/first:$PATH KEPT=$KEPT-env LATE=env
ARG NEW_PATH=$PATH \\
    LATE=arg
RUN printf 'env | sort | grep -v -e ^HOSTNAME -e ^OTEL -e ^TRACE' >/script
FROM mealkit AS final
ARG GLOBAL
RUN sh /script >/seen
LABEL early=$EARLY
`,
    { args },
  );
  const { files } = await expectPlainResult(project, args);
  for (const line of ['GIVEN=two words', "EARLY=a 'b' $c", 'OLD_PATH=/usr/local/sbin', 'NEW_PATH=/first:/usr'])
    expect(files.seen).toContain(line);
});

test('a step on top of the mealkit fails at its own line', async () => {
  using project = newProject(`${START} AS mealkit\nARG A=1\nRUN true\n\nFROM mealkit\nRUN exit $A\n`);
  const { images } = await build({ cwd: project.path, all: true, env: testEnv() });
  expect(project.read(images[1]!.log!.replace(project.path, ''))).toMatch(/app\.Dockerfile:7\n[^]*exit code: 1/);
});

test('a stage called sources is built', async () => {
  using project = newProject(
    `${START} AS sources\nRUN echo own >/pins.json\n${START.split('\n')[1]}\nCOPY --from=sources /pins.json /\n`,
  );
  expect((await expectPlainResult(project)).files['pins.json']).toContain('own');
});

test('a pinned image does not replace the stage that has its name', async () => {
  using project = newProject(
    'FROM node AS node\nRUN echo stage >/made\nFROM scratch\nCOPY --from=node /made /\nCOPY --from=node:latest /etc/group /\n',
    { image: 'scratch' },
  );
  const options = { cwd: project.path, all: true, env: testEnv() };
  const { images } = await withRun(options, async (opened) => {
    const context = await openBuildContext(opened, options);
    // Only an image of Docker Hub can have a stage's name, and the test's registry stands in for that.
    const resolve = context.images.resolve.bind(context.images);
    context.images.resolve = (_, ...rest) => resolve(parseReference(base), ...rest);
    return (await prepareBuild(context, await makePlan(context), {}))();
  });
  expect(images[0]).toMatchObject({ status: 'built' });
  expect((await readContent(images[0]!.ref!)).files).toEqual({
    made: expect.stringContaining('stage'),
    group: expect.stringContaining('root'),
  });
});

test('a stage that runs on an image of another architecture is refused, and one that only holds files is not', async () => {
  const tool = `${servers.registry.host}/tool:arm`;
  const tls = ['--src-tls-verify=false', '--dest-tls-verify=false'];
  await run('skopeo', ['copy', '--override-arch=arm64', ...tls, `docker://${base}`, `docker://${tool}`]);
  const plan = async (first: string) => {
    using project = newProject(`${first}\nFROM scratch\nCOPY --from=tool /etc/group /\n`, { image: 'scratch' });
    return (await project.imgbuild('plan app --json')).json.images[0];
  };
  expect(await plan(`FROM ${tool} AS low\nFROM low AS tool\nRUN true`)).toMatchObject({
    status: 'failed',
    reason: expect.stringMatching(/app.Dockerfile:1: .*tool:arm has no image for amd64/),
  });
  expect((await plan(`FROM --platform=linux/arm64 ${tool} AS tool\nRUN true`)).status).toBe('build');
  expect((await plan(`FROM ${tool} AS tool`)).status).toBe('build');
});

test('base labels name what each image stands on, and never staging', async () => {
  const { host } = servers.registry;
  const other = await pushBase(host, 'other:1');
  using project = newProject(
    `ARG ROOT=${other}\nFROM $ROOT AS mealkit\nCOPY app.Dockerfile /\nFROM mealkit\nENV DONE=1`,
    {},
    {
      'imgbuild.yaml': { ...SETTINGS, repositories: repositoriesAt(host) },
      'flavors/base.yaml': { image: base },
      'dockerfiles/base.Dockerfile': `${START}\nCOPY base.Dockerfile /\nLABEL ${OCI}licenses=MIT`,
      'flavors/app.yaml': { parent: 'base' },
      'flavors/slim.yaml': { parent: 'base' },
      'dockerfiles/slim.Dockerfile': `${START} AS builder\nFROM ${other}\nCOPY --from=builder /base.Dockerfile /`,
    },
  );
  expect((await project.json('flavor --all', 2)).error.message).toMatch(/parent base.*Add "baseArg: ROOT"/);

  project.write({ 'flavors/app.yaml': { parent: 'base', baseArg: 'ROOT' } });
  await call(project, 'flavor --all');
  await call(project, 'publish');
  const inspect = async (ref: string) =>
    JSON.parse(await run('skopeo', ['inspect', '--tls-verify=false', `docker://${ref}`]));
  const [app, slim] = [await inspect(`${host}/final:app`), await inspect(`${host}/final:slim`)];
  expect(JSON.stringify([app.Labels, slim.Labels])).not.toContain('staging');
  expect([app.Labels[`${OCI}base.name`], slim.Labels[`${OCI}base.name`]]).toEqual([`${host}/final`, other]);
  expect([app.Labels[`${OCI}licenses`], slim.Labels[`${OCI}licenses`]]).toEqual(['MIT', '']);
  const below = await inspect(`${host}/final@${app.Labels[`${OCI}base.digest`]}`);
  expect([below.Labels['dev.imgbuild.flavor'], app.Layers.slice(0, -1)]).toEqual(['base', below.Layers]);
  const roots = [app, slim].map(({ Labels }) => Labels['dev.imgbuild.base'].replace(/@.*/, ''));
  expect([roots, slim.Labels['dev.imgbuild.root-image']]).toEqual([[base, other], app.Labels['dev.imgbuild.base']]);
});

test('an image that the Dockerfile names itself stays valid, and no override passes for it', async () => {
  using project = newProject(`FROM ${base}\n`);
  expect((await call(project, 'plan app')).ok).toBe(true);
  for (const flag of ['--cuda-image', '--base-image'])
    expect((await project.json(`plan app ${flag} ${base}-next`, 2)).error.message).toContain(`the image of ${flag}`);
});

test('an override is refused if the Dockerfile pins its tag to a digest', async () => {
  using project = newProject(`FROM ${base}@sha256:${'0'.repeat(64)}\n`);
  expect((await project.json(`plan app --base-image ${base}`, 2)).error.message).toContain('the image of --base-image');
});

test('the refusal of an unread image offers to keep the one that the Dockerfile names', async () => {
  using project = newProject(`FROM ${base}-other\n`);
  expect((await project.json('plan app', 2)).error.message).toContain(`write "image: ${base}-other"`);
});
