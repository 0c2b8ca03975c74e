import path from 'node:path';
import { workflows } from '../../index.js';
import type { CiPlanOptions } from '../../nightly/ci-plan.js';
import { familyReply } from '../build-flags.js';
import { examples, type Register } from '../command.js';
import { withRunFlags } from './run.js';

export const ciCommand: Register = (program, perform) => {
  const ci = program.command('ci').description('write the CI workflows');
  ci.command('github')
    .description('write GitHub Actions workflows for your flavors to .github/workflows/')
    .option('--check', 'write nothing, and fail if a file is out of date')
    .addHelpText('after', examples('ci github', 'ci github --check'))
    .action((flags: { check?: boolean }) =>
      perform(async (common) => {
        const json = await workflows({ ...common, ...flags });
        const lines = json.files.map(({ file, status }) => `${path.relative('.', file)}: ${status}`);
        return {
          json,
          outcome: json.ok ? 'done' : 'failed',
          text: [...lines, ...(json.ok ? [] : ['Run "imgbuild ci github", and commit the result.'])].join('\n'),
        };
      }),
    );

  withRunFlags(ci.command('plan'))
    .description('used by the generated workflow: write the lock file, and list the jobs that have work to do')
    .requiredOption('--out <dir>', 'write the lock file and the records of reused images to this folder')
    .addHelpText('after', examples('ci plan --publish --bump --out run'))
    .action((flags: CiPlanOptions) =>
      perform(async (common) => {
        const [{ withRun }, { planWorkflow }] = await Promise.all([
          import('../../run/run.js'),
          import('../../nightly/ci-plan.js'),
        ]);
        const json = await withRun({ ...common, ...flags }, (run) => planWorkflow(run, flags));
        return {
          ...familyReply('Plan', json),
          outcome: 'done',
          outputs: {
            date: json.date,
            jobs: JSON.stringify(json.jobs),
            ...(json.retests && { retests: JSON.stringify(json.retests) }),
          },
        };
      }),
    );

  ci.command('jobs')
    .description('used by the generated workflow: list the build and test jobs of one flavor')
    .argument('<flavor>')
    .addHelpText('after', examples('ci jobs jax'))
    .action((flavor: string) =>
      perform(async (common) => {
        const [{ withRun }, { listFlavorJobs }] = await Promise.all([
          import('../../run/run.js'),
          import('../../ci/flavor-jobs.js'),
        ]);
        const json = await withRun(common, ({ project }) => Promise.resolve(listFlavorJobs(project, flavor)));
        const text = [...json.builds, ...json.tests].map(({ name }) => name).join('\n');
        return { json, text, outputs: { jobs: JSON.stringify(json) } };
      }),
    );

  ci.command('alert')
    .description('used by the generated workflow: open an issue when a run ended without a report')
    .addHelpText('after', examples('ci alert'))
    .action(() =>
      perform(async (common) => {
        const json = await (await import('../../ci/alert.js')).fileAlert(common);
        return { json, text: json.url };
      }),
    );
};
