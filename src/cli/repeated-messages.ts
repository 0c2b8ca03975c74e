import type { MessageEvent } from '../base/events.js';

const NAMES_SHOWN = 5;
const QUOTE_LENGTH = 30;

interface Topic {
  readonly first: MessageEvent;
  readonly subjects: Set<string>;
  /** The subjects after the first that nothing has been said of yet. */
  readonly waiting: string[];
}

/** Gathers the warnings and notices that say the same of several flavors or files, so that each is printed once. */
export class RepeatedMessages {
  readonly #topics = new Map<string, Topic>();
  readonly #fresh: Topic[] = [];

  /** False for a message that has no subject, which the caller prints as it is. */
  hold(event: MessageEvent): boolean {
    if (!event.about) return false;
    const { subject, topic } = event.about;
    const known = this.#topics.get(topic);
    if (known && !known.subjects.has(subject)) known.waiting.push(subject);
    known?.subjects.add(subject);
    if (known) return true;
    const added = { first: event, subjects: new Set([subject]), waiting: [] };
    this.#topics.set(topic, added);
    this.#fresh.push(added);
    return true;
  }

  /** One message for each topic that has not been printed yet. */
  takeFresh(): MessageEvent[] {
    return this.#fresh.splice(0).map(({ first: { type, message }, waiting }) => ({
      type,
      message: waiting.length > 0 ? `${message} (also for ${listSubjects(waiting.splice(0))})` : message,
    }));
  }

  /** For the end of a command: the subjects that came after their topic was printed. */
  takeLate(): MessageEvent[] {
    return [...this.#topics.values()]
      .filter(({ waiting }) => waiting.length > 0)
      .map(({ first: { type, message }, waiting }) => ({
        type: 'notice',
        message: `the ${type} "${message.slice(0, QUOTE_LENGTH)}…" is also for ${listSubjects(waiting.splice(0))}`,
      }));
  }
}

function listSubjects(subjects: readonly string[]): string {
  const more = subjects.length - NAMES_SHOWN;
  return subjects.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
