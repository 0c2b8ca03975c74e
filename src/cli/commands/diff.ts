import { markdownCode } from '../../base/markdown.js';
import { diff, type DiffOptions } from '../../index.js';
import { describeDiff } from '../../inspect/diff-text.js';
import { archOption, examples, list, mockOption, type Register } from '../command.js';

export const diffCommand: Register = (program, perform) => {
  program
    .command('diff')
    .description('show what changed between two images, without pulling them')
    .argument('<from>', "a full image reference, or a tag in the project's final repository")
    .argument('<to>')
    .addOption(archOption('use only these architectures'))
    .option('--repo-dirs <folders...>', 'read the commits of these git checkouts from the layers', list)
    .option('--no-commits', 'do not fetch the lists of commits from the source repositories')
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples(
        'diff jax-latest-verified jax',
        "diff reg.example/t5x:old reg.example/t5x:new --repo-dirs '/opt/t5x /opt/flax'",
      ),
    )
    .action((from: string, to: string, flags: DiffOptions) =>
      perform(async (common) => {
        const json = await diff({ ...common, ...flags, from, to });
        const text = describeDiff(json);
        return { json, text, summary: `### Diff\n\n${markdownCode(text)}` };
      }),
    );
};
