import { Argument, Option } from 'commander';
import { completion, type CompletionShell } from '../../index.js';
import { examples, type Register } from '../command.js';

export const completionCommand: Register = (program, perform) => {
  program
    .command('completion')
    .description('print a script that lets the Tab key complete commands, flags and flavor names')
    .addArgument(new Argument('<shell>', 'the shell to write it for').choices(['bash', 'zsh']))
    // The script calls this with the words up to the cursor, one on each line.
    .addOption(new Option('--words <lines>').hideHelp())
    .addHelpText(
      'after',
      `\nPut "source <(imgbuild completion bash)" in ~/.bashrc, or the same with "zsh" in ~/.zshrc.\n${examples('completion bash', 'completion zsh')}`,
    )
    .action((shell: CompletionShell, { words }: { words?: string }) =>
      perform(async () => {
        if (words === undefined) {
          const json = await completion({ shell });
          return { json, text: json.script };
        }
        const json = await (await import('../complete.js')).complete(program, words.split('\n'));
        return { json, text: json.join('\n') };
      }),
    );
};
