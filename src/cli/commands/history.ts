import { unique } from '../../base/collections.js';
import { histories, history, type HistoriesOptions, type History } from '../../index.js';
import { examples, mockOption, wholeNumber, type CommandReply, type Register } from '../command.js';
import { brief, table } from '../table.js';
import { describePoint } from '../promotion-reply.js';
import { joinReplies, replyForFlavors, withFlavorsOrAll } from '../several.js';

export const historyCommand: Register = (program, perform) => {
  withFlavorsOrAll(program.command('history'))
    .description("list flavors' promotions and rollbacks")
    .option('--channel <name>', "list this channel's history instead of that of the verified tags")
    .option('--limit <n>', 'read and list only the latest entries (default: all)', wholeNumber)
    .addOption(mockOption())
    .addHelpText('after', examples('history jax --limit 10', 'history --all --channel stable'))
    .action((flavors: string[], { all, ...flags }: HistoriesOptions) =>
      perform((common) =>
        replyForFlavors(
          { flavors, all },
          async (flavor) => historyReply(await history({ ...common, ...flags, flavor })),
          async (selection) => joinReplies(await histories({ ...common, ...flags, ...selection }), historyReply),
        ),
      ),
    );
};

function historyReply(json: History): CommandReply {
  return { json, text: describe(json) };
}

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
