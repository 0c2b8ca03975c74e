import { existsSync } from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { jobId } from '../../../src/ci/job-ids.js';
import { workflows } from '../../../src/index.js';
import { familyFiles, JAX_SHAPE, repositoriesAt, SMALL_SHAPE } from '../../support/family.js';
import { Repo } from '../../support/git.js';
import { Folder, type Files } from '../../support/project.js';

const NIGHTLY = '.github/workflows/imgbuild.yml';
const MANUAL = '.github/workflows/imgbuild-manual.yml';
const repositories = repositoriesAt('ghcr.io/acme');

const family = (shape: Record<string, object> = SMALL_SHAPE, settings = {}): Files =>
  familyFiles(shape, 'scratch', { repositories, ...settings });

async function generate(files: Files): Promise<{ nightly: any; manual: any }> {
  using repo = new Repo(files);
  await workflows({ cwd: repo.path });
  return { nightly: parse(repo.read(NIGHTLY)), manual: parse(repo.read(MANUAL)) };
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
      'PUBLISH,BUMP_MANIFEST,MERGE_BUMPED_MANIFEST,CUDA_IMAGE,SOURCE_OVERRIDES',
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
    for (const { strategy } of [jobs.test_jax_unit_amd64, manual.jobs.test_jax_unit_amd64]) {
      expect(strategy['fail-fast']).toBe(false);
      expect(strategy.matrix.include.map(({ runner }: any) => runner)).toEqual([
        ['gpu-a100'],
        ["gpu-${{ '${{' }} x }}"],
      ]);
    }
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
    expect(commands.length).toBeGreaterThan(100);
    expect(commands.filter((command) => command.includes('${{'))).toEqual([]);
  });

  test('each job has only the permissions that it needs, and those that were added', () => {
    expect([nightly.permissions, manual.permissions]).toEqual([{}, {}]);
    const writers = (scope: string) => idsWhere(nightly, ({ permissions }) => permissions[scope] === 'write');
    expect(['contents', 'pull-requests', 'issues'].map(writers)).toEqual([['land'], ['land'], ['report', 'alert']]);
    expect(writers('packages').filter((id) => !/^(build|test)_/.test(id))).toEqual(['publish']);
    expect(jobs.plan.permissions).toEqual({ contents: 'read', packages: 'read', 'id-token': 'write' });
    expect(idsWhere(nightly, ({ steps }) => steps[0].with['persist-credentials'])).toEqual(['land']);
  });

  test("a fork's job gets no secret and no login", () => {
    expect(jobs.build_jax_final_amd64.env).toEqual({ HF_TOKEN: '${{ secrets.HF_TOKEN }}' });
    expect(jobs.fork_amd64.permissions).toEqual({ contents: 'read' });
    expect(JSON.stringify(jobs.fork_amd64)).not.toMatch(/secrets\.|token|login/i);
  });

  test("the user's actions run before the install and after the report", () => {
    const lacksSetup = ({ steps }: any) => steps[2].uses !== './ci/setup';
    expect([idsWhere(nightly, lacksSetup), idsWhere(manual, lacksSetup)]).toEqual([['alert'], []]);
    expect(jobs.report.steps.at(-1)).toMatchObject({ uses: './ci/after', if: '${{ !cancelled() }}' });
  });

  test('the jobs that judge when.paths fetch the history', () => {
    expect(idsWhere(nightly, ({ steps }) => steps[0].with['fetch-depth'] === 0).join()).toBe(
      'plan,fork_amd64,fork_arm64',
    );
  });

  test('writers of real tags and prune share one group, and only pull requests are cancelled', () => {
    const isExclusive = ({ concurrency }: any) =>
      concurrency?.group.includes('imgbuild-release') && concurrency['cancel-in-progress'] === false;
    expect([idsWhere(nightly, isExclusive), idsWhere(manual, isExclusive)]).toEqual([
      ['publish'],
      ['promote', 'rollback'],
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
  expect(files.map(({ file }) => path.resolve(file))).toEqual([repo.file(NIGHTLY), repo.file(MANUAL)]);
  for (const file of [NIGHTLY, MANUAL])
    expect(parse(repo.read(file)).defaults.run['working-directory']).toBe('a b/images');
});

test('what GitHub could not run, or would replace a file of the user, is refused before any write', async () => {
  const wide = { run: ['true'], matrix: { A: [1, 2] }, shards: 129 };
  const many = Object.fromEntries(Array.from({ length: 120 }, (_, index) => [`leaf${index}`, { parent: 'jax' }]));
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
