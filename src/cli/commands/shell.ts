import { shell, type ShellOptions } from '../../index.js';
import { examples, type Register } from '../command.js';

export const shellCommand: Register = (program, perform) => {
  program
    .command('shell')
    .description('open a shell in the image that was last built, or run a command in it')
    .argument('<flavor>')
    .argument('[command...]', 'what to run instead of a shell, after "--"')
    .option('--failed', 'start just before the step that failed in the last build')
    .option('--arch <arch>', "the architecture to use (default: this machine's)")
    .option('--stage <stage>', 'the stage to use, mealkit or final (default: final, or the one that failed)')
    .option('--gpus <which>', 'the GPUs to give the container: all, a count, or device=0,1')
    .option('--network <name>', "the container's network (default: that of builds)")
    .option('--records <dir>', 'read the build records from this folder (default: .imgbuild/records)')
    .addHelpText('after', examples('shell jax', 'shell jax --failed', 'shell jax --gpus all -- python -V'))
    .action((flavor: string, command: string[], flags: ShellOptions) =>
      perform(async (common, stopProgress) => {
        const output = program.opts().json ? 'stderr' : 'stdout';
        const json = await shell({ ...common, ...flags, flavor, command, output, onStart: stopProgress });
        return { json, text: '', exitCode: json.exitCode };
      }),
    );
};
