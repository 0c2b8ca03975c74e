import type { Stats } from 'node:fs';

/** Takes the place of the content's hash for a pipe, socket or device. */
export const SPECIAL = 'special';
/** Takes the place of the mode for a symbolic link, whose content is its target. */
export const LINK = 'link';

/** From a path within a context to its summary: its mode, a space and its content. A folder ends in `/`. */
export type Listing = Map<string, string>;

export function formatMode({ mode }: Stats): string {
  return (mode & 0o7777).toString(8);
}

export function extractMode(summary: string): number {
  return Number.parseInt(summary, 8);
}

/** The part of a summary that does not depend on modes, and so not on the machine's umask. */
export function extractContent(summary: string): string {
  const space = summary.indexOf(' ');
  return space < 0 ? '' : summary.slice(space + 1);
}
