import { utcOffsetMinutes } from '../../base/time.js';
import { Label, type Labels } from '../../catalog/labels.js';
import { OCI_PREFIX } from '../../config/tags/labels.js';

const DAY = 86_400;

/**
 * An image that is released again unchanged is as young as its new tag. Such a tag has only a date, so the age counts
 * from the start of that day.
 */
export function measureAge(date: string | undefined, labels: Labels, timezone: string): number | undefined {
  const created = Date.parse(labels[`${OCI_PREFIX}created`] ?? '');
  const day = date ?? labels[Label.date];
  const midnight = Date.parse(`${day ?? ''}T00:00:00Z`);
  const start = Number.isNaN(midnight) ? created : midnight - utcOffsetMinutes(new Date(midnight), timezone) * 60_000;
  const made = created > start && created < start + DAY * 1000 ? created : start;
  return Number.isNaN(made) ? undefined : Math.max(0, Math.round((Date.now() - made) / 1000));
}
