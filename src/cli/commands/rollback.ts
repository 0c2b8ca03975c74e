import { rollback, type RollbackOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { promotionReply } from '../promotion-reply.js';

export const rollbackCommand: Register = (program, perform) => {
  program
    .command('rollback')
    .description('point the verified tags back at the release before')
    .argument('<flavor>')
    .option('--to <release>', 'an earlier verified release: its tag, date or digest')
    .option('--moving', 'take the moving tags along')
    .option('--reason <text>', 'why, for the history')
    .option('--dry-run', 'show where it would go, and write nothing')
    .option('--allow-partial', 'go back although an architecture is lost')
    .addOption(mockOption())
    .addHelpText('after', examples("rollback jax --reason 'NaN losses'", 'rollback jax --to 2026-01-02 --moving'))
    .action((flavor: string, flags: RollbackOptions) =>
      perform(async (common) => promotionReply('Rollback', await rollback({ ...common, ...flags, flavor }))),
    );
};
