import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { ROOT, run, start } from '../support/cli.js';
import { Repo } from '../support/git.js';

const repositories = { staging: 'ghcr.io/acme/staging', mealkit: 'ghcr.io/acme/mealkit', final: 'ghcr.io/acme/jax' };

/** GitHub's own parser. Its imports work only in a bundle. */
const PARSER = `
  import { readFileSync } from 'node:fs';
  import { convertWorkflowTemplate, NoOperationTraceWriter, parseWorkflow } from '@actions/workflow-parser';
  import { parseAction } from '@actions/workflow-parser/actions/action-parser';
  for (const name of process.argv.slice(2)) {
    const isAction = name.endsWith('action.yml');
    const file = { name, content: readFileSync(name, 'utf8') };
    const { context, value } = (isAction ? parseAction : parseWorkflow)(file, new NoOperationTraceWriter());
    void Promise.resolve(!isAction && value && convertWorkflowTemplate(context, value)).then(() => {
      for (const error of context.errors.getErrors()) console.log(error.message);
    });
  }`;
const FILES = ['workflows/imgbuild.yml', 'workflows/imgbuild-manual.yml', 'actions/imgbuild/action.yml'];

async function parserErrors(repo: Repo, files: string[]): Promise<string> {
  const outfile = repo.file('parser.cjs');
  buildSync({ stdin: { contents: PARSER, resolveDir: ROOT }, bundle: true, platform: 'node', outfile });
  return run(process.execPath, [outfile, ...files], { cwd: repo.path });
}

/** What actionlint has against the JAX family's workflows. GitHub's parser must accept them. */
async function complaints(settings: object, jax = ''): Promise<string[]> {
  using repo = new Repo();
  await repo.json('init --template jax');
  repo.write({
    'imgbuild.yaml': { repositories, ...settings },
    'flavors/jax.yaml': repo.read('flavors/jax.yaml') + jax,
    '.github/actionlint.yaml': { 'self-hosted-runner': { labels: ['own-*'] } },
  });
  await repo.json('ci github');
  expect(await parserErrors(repo, [...FILES.map((file) => `.github/${file}`), `${ROOT}action.yml`])).toBe('');
  const { code, stdout, stderr } = await start('actionlint', ['-oneline'], { cwd: repo.path }).finished;
  expect([code, stderr]).toEqual([stdout ? 1 : 0, '']);
  return stdout.split('\n').filter(Boolean);
}

test("the JAX family's workflows pass GitHub's parser and actionlint, plain and with every key", async () => {
  expect(await complaints({})).toEqual([]);
  const ci = {
    schedule: '0 3 * * 1-5',
    push: ['main', 'release/**'],
    tags: ['v*'],
    environment: 'production',
    actions: { checkout: 'a'.repeat(40) },
    install: './vendor/imgbuild.tgz',
    secrets: ['HF_TOKEN'],
    permissions: { 'id-token': 'write' },
    setup: 'acme/actions/setup@v1',
    afterReport: 'acme/actions/upload@v1',
    runners: { default: 'own-small', arm64: ['self-hosted', 'own-arm'], fork: { amd64: 'own-throwaway' } },
  };
  const jax = `
  unit: { run: [pytest], matrix: { GPU: [a100, h100] }, shards: 2, runner: "own-{{GPU}}", timeout: 2h }
  extra: { run: [pytest], required: false, when: { paths: [dockerfiles/] } }
runner: { amd64: own-big }
`;
  expect(await complaints({ ci, retention: { dated: '90d' }, channels: { stable: { soak: '2d' } } }, jax)).toEqual([]);
});

test('actionlint does not know the key that ci.queue writes, and has nothing else against it', async () => {
  expect(await complaints({ ci: { queue: true, schedule: false } })).toEqual(
    Array(4).fill(expect.stringContaining('unexpected key "queue"')),
  );
});

test('the workflows of 100 variants, with dots in their names, a sibling and other platforms, pass both', async () => {
  const matrix = { python: Array.from({ length: 25 }, (_, minor) => `3.${minor}`), os: ['a.1', 'a-1', 'b_1', 'c'] };
  using repo = new Repo({
    'imgbuild.yaml': { repositories, ci: { runners: { ppc64le: 'own-power' } } },
    'flavors/tools.yaml': { arch: ['amd64', 'ppc64le'] },
    'dockerfiles/tools.Dockerfile': 'FROM scratch\n',
    'flavors/python.yaml': {
      matrix,
      arch: ['amd64/v3', 'ppc64le'],
      contexts: { tools: 'flavor:tools' },
      tests: { smoke: { run: ['true'] } },
    },
    'dockerfiles/python.Dockerfile': 'FROM scratch\nCOPY --from=tools / /\n',
    '.github/actionlint.yaml': { 'self-hosted-runner': { labels: ['own-*'] } },
  });
  await repo.json('ci github');
  expect(repo.read(`.github/${FILES[0]}`).match(/^ {2}build_python/gm)).toHaveLength(200);
  expect(
    await parserErrors(
      repo,
      FILES.map((file) => `.github/${file}`),
    ),
  ).toBe('');
  expect(await run('actionlint', ['-oneline', '-shellcheck='], { cwd: repo.path })).toBe('');
});

test('the parser does report a mistake', async () => {
  using repo = new Repo({
    'bad.yml': { on: 'push', jobs: { a: { 'runs-on': 'x', needs: 'b', steps: [{ run: 'x' }] } } },
  });
  expect(await parserErrors(repo, ['bad.yml'])).toContain('bad.yml');
});
