import { usageError } from './errors.js';
import { closest } from './suggest.js';

const SECONDS = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** When a run takes place. */
export interface RunTime {
  /** The run's "today", YYYY-MM-DD. */
  readonly date: string;
  /** The instant that the date was read from. Absent when `--date` set it. */
  readonly time?: string;
}

export function runTime(timezone: string, date?: string, now = new Date()): RunTime {
  if (date !== undefined) return { date: parseDate(date) };
  const local = new Date(now.getTime() + utcOffsetMinutes(now, timezone) * 60_000);
  return { date: local.toISOString().slice(0, 10), time: now.toISOString() };
}

export function isDate(text: string): boolean {
  const time = Date.parse(`${text}T00:00:00Z`);
  return !Number.isNaN(time) && new Date(time).toISOString().slice(0, 10) === text;
}

export function parseDate(text: string): string {
  if (isDate(text.trim())) return text.trim();
  throw usageError('invalid-date', `"${text}" is not a date`, { hint: 'Write it as YYYY-MM-DD.' });
}

export function utcOffsetMinutes(instant: Date, timezone: string): number {
  // Loading the time zone data takes longer than most commands do.
  if (timezone === 'UTC') return 0;
  const text = new Intl.DateTimeFormat('en-US', { timeZone: timezone, timeZoneName: 'longOffset' }).format(instant);
  const [, sign = '+', hours = '0', minutes = '0'] = /GMT([+-])(\d+):(\d+)/.exec(text) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

export function parseTimeZone(input: string): string {
  const text = input.trim();
  if (text.toUpperCase() === 'UTC') return 'UTC';
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone: text }).resolvedOptions().timeZone;
  } catch {
    const zones = Intl.supportedValuesOf('timeZone');
    const city = (zone: string): string => zone.slice(zone.lastIndexOf('/') + 1);
    const nearCity = closest(city(text), zones.map(city));
    const near = zones.find((zone) => city(zone) === nearCity) ?? closest(text, zones);
    throw usageError('unknown-time-zone', `unknown time zone "${text}"`, {
      hint: near ? `Did you mean "${near}"?` : 'Use an IANA name, such as "America/Los_Angeles".',
    });
  }
}

/** `90s`, `30m`, `1h30m`, `14d`, `2w`, in seconds. A bare number is refused: its unit would be a guess. */
export function parseDuration(text: string): number {
  if (/\d\s*M(?![a-zA-Z])/.test(text)) {
    throw usageError('invalid-duration', `"${text}" could mean minutes or months`, {
      hint: 'Write 30m for 30 minutes, or 30d for 30 days.',
    });
  }
  // A space between digits stays, so that `1 30m` is refused and not read as 130m.
  const compact = text.toLowerCase().replace(/(?<=^|[a-z])\s+|(?<=\d)\s+(?=[a-z])/g, '');
  const part =
    /(\d+(?:\.\d+)?)(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?|rs?)?|(d)(?:ays?)?|(w)(?:eeks?)?)/gy;
  let seconds = 0;
  let read = 0;
  for (const [whole, amount, ...units] of compact.matchAll(part)) {
    seconds += Number(amount) * SECONDS[units.join('') as keyof typeof SECONDS];
    read += whole.length;
  }
  if (seconds > 0 && read === compact.length) return seconds;
  throw usageError('invalid-duration', `"${text}" is not a duration`, {
    hint: 'Give a number above zero and a unit: 90s, 30m, 1h30m, 14d or 2w.',
  });
}
