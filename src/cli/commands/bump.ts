import { bump, type BumpOptions } from '../../index.js';
import { bumpReply } from '../bump-reply.js';
import { dateOption, examples, list, mockOption, type Register } from '../command.js';

export const bumpCommand: Register = (program, perform) => {
  program
    .command('bump')
    .description('move source pins to their tracking refs, and freeze patches')
    .argument('[sources...]', 'entries of the manifest (default: all)', list)
    .option('--manifest <file>', "this manifest instead of the project's")
    .option('--output <file>', 'write the result here, with its patches beside it')
    .option('--dry-run', 'show what would move, and write nothing')
    .option('--land', 'commit the pins and fast-forward the branch, else open a draft pull request')
    .option('--records <dir>', "for --land: the run's records (default: .imgbuild/records)")
    .option('--lock <file>', "for --land: the run's lock; nothing is then bumped anew")
    .addOption(mockOption())
    .addOption(dateOption())
    .addHelpText('after', examples('bump --dry-run', 'bump jax xla', 'bump --land'))
    .action((sources: string[], flags: BumpOptions) =>
      perform(async (common) => bumpReply(await bump({ ...common, ...flags, sources }))),
    );
};
