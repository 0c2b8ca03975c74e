import { markdownTable } from '../base/markdown.js';
import { formatBytes } from '../base/text.js';
import type { PublishedImage, PublishResult } from '../index.js';
import type { CommandReply } from './command.js';
import { brief, nearby, table, tally } from './table.js';

type ShownImage = Omit<PublishedImage, 'status'> & { readonly status: string };

/** `doneAs` is the word that the text has for the status `published`. */
export function releaseReply(
  result: Pick<PublishResult, 'images' | 'dryRun' | 'outcome'>,
  title = 'Publish',
  doneAs = 'published',
): CommandReply {
  const { dryRun, outcome } = result;
  const images = result.images.map((image) => ({
    ...image,
    status: image.status === 'published' ? doneAs : image.status,
  }));
  const [head, rows] = dryRun
    ? [['flavor', 'stage', 'tag', 'action', 'old', 'new', 'to move', 'reason'], images.flatMap(plannedRows)]
    : [['flavor', 'stage', 'repository', 'status', 'digest', 'tags', 'reason'], images.map(doneRow)];
  const total = `${tally(images) || 'nothing to publish'}${dryRun ? '. This was a dry run: nothing was written' : ''}`;
  const tagged = dryRun ? [] : images.filter(({ tags, reason }) => tags.length > 0 && reason === undefined);
  return {
    json: result,
    outcome,
    text: `${table(head, rows)}\n\n${total}`.trim(),
    outputs: {
      digest: new Set(tagged.map(({ digest }) => digest)).size === 1 ? (tagged[0]?.digest ?? '') : '',
      tags: tagged.flatMap(({ repository, tags }) => tags.map((tag) => `${repository}:${tag}`)).join('\n'),
      json: JSON.stringify(result),
    },
    summary: `### ${title}: ${total}\n\n${markdownTable(head, rows)}`,
  };
}

function doneRow(image: ShownImage): string[] {
  const { flavor = '', stage, repository, status, digest, tags, reason, refusals, heldByFuture = [] } = image;
  const held = heldByFuture.map(({ tag, release }) => `${tag} is held back by ${release}, which is in the future`);
  const why = refusals?.map(({ message }) => message).join('; ') ?? reason ?? held.join('; ');
  return [flavor, stage ?? '', nearby(repository), status, brief(digest), tags.join(' '), why];
}

function plannedRows({ flavor = '', stage, repository, status, changes, bytes = 0, reason }: ShownImage): string[][] {
  if (reason !== undefined) return [[flavor, stage ?? '', nearby(repository), status, '', '', '', reason]];
  return changes.map(({ name, action, from, to }, index) => [
    flavor,
    stage ?? '',
    `${nearby(repository)}:${name}`,
    action,
    brief(from) || '-',
    brief(action === 'hold' ? from : to) || '-',
    index === 0 ? formatBytes(bytes) : '',
  ]);
}
