import { load } from '../../index.js';
import { examples, type Register } from '../command.js';

export const loadCommand: Register = (program, perform) => {
  program
    .command('load')
    .description("load a flavor's last build into Docker, or any image from a registry or the on-disk store")
    .argument('<flavor-or-ref>')
    .option('--arch <arch>', "the architecture to load (default: this machine's)")
    .option('--as <name:tag>', 'the name to give the image in Docker')
    .addHelpText('after', examples('load jax', 'load oci:.imgbuild/store/final:latest --as hello'))
    .action((image: string, flags: { arch?: string; as?: string }) =>
      perform(async (common) => {
        const json = await load({ ...common, ...flags, image });
        return { json, text: json.loaded };
      }),
    );
};
