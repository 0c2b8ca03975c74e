import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { jobId } from '../../../src/ci/job-ids.js';
import { workflows } from '../../../src/index.js';
import { familyFiles, JAX_SHAPE, repositoriesAt, SMALL_SHAPE } from '../../support/family.js';
import { Repo } from '../../support/git.js';
import { Folder, type Files } from '../../support/project.js';

const NIGHTLY = '.github/workflows/imgbuild.yml';
const MANUAL = '.github/workflows/imgbuild-manual.yml';
const ACTION = '.github/actions/imgbuild/action.yml';
const PACKAGE = '.github/actions/imgbuild/imgbuild.tgz';
const repositories = repositoriesAt('ghcr.io/acme');

const family = (shape: Record<string, object> = SMALL_SHAPE, settings = {}): Files =>
  familyFiles(shape, 'scratch', { repositories, ...settings });

async function generate(files: Files) {
  using repo = new Repo(files);
  const warnings: string[] = [];
  await workflows({ cwd: repo.path, onEvent: (event) => event.type === 'warning' && warnings.push(event.message) });
  const texts = [NIGHTLY, MANUAL, ACTION].map((file) => repo.read(file));
  const [nightly, manual, action] = texts.map((text) => parse(text));
  const lines = texts.map((text) => text.split('\n').length);
  return { nightly, manual, action, warnings, lines, hasCopy: existsSync(repo.file(PACKAGE)) };
}

const idsWhere = ({ jobs }: any, holds: (job: any) => unknown) => Object.keys(jobs).filter((id) => holds(jobs[id]));

