import { markdownText } from '../base/markdown.js';
import type { TransitionResult } from '../index.js';
import type { HistoryPoint } from '../catalog/history/entry.js';
import type { CommandReply } from './command.js';
import { releaseReply } from './release-reply.js';
import { brief } from './table.js';

export function describePoint(point: HistoryPoint | undefined): string {
  return point ? `${point.tag ?? ''} ${brief(point.digest)}`.trim() : 'nothing';
}

export function promotionReply(title: 'Promote' | 'Rollback', result: TransitionResult): CommandReply {
  const { flavor, from, to, refusals, images, outcome } = result;
  if (images.length === 0) {
    const text = `${flavor}: refused, and no tag was moved: ${refusals.map(({ message }) => message).join('; ')}`;
    const lines = refusals.map(({ message, hint }) => `- ${markdownText(`${message}. ${hint}`)}`);
    return {
      json: result,
      text,
      outcome,
      outputs: { json: JSON.stringify(result) },
      summary: [`### ${title}: refused`, '', ...lines].join('\n'),
    };
  }
  const reply = releaseReply(result, title, title === 'Promote' ? 'promoted' : 'rolled back');
  const move =
    from?.digest === to?.digest
      ? `is already at ${describePoint(to)}`
      : `goes from ${describePoint(from)} to ${describePoint(to)}`;
  return outcome === 'done' ? { ...reply, text: `${flavor} ${move}\n\n${reply.text}` } : reply;
}
