import { expect, test } from 'vitest';
import { resolveSlurm } from '../../../src/config/project/slurm-keys.js';
import { withRun } from '../../../src/run/run.js';
import { ROOT } from '../../support/cli.js';

const CLUSTER = { JAX_SLURM_DIR: '/shared/ci' };

/** The definition of each suite of `jax` that is on. */
function definitions(env: Record<string, string>): Promise<Record<string, string>> {
  return withRun({ cwd: ROOT, env }, async ({ project, suiteDefinitions }) => {
    const { tests } = project.flavors.get('jax')!;
    return Object.fromEntries(
      await Promise.all(tests.map(async (each) => [each.name, await suiteDefinitions.hash(each)])),
    );
  });
}

test('the multi-node suite is off until a cluster is named, and its variables are then not read', async () => {
  const off = await definitions({ JAX_SLURM_GPUS: 'many' });
  expect(Object.keys(off)).toEqual(['smoke']);
  expect(await definitions(CLUSTER)).toEqual({ ...off, multinode: expect.any(String) });
  await expect(definitions({ ...CLUSTER, JAX_SLURM_GPUS: 'many' })).rejects.toThrow('"many" as slurm.gpusPerNode');
});

test('the number of GPUs is a part of its definition, and the way to the cluster is not', async () => {
  const usual = await definitions(CLUSTER);
  expect(await definitions({ JAX_SLURM_DIR: '/other', JAX_SLURM_SSH: 'login' })).toEqual(usual);
  expect(await definitions({ ...CLUSTER, JAX_SLURM_GPUS: '8' })).not.toEqual(usual);
});

test('its settings come from the variables', async () => {
  const env = { ...CLUSTER, JAX_SLURM_GPUS: '8', JAX_SLURM_PARTITION: 'batch' };
  const suite = await withRun({ cwd: ROOT, env }, async ({ project }) => project.flavors.get('jax')!.tests.at(-1)!);
  expect(resolveSlurm(suite, {}, env)).toMatchObject({
    nodes: 2,
    gpusPerNode: 8,
    partition: 'batch',
    runtime: 'pyxis',
    dir: '/shared/ci',
    ssh: undefined,
  });
});