describe('with every key', () => {
  let nightly: any, manual: any, jobs: any;
  beforeAll(async () => {
    const tests = {
      unit: { run: ['pytest', '${{ github.token }}'], matrix: { GPU: ['a100', '${{ x }}'] }, runner: 'gpu-{{GPU}}' },
      optional: {
        run: ['true'],
        shards: 2,
        required: false,
        timeout: '1h',
        retries: 1,
      },
      docs: { run: ['true'], when: { paths: ['docs/'] } },
    };
    const ci = {
      setup: './ci/setup',
      afterReport: './ci/after',
      secrets: ['HF_TOKEN'],
      schedule: '0 3 * * *',
      permissions: { 'id-token': 'write', contents: 'read' },
      runners: { default: 'small', arm64: ['self-hosted', 'arm'], fork: { amd64: 'throwaway' } },
    };
    const shape = { ...JAX_SHAPE, jax: { ...JAX_SHAPE.jax, runner: { amd64: 'big' }, tests } };
    ({ nightly, manual } = await generate(family(shape, { ci, retention: { dated: '90d' } })));
    ({ jobs } = nightly);
  });

  test('it starts on a schedule, on pull requests that are more than Markdown, and by hand', () => {
    expect(nightly.on).toMatchObject({
      schedule: [{ cron: '0 3 * * *' }],
      pull_request: { 'paths-ignore': ['**.md'] },
    });
    expect(nightly.on.pull_request.types).toContain('ready_for_review');
    expect(Object.keys(nightly.on.workflow_dispatch.inputs).join()).toBe(
      'PUBLISH,BUMP_MANIFEST,MERGE_BUMPED_MANIFEST,SOURCE_OVERRIDES',
    );
  });

  test('each image has a job, which waits only for what it is built on', () => {
    expect(Object.keys(jobs).filter((id) => id.startsWith('build_'))).toHaveLength(38);
    expect(jobs.build_t5x_mealkit_arm64.needs).toEqual([
      ...['plan', 'build_base_final_arm64', 'build_jax_mealkit_arm64', 'build_upstream-t5x_mealkit_arm64'],
    ]);
    expect(jobs.test_jax_unit_amd64.needs.at(-1)).toBe('build_jax_final_amd64');
    expect(jobs.report.needs).toEqual(Object.keys(jobs).filter((id) => !/^(report|alert|fork_)/.test(id)));
  });

  test('runners go by cell, suite, flavor and architecture', () => {
    const expected = {
      plan: 'small',
      publish: 'small',
      build_jax_final_amd64: 'big',
      build_base_final_amd64: 'ubuntu-24.04',
      build_jax_final_arm64: ['self-hosted', 'arm'],
      test_jax_docs_amd64: 'ubuntu-24.04',
      fork_amd64: 'throwaway',
    };
    expect(Object.fromEntries(Object.keys(expected).map((id) => [id, jobs[id]['runs-on']]))).toEqual(expected);
    const { strategy } = jobs.test_jax_unit_amd64;
    expect(strategy['fail-fast']).toBe(false);
    expect(strategy.matrix.include.map(({ runner }: any) => runner)).toEqual([['gpu-a100'], ["gpu-${{ '${{' }} x }}"]]);
  });

  test('each shard has a job, and an optional suite fails nothing', () => {
    expect(jobs.test_jax_optional_amd64).toMatchObject({
      'continue-on-error': true,
      'timeout-minutes': 180,
      strategy: {
        matrix: {
          include: [{ shard: 1 }, { shard: 2 }],
        },
      },
    });
    expect(jobs.test_jax_unit_amd64['continue-on-error']).toBeUndefined();
  });

  test('no expression stands in a command', () => {
    const steps = [nightly, manual].flatMap((each) => Object.values<any>(each.jobs)).flatMap((job) => job.steps);
    const commands = steps.flatMap(({ run }) => run ?? []);
    expect(commands.length).toBeGreaterThan(50);
    expect(commands.filter((command) => command.includes('${{'))).toEqual([]);
  });

  test('each job has only the permissions that it needs, and those that were added', () => {
    expect([nightly.permissions, manual.permissions]).toEqual([{}, {}]);
    const writers = (scope: string) => idsWhere(nightly, ({ permissions }) => permissions?.[scope] === 'write');
    expect(['contents', 'pull-requests', 'issues'].map(writers)).toEqual([['land'], ['land'], ['report', 'alert']]);
    expect(writers('packages').filter((id) => !/^(build|test)_/.test(id))).toEqual(['publish']);
    expect(jobs.plan.permissions).toEqual({ contents: 'read', packages: 'read', 'id-token': 'write' });
    expect(idsWhere(nightly, ({ steps }) => steps[0].with?.['persist-credentials'])).toEqual(['land']);
  });

  test("a fork's job gets no secret and no login", () => {
    expect(jobs.build_jax_final_amd64.env).toEqual({ HF_TOKEN: '${{ secrets.HF_TOKEN }}' });
    expect(jobs.fork_amd64.permissions).toEqual({ contents: 'read' });
    expect(JSON.stringify(jobs.fork_amd64)).not.toMatch(/secrets\.|token/i);
    expect(jobs.fork_amd64.steps[3].with.ghcr).toBe(false);
  });

  test("the user's actions run before the install and after the report", () => {
    const lacksSetup = ({ steps }: any) => steps[2]?.uses !== './ci/setup';
    expect([idsWhere(nightly, lacksSetup), idsWhere(manual, lacksSetup)]).toEqual([
      ['plan_lost', 'alert'],
      ['resolve_lost'],
    ]);
    expect([1, 3].map((index) => jobs.plan.steps[index].with.part)).toEqual(['before-setup', 'after-setup']);
    expect(jobs.report.steps.at(-1)).toMatchObject({ uses: './ci/after', if: '${{ !cancelled() }}' });
  });

  test('the jobs that judge when.paths fetch the history', () => {
    expect(idsWhere(nightly, ({ steps }) => steps[0].with?.['fetch-depth'] === 0).join()).toBe(
      'plan,fork_amd64,fork_arm64',
    );
  });

  test('writers of real tags and prune share one group, and only pull requests are cancelled', () => {
    const isExclusive = ({ concurrency }: any) =>
      concurrency?.group.includes('imgbuild-release') && concurrency['cancel-in-progress'] === false;
    expect([idsWhere(nightly, isExclusive), idsWhere(manual, isExclusive)]).toEqual([
      ['publish'],
      ['promote', 'rollback', 'release'],
    ]);
    expect(idsWhere(nightly, ({ steps }) => JSON.stringify(steps).includes('imgbuild prune'))).toEqual(['publish']);
    expect(nightly.concurrency).toEqual({
      group: 'imgbuild-${{ github.event.pull_request.number || github.run_id }}',
      'cancel-in-progress': "${{ github.event_name == 'pull_request' }}",
    });
  });
});

