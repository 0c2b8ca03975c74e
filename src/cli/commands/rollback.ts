import { rollback, type RollbackOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { promotionReply } from '../promotion-reply.js';

export const rollbackCommand: Register = (program, perform) => {
  program
    .command('rollback')
    .description('point the verified tags back at the previous verified release')
    .argument('<flavor>')
    .option('--to <release>', 'an earlier verified release: its tag, date or digest')
    .option('--moving', 'also move the moving tags, such as "latest"')
    .option('--reason <text>', 'the reason, which is stored in the history')
    .option('--dry-run', 'show what would move, but write nothing')
    .option('--allow-partial', 'roll back even if the earlier release lacks an architecture')
    .addOption(mockOption())
    .addHelpText('after', examples("rollback jax --reason 'NaN losses'", 'rollback jax --to 2026-01-02 --moving'))
    .action((flavor: string, flags: RollbackOptions) =>
      perform(async (common) => promotionReply('Rollback', await rollback({ ...common, ...flags, flavor }))),
    );
};
