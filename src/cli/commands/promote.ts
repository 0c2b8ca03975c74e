import { promote, type PromoteOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { promotionReply } from '../promotion-reply.js';

export const promoteCommand: Register = (program, perform) => {
  program
    .command('promote')
    .description('point the verified tags at a release that passed its suites')
    .argument('<flavor>')
    .option('--image <ref>', 'the release to promote: a tag, date, digest or reference (default: the newest)')
    .option('--date <YYYY-MM-DD>', 'promote the last release of that day')
    .option('--dry-run', 'check the test results and show what would move, but write nothing')
    .option('--allow-older', 'promote a release older than the verified one')
    .option('--allow-partial', 'promote although an architecture is missing')
    .option('--allow-future', 'promote a release whose date is in the future')
    .option('--force', 'promote even if the suites have not passed, or the release was rolled back')
    .option('--reason <text>', 'the reason, which is stored in the history (required with --force)')
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples(
        'promote jax',
        'promote jax --date 2026-01-02 --dry-run',
        "promote jax --force --reason 'the cluster is down'",
      ),
    )
    .action((flavor: string, flags: PromoteOptions) =>
      perform(async (common) => promotionReply('Promote', await promote({ ...common, ...flags, flavor }))),
    );
};
