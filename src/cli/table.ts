import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { isDigest, shortDigest } from '../base/names/digest.js';

export type Rows = readonly (readonly string[])[];

/** Columns that are empty in every row are left out. */
export function table(head: readonly string[], rows: Rows): string {
  if (rows.length === 0) return '';
  const shown = [...head.keys()].filter((column) => rows.some((row) => row[column]));
  const lines = [head.map((title) => title.toUpperCase()), ...rows].map((row) =>
    shown.map((column) => (row[column] ?? '').replace(/\s*\n\s*/g, ' ')),
  );
  const widths = shown.map((_, column) =>
    lines.reduce((widest, line) => Math.max(widest, line[column]?.length ?? 0), 0),
  );
  return lines
    .map((line) =>
      line
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** `3 built, 1 failed`. */
export function tally(items: readonly { readonly status: string }[]): string {
  return [...groupBy(items, ({ status }) => status)].map(([status, { length }]) => `${length} ${status}`).join(', ');
}

/** The start of a digest, or of the one in a reference. */
export function brief(digestOrRef: string | undefined): string {
  const digest = digestOrRef?.replace(/.*@/, '');
  return isDigest(digest) ? shortDigest(digest) : '';
}

/** A layout under the working directory is shown relative to it. */
export function nearby(repository: string): string {
  return repository.replace(`oci:${process.cwd()}${path.sep}`, 'oci:');
}
