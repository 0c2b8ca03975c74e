import { rollback, rollbackSeveral, type RollbackSeveralOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { promotionReply } from '../promotion-reply.js';
import { joinWriteReplies, replyForFlavors, withFlavorsOrAll } from '../several.js';

export const rollbackCommand: Register = (program, perform) => {
  withFlavorsOrAll(program.command('rollback'))
    .description('point the verified tags back at the previous verified release')
    .option('--to <release>', 'an earlier verified release: its tag, date or digest')
    .option('--moving', 'also move the moving tags, such as "latest"')
    .option('--only-moving', 'leave the verified tags alone, and point the moving tags back at the verified release')
    .option('--channel <name>', 'roll back this channel instead of the verified tags')
    .option('--reason <text>', 'the reason, which is stored in the history')
    .option('--dry-run', 'show what would move, but write nothing')
    .option('--allow-partial', 'roll back even if the earlier release lacks an architecture')
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples(
        "rollback jax --reason 'NaN losses'",
        'rollback jax --to 2026-01-02 --moving',
        'rollback jax --only-moving',
        'rollback --all --channel stable',
      ),
    )
    .action((flavors: string[], { all, ...flags }: RollbackSeveralOptions) =>
      perform((common) =>
        replyForFlavors(
          { flavors, all },
          async (flavor) => promotionReply('Rollback', await rollback({ ...common, ...flags, flavor })),
          async (selection) =>
            joinWriteReplies('Rollback', await rollbackSeveral({ ...common, ...flags, ...selection }), (own) =>
              promotionReply('Rollback', own),
            ),
        ),
      ),
    );
};
