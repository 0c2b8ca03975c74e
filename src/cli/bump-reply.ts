import { markdownTable, markdownText } from '../base/markdown.js';
import type { BumpResult } from '../index.js';
import type { Landing } from '../sources/land.js';
import { describeBump } from '../sources/outcome.js';
import type { CommandReply } from './command.js';
import { table, tally } from './table.js';

export function bumpReply(result: BumpResult): CommandReply {
  const { sources, dryRun, landing, outcome } = result;
  const head = ['source', 'status', 'old', 'new', 'patches', 'compare', 'reason'];
  const described = sources.map((source) => ({ ...source, status: describeBump(source) }));
  const rows = described.map(({ name, status, from, to, patches, compare, reason }) => [
    name,
    status,
    from?.slice(0, 12) ?? '-',
    from !== to ? (to?.slice(0, 12) ?? '') : '',
    patches ? `${patches.filter(({ changed }) => changed).length} of ${patches.length} changed` : '',
    compare ?? '',
    reason ?? '',
  ]);
  const total = [
    `${tally(described) || 'no sources to bump'}${dryRun ? '. This was a dry run: nothing was written' : ''}`,
    ...(landing ? [describeLanding(landing)] : []),
  ];
  return {
    json: result,
    outcome,
    text: `${table(head, rows)}\n\n${total.join('\n')}`.trim(),
    outputs: { changed: String(sources.some(({ status }) => status === 'moved')), json: JSON.stringify(result) },
    summary: `### Bump\n\n${markdownText(total.join('\n'))}\n\n${markdownTable(head, rows)}`,
  };
}

export function describeLanding({ status, branch = '', commit = '', pullRequest, reasons }: Landing): string {
  if (status === 'landed') return `Landed on ${branch} as ${commit.slice(0, 12)}. The checkout is as it was.`;
  const where = status === 'proposed' ? ` The pins are on ${branch}${pullRequest ? `: ${pullRequest.url}` : '.'}` : '';
  return `Not landed: ${reasons.join('; ').replace(/\.$/, '')}.${where}`;
}
