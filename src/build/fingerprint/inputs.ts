import { hashJson } from '../../base/canonical-json.js';
import { unique } from '../../base/collections.js';
import { isDigest, shortDigest, type Digest } from '../../base/names/digest.js';

/** Raising it changes every fingerprint, which is right when the same inputs would give another image. */
export const INPUTS_VERSION = 1;
const MOST_REASONS = 3;

/**
 * All that decides one image's content. A key is a kind and a name: `source jax`, `file dockerfiles/x.sh`.
 * Values are stored in staging, so none may hold a secret.
 */
export type Inputs = Readonly<Record<string, string>>;

export function hashInputs(inputs: Inputs): Digest {
  return hashJson({ version: INPUTS_VERSION, inputs });
}

/** The same for every date of one period. Weeks start on Monday. */
export function formatPeriod(period: 'daily' | 'weekly', date: string): string {
  if (period === 'daily') return date;
  const day = new Date(`${date}T00:00:00Z`);
  day.setUTCDate(day.getUTCDate() - ((day.getUTCDay() + 6) % 7));
  return `week of ${day.toISOString().slice(0, 10)}`;
}

/** What changed between two builds, in a few words. Empty when nothing did. */
export function explainChange(before: Inputs, after: Inputs): string {
  const changed = unique([...Object.keys(after), ...Object.keys(before)]).filter((key) => before[key] !== after[key]);
  const reasons = unique(changed.map((key) => describe(key, before[key], after[key], changed)).filter(Boolean));
  const hidden = reasons.length - MOST_REASONS;
  return [...reasons.slice(0, MOST_REASONS), ...(hidden > 0 ? [`${hidden} more`] : [])].join(', ');
}

function describe(
  key: string,
  before: string | undefined,
  after: string | undefined,
  changed: readonly string[],
): string {
  const [kind = '', ...words] = key.split(' ');
  const name = words.join(' ');
  const verb = before === undefined ? 'added' : after === undefined ? 'removed' : 'changed';
  const move = (show: (value: string) => string): string =>
    before === undefined || after === undefined ? `${key} ${verb}` : `${key} ${show(before)} → ${show(after)}`;
  switch (kind) {
    case 'parent':
    case 'mealkit':
      return verb === 'changed' ? `${kind} rebuilt` : `${kind} ${verb}`;
    case 'sibling':
      return `sibling ${words[0] ?? ''} ${verb === 'changed' ? 'rebuilt' : verb}`;
    case 'base-as':
      return changed.some((other) => ['parent', 'base', 'mealkit'].includes(other)) ? '' : `context ${name} ${verb}`;
    case 'provenance':
      return `provenance ${before ?? 'default'} → ${after ?? 'default'}`;
    case 'base':
    case 'image':
      return move((value) => (isDigest(value) ? shortDigest(value) : value));
    case 'source':
      return move((value) => value.slice(0, /^[0-9a-f]{40}/.test(value) ? 7 : 40));
    case 'order':
      return changed.some((other) => other.startsWith('source ')) || verb !== 'changed' ? '' : `${key} changed`;
    case 'release':
      return changed.includes(`source ${name}`) || changed.includes(`patches of ${name}`) ? '' : move(String);
    case 'name':
      return changed.includes(`source ${words.at(-1) ?? ''}`) ? '' : move(String);
    case 'source-entry':
      return changed.includes(`source ${name}`) ? '' : `source ${name} changed`;
    case 'file':
      return `${name} ${verb}`;
    case 'stage':
      return `${name.replace(/ \S+$/, '')} changed`;
    case 'arg':
      // Its value follows from another input, which says it better.
      if (/@sha256:/.test(after ?? '') && changed.some((other) => other === 'parent' || other === 'base')) return '';
      return [before, after].some((value) => isDigest(value))
        ? `${key} ${verb}`
        : move((value) => value.slice(0, 40) || '""');
    case 'inherited-args':
      return before === undefined
        ? `it now inherits the mealkit's args (${after ?? ''})`
        : 'the inherited args changed';
    case 'own-labels':
      return before === undefined
        ? `it now keeps the Dockerfile's own labels (${after ?? ''})`
        : "the Dockerfile's labels changed";
    case 'kept-stages':
      return before === undefined
        ? `it now builds the stage that has an image's name (${after ?? ''})`
        : 'the stages changed';
    case 'compression':
      return `compression ${before ?? 'gzip'} → ${after ?? 'gzip'}`;
    case 'refresh':
      return move((value) => value);
    default:
      return `${key} ${verb}`;
  }
}