test('without GHCR there is no login, and without retention no prune', async () => {
  const elsewhere = { repositories: repositoriesAt('registry.example/acme') };
  expect(JSON.stringify(await generate(family(SMALL_SHAPE, elsewhere)))).not.toMatch(/packages|docker login|prune/);
  const { nightly } = await generate(family(SMALL_SHAPE, { ...elsewhere, build: { cache: 'ghcr.io/acme/cache' } }));
  expect(nightly.jobs.build_jax_final_amd64.permissions.packages).toBe('write');
});

test('eleven flavors take under 950 lines, and the manual workflow is as long as for three', async () => {
  const settings = { ci: { setup: './ci/setup' } };
  const [large, small] = await Promise.all([
    generate(family(JAX_SHAPE, settings)),
    generate(family(SMALL_SHAPE, settings)),
  ]);
  expect(large.lines.reduce((sum, lines) => sum + lines)).toBeLessThan(950);
  expect(large.lines[1]).toBe(small.lines[1]);
});

test('pushes and tags can take the place of the schedule, and real runs of one branch take turns', async () => {
  const ci = { schedule: false, push: 'main', tags: ['v*'], environment: "it's real", actions: { checkout: 'abc123' } };
  const { nightly, manual } = await generate(family(SMALL_SHAPE, { ci }));
  expect(Object.keys(nightly.on)).toEqual(['push', 'pull_request', 'workflow_dispatch']);
  expect(nightly.on.push).toMatchObject({ branches: ['main'], tags: ['v*'] });
  expect(nightly.jobs.alert).toBeUndefined();
  expect(nightly.concurrency.group).toContain('&& github.ref ||');
  expect(nightly.jobs.publish.environment).toBe("${{ inputs.PUBLISH && 'it''s real' || '' }}");
  const approved = idsWhere(nightly, ({ environment }) => environment === nightly.jobs.publish.environment);
  expect(approved).toEqual(['publish', 'land']);
  expect(idsWhere(manual, ({ environment }) => environment === ci.environment)).toEqual([
    'promote',
    'rollback',
    'release',
  ]);
  expect(new Set(JSON.stringify([nightly, manual]).match(/checkout@\w+/g))).toEqual(new Set(['checkout@abc123']));
});

test('CUDA_IMAGE is offered to a family that starts from a CUDA image', async () => {
  const { nightly } = await generate(familyFiles(SMALL_SHAPE, '${BASE:-nvidia/cuda:13}', { repositories }));
  expect(nightly.on.workflow_dispatch.inputs.CUDA_IMAGE.default).toBe('latest');
  expect(nightly.jobs.plan.steps[2].run).toContain('--cuda-image=$CUDA_IMAGE');
});

test('a flavor that compiles gets a time-out, and a warning where its runner is hosted', async () => {
  const compiles = (runner: unknown) =>
    family({ ...SMALL_SHAPE, jax: { parent: 'base', slowUnderEmulation: true, runner } });
  const { nightly, warnings } = await generate(compiles({ amd64: 'big' }));
  expect(warnings).toEqual([expect.stringMatching(/^jax may compile.*14 GB/)]);
  const minutes = (job: any) => [job['timeout-minutes'], job.steps[2]['timeout-minutes']];
  expect(minutes(nightly.jobs.build_jax_final_arm64)).toEqual([360, 345]);
  expect(minutes(nightly.jobs.build_jax_final_amd64)).toEqual([1440, undefined]);
  expect((await generate(compiles('big'))).warnings).toEqual([]);
});

test.each(['imgbuild', 'imgbuild@latest'])(
  "ci.install: %s is someone else's package, and is refused",
  async (install) => {
    await expect(generate(family(SMALL_SHAPE, { ci: { install } }))).rejects.toThrow('not this project');
  },
);

