import { bump, type BumpOptions } from '../../index.js';
import { bumpReply } from '../bump-reply.js';
import { dateOption, examples, list, mockOption, type Register } from '../command.js';

export const bumpCommand: Register = (program, perform) => {
  program
    .command('bump')
    .description('pin each source to the newest commit of its branch, and save its patches as files')
    .argument('[sources...]', 'the entries of the source manifest to update (default: all)', list)
    .option('--manifest <file>', "update this manifest instead of the project's")
    .option('--output <file>', 'write the new manifest to this file, and its patches next to it')
    .option('--dry-run', 'show what would change, and write nothing')
    .option('--land', 'commit and push the new pins; if the run or the push failed, open a draft pull request')
    .option('--records <dir>', 'with --land: read the build records from this folder (default: .imgbuild/records)')
    .option('--lock <file>', 'with --land: push the pins in this lock file, and do not look for newer commits')
    .addOption(mockOption())
    .addOption(dateOption())
    .addHelpText('after', examples('bump --dry-run', 'bump jax xla', 'bump --land'))
    .action((sources: string[], flags: BumpOptions) =>
      perform(async (common) => bumpReply(await bump({ ...common, ...flags, sources }))),
    );
};
