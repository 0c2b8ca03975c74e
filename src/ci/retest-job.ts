import type { JobBuilder } from './job-builder.js';
import { expression, type Yaml } from './syntax.js';

/** Repeats suites on the releases that have soaked, each cell on its own runner. The plan lists them. */
export function retestJob(builder: JobBuilder, lockFlag: string): Yaml {
  const run = [
    'read -ra flags <<<"$FLAGS"',
    `imgbuild verify "$FLAVOR" --arch "$ARCH" --image "$IMAGE" --verbose ${lockFlag} "\${flags[@]@E}"\n`,
  ];
  const env = {
    FLAVOR: expression('matrix.flavor'),
    ARCH: expression('matrix.arch'),
    IMAGE: expression('matrix.image'),
    FLAGS: expression('matrix.flags'),
  };
  return builder.job({
    name: expression("matrix.name || 'repeat tests'"),
    runsOn: expression('matrix.runner'),
    needs: ['plan'],
    // GitHub refuses an empty matrix.
    if: "contains(needs.plan.outputs.retests, '[{')",
    packages: 'write',
    download: 'run-plan',
    extra: {
      'timeout-minutes': expression('matrix.minutes'),
      'continue-on-error': expression('matrix.optional'),
      strategy: { 'fail-fast': false, matrix: { include: expression('fromJSON(needs.plan.outputs.retests)') } },
    },
    steps: [{ name: 'Test', env, run: run.join('\n') }],
  });
}