test('the jobs install a copy of imgbuild, unless the project says where to get it', async () => {
  const lock = (name: string) => ({
    'package-lock.json': JSON.stringify({ packages: { [`node_modules/${name}`]: {} } }),
  });
  const cases: [Files, string, boolean][] = [
    [{ ...family(), ...lock('other') }, 'imgbuild.tgz', true],
    [{ ...family(), ...lock('imgbuild') }, 'npm ci', false],
    [
      family(SMALL_SHAPE, { ci: { install: 'git+https://example.com/x#abc' } }),
      'npm install --global "$PACKAGE"',
      false,
    ],
  ];
  for (const [files, command, copies] of cases) {
    const { action, hasCopy } = await generate(files);
    expect([action.runs.steps[2].run, hasCopy]).toEqual([expect.stringContaining(command), copies]);
  }
});

test('the copy is current however it was compressed, and not when it is damaged', async () => {
  using repo = new Repo(family());
  await workflows({ cwd: repo.path });
  repo.write({ [PACKAGE]: gzipSync(gunzipSync(readFileSync(repo.file(PACKAGE))), { level: 1 }) });
  expect((await workflows({ cwd: repo.path, check: true })).ok).toBe(true);
  repo.write({ [PACKAGE]: 'damaged' });
  expect((await workflows({ cwd: repo.path, check: true })).ok).toBe(false);
});

test("the manual workflow's matrices hold each cell's runner, and flags that split at spaces", async () => {
  const unit = { run: ['true'], matrix: { GPU: ['a b'] }, runner: 'gpu-{{GPU}}', required: false };
  using folder = new Folder(family({ base: { arch: ['amd64'], runner: 'big', tests: { unit } } }));
  expect(await folder.json('ci jobs base')).toMatchObject({
    builds: [{ arch: 'amd64', runner: ['big'] }],
    tests: [{ runner: ['gpu-a b'], optional: true, flags: '--suite=unit --cell=GPU=a\\x20b --shard=1' }],
  });
});

test('--check fails until the files are written, and again once the graph changes', async () => {
  using repo = new Repo(family());
  expect(await repo.imgbuild('ci github --check')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('outdated'),
  });
  expect(existsSync(repo.file('.github'))).toBe(false);
  await workflows({ cwd: repo.path });
  repo.write({ [NIGHTLY]: repo.read(NIGHTLY).replaceAll('\n', '\r\n') });
  expect((await repo.imgbuild('ci github --check')).code).toBe(0);
  repo.write(family({ ...SMALL_SHAPE, gemma: { parent: 'jax' } }));
  expect(await workflows({ cwd: repo.path, check: true })).toMatchObject({ ok: false });
});

test("a project in a subfolder gets its workflows at the repository's top", async () => {
  using repo = new Repo(
    Object.fromEntries(Object.entries(family()).map(([name, text]) => [`a b/images/${name}`, text])),
  );
  const { files } = await workflows({ cwd: repo.file('a b/images/flavors') });
  expect(files.slice(0, 3).map(({ file }) => path.resolve(file))).toEqual(
    [NIGHTLY, MANUAL, ACTION].map((file) => repo.file(file)),
  );
  for (const file of [NIGHTLY, MANUAL])
    expect(parse(repo.read(file)).defaults.run['working-directory']).toBe('a b/images');
});

test('what GitHub could not run, or would replace a file of the user, is refused before any write', async () => {
  const wide = { run: ['true'], matrix: { A: [1, 2] }, shards: 129 };
  const many = Object.fromEntries(Array.from({ length: 160 }, (_, index) => [`leaf${index}`, { parent: 'jax' }]));
  const cases: [string, Files][] = [
    ['too-many-cells', family({ base: { tests: { wide } } })],
    ['workflow-too-large', family({ ...SMALL_SHAPE, ...many })],
    ['already-exists', { ...family(), [MANUAL]: 'name: mine\n' }],
    ['bundled-family', {}],
  ];
  for (const [code, files] of cases) {
    using folder = new Folder(files);
    await expect(workflows({ cwd: folder.path })).rejects.toMatchObject({ code });
    expect(existsSync(folder.file(NIGHTLY))).toBe(false);
  }
});

