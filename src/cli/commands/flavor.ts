import { build, type BuildOptions } from '../../index.js';
import { buildOnlyOptions, familyReply, withBuildFlags } from '../build-flags.js';
import { examples, list, type Register } from '../command.js';

export const flavorCommand: Register = (program, perform) => {
  const command = withBuildFlags(program.command('flavor').alias('build'));
  for (const option of buildOnlyOptions()) command.addOption(option);
  command
    .description('build flavors, and the parent images that they need')
    .argument('[names...]', 'the flavors to build', list)
    .addHelpText(
      'after',
      examples(
        'flavor jax --arch amd64,arm64',
        'flavor --all --jobs 8',
        'flavor maxtext --arch amd64 --load',
        'flavor jax --arch native --on-disk --build-arg DEBUG=1',
        "flavor jax --mock --source-overrides 'JAX=#my-branch'",
      ),
    )
    .action((flavors: string[], flags: BuildOptions) =>
      perform(async (common) => familyReply('Build', await build({ ...common, ...flags, flavors }))),
    );
};
