import { logs, type LogsOptions } from '../../index.js';
import { examples, type Register } from '../command.js';

export const logsCommand: Register = (program, perform) => {
  program
    .command('logs')
    .description("show a flavor's last build or test log")
    .argument('<flavor>')
    .option('--arch <arch>', 'look only at the logs of this architecture')
    .option('--stage <stage>', 'look only at the build logs of this stage: mealkit, final or artifact-NAME')
    .option('--suite <name>', 'look only at the logs of this suite')
    .addHelpText('after', examples('logs jax', 'logs jax --stage mealkit --arch arm64', 'logs jax --suite unit'))
    .action((flavor: string, flags: LogsOptions) =>
      perform(async (common) => {
        const json = await logs({ ...common, ...flags, flavor });
        return { json, text: json.text.replace(/\n$/, '') };
      }),
    );
};
