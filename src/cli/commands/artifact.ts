import path from 'node:path';
import { pullArtifacts, type PlanOptions } from '../../index.js';
import { withInputFlags } from '../build-flags.js';
import { examples, list, onDiskOption, type Register } from '../command.js';

export const artifactCommand: Register = (program, perform) => {
  withInputFlags(program.command('artifact').description('work with the files that a flavor exports').command('pull'))
    .description('download the files that a flavor exports, such as wheels')
    .argument('<flavor>')
    .option('--name <names...>', 'download only these artifacts (default: all)', list)
    .option(
      '--out <dir>',
      'write the files to this folder; several architectures or artifacts get a subfolder each',
      'artifacts',
    )
    .addOption(onDiskOption())
    .addHelpText('after', examples('artifact pull jax --arch arm64 --out wheels'))
    .action((flavor: string, flags: PlanOptions & { name?: string[] }) =>
      perform(async (common) => {
        const json = await pullArtifacts({ ...common, ...flags, flavor, names: flags.name });
        return {
          json,
          text: json.artifacts.flatMap(({ files }) => files.map((file) => path.relative('.', file))).join('\n'),
        };
      }),
    );
};
