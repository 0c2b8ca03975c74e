import path from 'node:path';
import { pullArtifacts, type PlanOptions } from '../../index.js';
import { withInputFlags } from '../build-flags.js';
import { examples, list, type Register } from '../command.js';

export const artifactCommand: Register = (program, perform) => {
  withInputFlags(program.command('artifact').description("work with a flavor's exported files").command('pull'))
    .description("fetch a stage's exported files")
    .argument('<flavor>')
    .option('--name <names...>', 'artifacts (default: all)', list)
    .option(
      '--out <dir>',
      'where they go, with a subfolder for each of several architectures or artifacts',
      'artifacts',
    )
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
