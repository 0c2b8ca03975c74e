import { promote, promoteSeveral, type PromoteSeveralOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { promotionReply } from '../promotion-reply.js';
import { joinWriteReplies, replyForFlavors, withFlavorsOrAll } from '../several.js';

export const promoteCommand: Register = (program, perform) => {
  withFlavorsOrAll(program.command('promote'))
    .description('point the verified tags, or those of a channel, at a release that passed its suites')
    .option('--to <channel>', 'promote to this channel the newest release that has soaked in the stage before')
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
        'promote --all --to stable',
        'promote jax --date 2026-01-02 --dry-run',
        "promote jax --force --reason 'the cluster is down'",
      ),
    )
    .action((flavors: string[], { all, ...flags }: PromoteSeveralOptions) =>
      perform((common) =>
        replyForFlavors(
          { flavors, all },
          async (flavor) => promotionReply('Promote', await promote({ ...common, ...flags, flavor })),
          async (selection) =>
            joinWriteReplies('Promote', await promoteSeveral({ ...common, ...flags, ...selection }), (own) =>
              promotionReply('Promote', own),
            ),
        ),
      ),
    );
};
