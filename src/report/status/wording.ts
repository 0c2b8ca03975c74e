import { unique } from '../../base/collections.js';
import type { FlavorStatus, StatusRelease } from './status.js';

const [HOUR, DAY] = [3600, 86_400];

/** The terminal, the summary and the dashboard all show these cells and notes. */
export interface StatusCell {
  /** A tag, `none` or `unknown`, or empty where the flavor has no such channel. */
  readonly name: string;
  readonly age?: string;
}

export interface StatusNote {
  readonly kind: 'problem' | 'unknown' | 'stale' | 'held' | 'warning' | 'ready' | 'soaking';
  readonly text: string;
}

export function listStages(flavors: readonly FlavorStatus[]): string[] {
  return ['Newest', 'Verified', ...unique(flavors.flatMap(({ channels }) => channels.map(({ channel }) => channel)))];
}

/** In the order of `listStages`. */
export function listCells({ latest, verified, channels, unread }: FlavorStatus): StatusCell[] {
  const cell = (stage: string, release: StatusRelease | null): StatusCell => {
    if (!release) return { name: unread.includes(stage) ? 'unknown' : 'none' };
    return { name: release.tag, age: release.ageSeconds === undefined ? undefined : formatAge(release.ageSeconds) };
  };
  return [
    cell('latest', latest),
    cell('verified', verified),
    ...channels.map(({ channel, release }) => cell(channel, release)),
  ];
}

export function describeCell({ name, age }: StatusCell): string {
  return age === undefined ? name : `${name} (${age})`;
}

/** The worst come first. */
export function listNotes(status: FlavorStatus): StatusNote[] {
  const notes = (kind: StatusNote['kind'], texts: readonly string[]): StatusNote[] =>
    texts.map((text) => ({ kind, text }));
  const { problems, unknown, stale, held, warnings, ready, latest, channels, unread } = status;
  const ofChannels = (isSoaking: boolean): string[] =>
    channels.flatMap(({ channel, held: own }) =>
      own.filter(({ code }) => (code === 'soaking') === isSoaking).map(({ message }) => `for ${channel}, ${message}`),
    );
  // When nothing can be read, the first cause stands for the rest.
  const causes = unread.length === listCells(status).length ? unknown.slice(0, 1) : unknown;
  return [
    ...notes('problem', problems),
    ...notes('unknown', causes),
    ...notes('stale', stale),
    ...notes('held', [...held.map(({ message }) => message), ...ofChannels(false)]),
    ...notes('warning', warnings),
    ...notes('ready', [
      ...(ready && latest ? [`${latest.tag} can be promoted`] : []),
      ...channels.flatMap((each) => (each.ready ? `${each.ready} can be promoted to ${each.channel}` : [])),
    ]),
    ...notes('soaking', ofChannels(true)),
  ];
}

/** `stale, held`, or `ok`. */
export function describeState(status: FlavorStatus): string {
  return unique(listNotes(status).map(({ kind }) => kind)).join(', ') || (status.latest ? 'ok' : 'not released');
}

/** `40m`, `31h`, `12d`. */
export function formatAge(seconds: number): string {
  if (seconds < HOUR) return `${Math.floor(seconds / 60)}m`;
  return seconds < 2 * DAY ? `${Math.floor(seconds / HOUR)}h` : `${Math.floor(seconds / DAY)}d`;
}