test('job ids are valid and distinct, whatever the names', () => {
  const names = [
    ['a.b', 'c'],
    ['a-b', 'c'],
    ['a_b', 'c'],
    ['a', 'b_c'],
    ['x'.repeat(120), '1'],
    ['x'.repeat(120), '2'],
  ];
  const ids = names.map((parts) => jobId('test', ...parts));
  expect(new Set(ids).size).toBe(names.length);
  for (const id of ids) expect(id).toMatch(/^[a-z][\w-]{0,98}$/);
});

test('a job waits for the siblings that it reads, and a variant for its plain parent', async () => {
  const app = { parent: 'base', arch: ['amd64/v3'], contexts: { kit: 'flavor:tools' } };
  const { nightly } = await generate({
    ...family({ base: {}, tools: { parent: 'base' }, app }),
    'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM $BASE_IMAGE AS mealkit\nFROM mealkit\nCOPY --from=kit / /\n',
  });
  const [mealkit, final] = ['mealkit', 'final'].map((stage) => jobId('build', 'app', stage, 'amd64/v3'));
  const below = ['plan', 'build_base_final_amd64'];
  expect(nightly.jobs[mealkit!]).toMatchObject({ needs: below, 'runs-on': 'ubuntu-24.04' });
  expect(nightly.jobs[final!].needs).toEqual([
    ...below,
    mealkit,
    'build_tools_mealkit_amd64',
    'build_tools_final_amd64',
  ]);
});

test('any architecture can have a runner, and one that GitHub lacks must', async () => {
  const shape = { base: { arch: ['ppc64le', 'arm/v7', 'amd64/v4'] } };
  const runners = { ppc64le: 'power', 'arm/v6': 'pi', amd64: 'big' };
  const { nightly } = await generate(family(shape, { ci: { runners } }));
  const labels = shape.base.arch.map((arch) => nightly.jobs[jobId('build', 'base', 'final', arch)]['runs-on']);
  expect(labels).toEqual(['power', 'pi', 'big']);
  await expect(generate(family(shape))).rejects.toThrow('base has no runner for ppc64le');
});

test('with channels, the suites of a release that has soaked are repeated before the job that promotes', async () => {
  const { jobs } = (await generate(family(SMALL_SHAPE, { channels: { stable: { soak: '2d' } } }))).nightly;
  expect(jobs.plan.outputs.retests).toBe('${{ steps.plan.outputs.retests }}');
  expect(jobs.retest.strategy.matrix.include).toBe('${{ fromJSON(needs.plan.outputs.retests) }}');
  expect(idsWhere({ jobs }, ({ needs }) => needs?.includes('retest'))).toEqual(['publish', 'land', 'report']);
});

describe('signing', () => {
  const mentions = (text: string) => (job: any) => JSON.stringify(job).includes(text);

  test('only the jobs that write releases get the programs, and the key only in a real run', async () => {
    const { nightly, manual } = await generate(family(SMALL_SHAPE, { sign: { key: 'env://KEY' }, sbom: true }));
    for (const text of ['cosign-installer', 'download-syft', 'secrets.KEY', 'secrets.COSIGN_PASSWORD']) {
      expect(idsWhere(nightly, mentions(text))).toEqual(['publish']);
      expect(idsWhere(manual, mentions(text))).toEqual(expect.arrayContaining(['promote', 'rollback']));
    }
    const { env } = nightly.jobs.publish.steps.find((step: any) => step.name === 'Publish and promote');
    expect(env.KEY).toMatch(/^\$\{\{ \(.+\) && secrets\.KEY \|\| '' \}\}$/);
    expect(nightly.jobs.publish.env).toBeUndefined();
  });

  test('keyless signing gets a token, and an installer can be turned off', async () => {
    const settings = { sign: { keyless: true }, ci: { actions: { 'cosign-installer': false } } };
    const { nightly } = await generate(family(SMALL_SHAPE, settings));
    expect(idsWhere(nightly, (job) => job.permissions?.['id-token'] === 'write')).toEqual(['publish']);
    expect(JSON.stringify(nightly)).not.toMatch(/cosign|syft/i);
  });
});
