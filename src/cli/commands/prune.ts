import { markdownTable } from '../../base/markdown.js';
import { count, formatBytes } from '../../base/text.js';
import { prune, type PruneOptions, type PruneResult } from '../../index.js';
import { dateOption, examples, type Register, type CommandReply } from '../command.js';
import { nearby, table } from '../table.js';

export const pruneCommand: Register = (program, perform) => {
  program
    .command('prune')
    .description('list the tags that are older than the retention settings allow, and with --yes delete them')
    .option('--yes', 'delete the tags. Do not use this while a build or a publish is running')
    .option('--mock', 'prune only the mock repositories')
    .addOption(dateOption())
    .addHelpText('after', examples('prune', 'prune --yes'))
    .action((flags: PruneOptions) => perform(async (common) => reply(await prune({ ...common, ...flags }))));
};

function reply(json: PruneResult): CommandReply {
  const { repositories, dryRun, bytes, ok } = json;
  const head = ['repository', 'tags', dryRun ? 'expired' : 'removed', 'frees', 'error'];
  const rows = repositories.map((each) => [
    nearby(each.repository),
    String(each.tags),
    String(each.removed.length),
    formatBytes(each.bytes),
    each.error ?? '',
  ]);
  const tags = repositories.flatMap(({ repository, removed, stuck }) => [
    ...removed.map((tag) => `${dryRun ? 'expired' : 'removed'} ${nearby(repository)}:${tag}`),
    ...stuck.map(({ tag, reason }) => `left ${nearby(repository)}:${tag}, because ${reason}`),
  ]);
  const removed = count(
    repositories.reduce((sum, each) => sum + each.removed.length, 0),
    'tag',
  );
  const total = dryRun
    ? `${removed} and ${formatBytes(bytes)} would be deleted. This was a dry run: give --yes to delete them`
    : `${removed} removed, ${formatBytes(bytes)} freed`;
  return {
    json,
    outcome: ok ? 'done' : 'failed',
    text: [tags.join('\n'), table(head, rows), total].filter(Boolean).join('\n\n'),
    summary: `### Prune: ${total}\n\n${markdownTable(head, rows)}`,
  };
}
