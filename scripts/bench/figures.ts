import type { Results, Sample } from './measure.js';

/** One row of the table. */
export interface Figure {
  title: string;
  /** What `value` was worked out from. */
  basis?: string;
  value: number;
  unit: string;
  atMost?: number;
  atLeast?: number;
}

/** A job is given its number of rounds, if the user chose one. */
export type Job = (rounds?: number) => Promise<Figure[]>;

export function isMet({ value, atMost = Infinity, atLeast = -Infinity }: Figure): boolean {
  return value <= atMost && value >= atLeast;
}

/** imgbuild's time over that of the fastest other contender. */
export function timeRatio({ imgbuild, ...peers }: Results): number {
  return imgbuild!.seconds / Math.min(...Object.values(peers).map(({ seconds }) => seconds));
}

export function listed(results: Results, key: keyof Sample = 'seconds'): string {
  const unit = { seconds: ' s', megabytes: ' MB', requests: '' }[key];
  return Object.entries(results)
    .map(([name, sample]) => `${name} ${rounded(sample[key] ?? NaN)}${unit}`)
    .join(', ');
}

function rounded(value: number): string {
  return Math.abs(value) >= 100 ? Math.round(value).toLocaleString('en-US') : String(Number(value.toPrecision(3)));
}

export const TABLE_HEAD = '| Job | Measured | Result | Target | Met | Load |\n|---|---|---|---|---|---|';

export function tableRow(figure: Figure, load: number): string {
  const { title, basis = '', value, unit, atMost, atLeast } = figure;
  const target = atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`;
  const cells = [title, basis, `${rounded(value)} ${unit}`, target, isMet(figure) ? 'yes' : '**no**', load.toFixed(1)];
  return `| ${cells.join(' | ')} |`;
}
