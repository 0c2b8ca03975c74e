import { plan, type PlanOptions } from '../../index.js';
import { familyReply, withBuildFlags } from '../build-flags.js';
import { examples, list, type Register } from '../command.js';

export const planCommand: Register = (program, perform) => {
  withBuildFlags(program.command('plan'))
    .description('show what "flavor" would build or reuse, and why')
    .argument('[names...]', 'flavors (default: all)', list)
    .option('--out <file>', 'freeze the date, pins and base digests in a lock')
    .addHelpText('after', examples('plan', 'plan maxtext --arch amd64', 'plan --all --out lock.json'))
    .action((flavors: string[], flags: PlanOptions) =>
      perform(async (common) =>
        familyReply('Plan', await plan({ all: flavors.length === 0, ...common, ...flags, flavors })),
      ),
    );
};
