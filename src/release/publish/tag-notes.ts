import { usageError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import type { TargetTags } from '../../config/project/tagging.js';
import { describeTie } from '../../config/tags/conflicts.js';
import { describeNote, type RuleNote } from '../../config/tags/evaluate.js';
import type { Run } from '../../run/run.js';

/** Passes on what the rules had to say. A rule that should have given a tag and could not is an error when publishing. */
export function reportNotes(notes: readonly RuleNote[], { emit }: RunContext, isPublishing: boolean): void {
  const fault = notes.find(({ severity }) => severity === 'error');
  if (fault && isPublishing) throw usageError('invalid-tag-rule', describeNote(fault));
  for (const [message, { severity }] of new Map(
    notes.filter(({ isIntended }) => !isIntended).map((note) => [describeNote(note), note]),
  )) {
    emit({ type: severity ? 'warning' : 'notice', message });
  }
}

/** An experimental flavor ties only in mock repositories, which says nothing about a real run's tags. */
export function reportTies(entries: readonly TargetTags[], { context, mock }: Run): void {
  const competing = entries.filter(({ flavor }) => mock || !flavor.experimental);
  const ties = competing.flatMap(({ candidates }) =>
    candidates.flatMap(({ outcome, conflict }) => (outcome === 'tie' && conflict ? [conflict] : [])),
  );
  for (const message of new Set([...new Set(ties)].map(describeTie))) context.emit({ type: 'notice', message });
}
