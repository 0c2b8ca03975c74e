import { promote, type PromoteOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { promotionReply } from '../promotion-reply.js';

export const promoteCommand: Register = (program, perform) => {
  program
    .command('promote')
    .description('point the verified tags at a release that passed its suites')
    .argument('<flavor>')
    .option('--image <ref>', 'the release (default: the newest fixed tag)')
    .option('--date <YYYY-MM-DD>', "that day's release")
    .option('--dry-run', 'weigh the evidence, and write nothing')
    .option('--allow-older', 'promote a release older than the verified one')
    .option('--allow-partial', 'promote although an architecture is missing')
    .option('--force', 'promote without the evidence, or after a rollback')
    .option('--reason <text>', 'why, for the history; --force needs it')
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
