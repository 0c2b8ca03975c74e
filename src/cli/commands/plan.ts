import { plan, type PlanOptions } from '../../index.js';
import { familyReply, withBuildFlags } from '../build-flags.js';
import { examples, list, type Register } from '../command.js';

export const planCommand: Register = (program, perform) => {
  withBuildFlags(program.command('plan'))
    .description('show what "flavor" would build or reuse, and why')
    .argument('[names...]', 'the flavors to work on (default: all)', list)
    .option('--out <file>', 'save the date, source commits and base images in a lock file, for --lock')
    .addHelpText('after', examples('plan', 'plan maxtext --arch amd64', 'plan --all --out lock.json'))
    .action((flavors: string[], flags: PlanOptions) =>
      perform(async (common) =>
        familyReply('Plan', await plan({ all: flavors.length === 0, ...common, ...flags, flavors })),
      ),
    );
};
