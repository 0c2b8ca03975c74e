import path from 'node:path';
import { examples, type Register } from '../command.js';

export const initCommand: Register = (program, perform) => {
  program
    .command('init')
    .description('create a new project from a template')
    .argument('[dir]', 'the folder to create the project in (default: the current one)')
    .option('--template <name>', 'the template: hello, variants or jax', 'hello')
    .addHelpText('after', examples('init my-images', 'init --template jax'))
    .action((dir: string | undefined, { template }: { template: string }) =>
      perform(async ({ cwd = '.' }) => {
        const { initProject } = await import('../../setup/init.js');
        const json = await initProject({ cwd: path.resolve(cwd, dir ?? '.'), template });
        const next = 'Next, in that folder: "imgbuild graph", "imgbuild flavor --all" and "imgbuild publish".';
        return {
          json,
          text: [`Created in ${json.folder}:`, ...json.files.map((file) => `  ${file}`), '', next].join('\n'),
        };
      }),
    );
};
