import { unique } from '../../base/collections.js';
import { history, type History } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { brief, table } from '../table.js';
import { describePoint } from '../promotion-reply.js';

export const historyCommand: Register = (program, perform) => {
  program
    .command('history')
    .description("list a flavor's promotions and rollbacks")
    .argument('<flavor>')
    .addOption(mockOption())
    .addHelpText('after', examples('history jax'))
    .action((flavor: string, flags: { mock?: boolean }) =>
      perform(async (common) => {
        const json = await history({ ...common, ...flags, flavor });
        return { json, text: describe(json) };
      }),
    );
};

function describe({ flavor, tag = '', current, entries }: History): string {
  if (entries.length === 0) return `${flavor} has never been promoted.`;
  const rows = entries.map(({ at, by, action, completed, forced, from, to, evidence, reason }) => [
    at.replace(/\.\d+/, ''),
    by,
    `${action}${forced.length > 0 ? ' (forced)' : ''}${completed ? '' : ' (unfinished)'}`,
    describePoint(from),
    describePoint(to),
    unique(evidence.map(({ suite, arch }) => `${suite}/${arch}`)).join(' '),
    reason ?? '',
  ]);
  return `${tag} points at ${brief(current) || 'nothing'}\n\n${table(['when', 'who', 'action', 'from', 'to', 'evidence', 'reason'], rows)}`;
}
