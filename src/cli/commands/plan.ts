import { plan, type PlanOptions } from '../../index.js';
import { buildOnlyOptions, familyReply, withBuildFlags } from '../build-flags.js';
import { examples, list, type Register } from '../command.js';

export const planCommand: Register = (program, perform) => {
  const command = withBuildFlags(program.command('plan'));
  // So that "plan" can take the place of "flavor" in any command line.
  for (const option of buildOnlyOptions()) command.addOption(option.hideHelp());
  command
    .description('show what "flavor" would build or reuse, and why')
    .argument('[names...]', 'the flavors to work on (default: all)', list)
    .option('--out <file>', 'save the date, source commits and base images in a lock file, for --lock')
    .option('--check', 'exit with 1 if anything would be built')
    .addHelpText('after', examples('plan', 'plan maxtext --arch amd64', 'plan --check', 'plan --all --out lock.json'))
    .action((flavors: string[], flags: PlanOptions & { check?: boolean }) =>
      perform(async (common) => {
        const result = await plan({ all: flavors.length === 0, ...common, ...flags, flavors });
        const reply = familyReply('Plan', result);
        const builds = [...result.images, ...result.artifacts].some(({ status }) => status === 'build');
        return flags.check && builds ? { ...reply, outcome: 'failed' } : reply;
      }),
    );
};
