import { expect, test } from 'vitest';
import { openBuildContext } from '../../../src/build/build-context.js';
import { resolveBuildSpec } from '../../../src/build/build-spec.js';
import { withRun } from '../../../src/run/run.js';
import { ROOT } from '../../support/cli.js';

const OTHER = `#${'a'.repeat(40)}`;
const CPU = { JAX_CPU_BASE: 'ubuntu:24.04' };

/** The stages that compile, and that would draw the warning about emulation, among those that the mealkit needs. */
function slowStages(flavor: string, env: Record<string, string>, sourceOverrides: string[]) {
  return withRun({ cwd: ROOT, env }, async (given) => {
    const run = await openBuildContext(given, {
      flavors: [flavor],
      arch: ['amd64'],
      stage: 'mealkit',
      sourceOverrides,
    });
    const job = run.jobs.at(-1)!;
    const needed = [...(await resolveBuildSpec(job, run)).dependencies().stages.keys()].map(({ name }) => name);
    return (job.flavor.slowUnderEmulation as { stages: string[] }).stages.filter((name) => needed.includes(name));
  });
}

test.each([
  ['jax', {}, [], []],
  ['jax-2025', {}, [], []],
  ['jax', { JAX_TRANSFORMER_ENGINE: '1' }, [], ['transformer-engine-compiled']],
  ['jax', {}, [`xla=${OTHER}`], ['jaxlib-builder']],
  ['jax', {}, [`flax=${OTHER}`], []],
  ['jax-2025', {}, [`jax=${OTHER}`, `transformer-engine=${OTHER}`], ['jaxlib-builder', 'transformer-engine-compiled']],
  ['jax', CPU, [`transformer-engine=${OTHER}`], []],
  ['jax', CPU, [`jax=${OTHER}`], ['jaxlib-builder']],
])('%s with %j and the overrides %j compiles %j', async (flavor, env, overrides, compiled) => {
  expect(await slowStages(flavor, env, overrides)).toEqual(compiled);
});
