import { expect, test } from 'vitest';
import { start } from '../support/cli.js';
import { Repo } from '../support/git.js';

const repositories = { staging: 'ghcr.io/acme/staging', mealkit: 'ghcr.io/acme/mealkit', final: 'ghcr.io/acme/jax' };

/** What actionlint has against the JAX family's workflows. */
async function complaints(settings: object, jax = ''): Promise<string[]> {
  using repo = new Repo();
  await repo.json('init --template jax');
  repo.write({
    'imgbuild.yaml': { repositories, ...settings },
    'flavors/jax.yaml': repo.read('flavors/jax.yaml') + jax,
    '.github/actionlint.yaml': { 'self-hosted-runner': { labels: ['own-*'] } },
  });
  await repo.json('ci github');
  const { code, stdout, stderr } = await start('actionlint', ['-oneline'], { cwd: repo.path }).finished;
  expect([code, stderr]).toEqual([stdout ? 1 : 0, '']);
  return stdout.split('\n').filter(Boolean);
}

test("the JAX family's workflows pass actionlint, plain and with every key", async () => {
  expect(await complaints({})).toEqual([]);
  const ci = {
    schedule: '0 3 * * 1-5',
    install: 'imgbuild@1',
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
  expect(await complaints({ ci, retention: { dated: '90d' } }, jax)).toEqual([]);
});

test('actionlint does not know the key that ci.queue writes, and has nothing else against it', async () => {
  expect(await complaints({ ci: { queue: true } })).toEqual(
    Array(3).fill(expect.stringContaining('unexpected key "queue"')),
  );
});
