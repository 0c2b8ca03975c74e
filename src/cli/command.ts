import { existsSync } from 'node:fs';
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { CommonOptions } from '../index.js';

/** What a command leaves to be shown. */
export interface CommandReply {
  readonly json: unknown;
  readonly text: string;
  /** Default: done. */
  readonly outcome?: 'done' | 'failed' | 'refused';
  /** That of another program, to be passed on in place of the outcome's. */
  readonly exitCode?: number;
  /** For GitHub Actions. */
  readonly outputs?: Readonly<Record<string, string>>;
  readonly summary?: string;
}

/** Does a command's work, shows its progress and reply, and sets the exit code. */
export type Perform = (
  work: (common: CommonOptions, stopProgress?: () => void) => Promise<CommandReply>,
) => Promise<void>;

export type Register = (program: Command, perform: Perform) => void;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  imgbuild ${line}`).join('\n')}`;
}

/** Lists take commas, spaces or a repeated flag. The path of a layout may hold a space. */
export function list(value: string, earlier: readonly string[] = []): string[] {
  const isOneLayout = /^oci:/.test(value) && !/[,\n]|\soci:/.test(value);
  return [...earlier, ...(isOneLayout ? [value] : value.split(/[\s,]+/).filter(Boolean))];
}

/** A list of paths, unless the whole value is one. */
export function paths(value: string, earlier: readonly string[] = []): string[] {
  return existsSync(value) ? [...earlier, value] : list(value, earlier);
}

/** For values that hold commas and spaces of their own. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(value: string): number {
  if (/^[1-9]\d{0,8}$/.test(value.trim())) return Number(value);
  throw new InvalidArgumentError('Give a whole number above zero.');
}

export const archOption = (description: string): Option =>
  new Option('--arch <list...>', `${description}; "native" is this machine's`).argParser(list);
export const mockOption = (): Option =>
  new Option('--mock', 'practice: write to the mock repositories ("mock-…" by default), never to the real ones');
export const onDiskOption = (): Option =>
  new Option('--on-disk', 'use the store in .imgbuild/store instead of the configured repositories');
export const dateOption = (): Option => new Option('--date <YYYY-MM-DD>', 'use this date instead of today');
export const lockOption = (): Option =>
  new Option('--lock <file>', 'use the date, source commits and base images in this lock file, from "plan --out"');
export const revisionOption = (): Option =>
  new Option(
    '--revision <n>',
    'number another release on the same day; 2 gives the date YYYY-MM-DD.2, and "next" takes the next free number if the images have changed',
  ).argParser((value) => (value.trim().toLowerCase() === 'next' ? 'next' : wholeNumber(value)));
