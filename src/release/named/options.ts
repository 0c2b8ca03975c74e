import type { NamedRelease } from '../../catalog/named-releases/record.js';
import type { PublishedImage } from '../publish/options.js';
import type { Refusal } from '../write/refusal.js';

/** The value of `from` for a hotfix: the images that `--from-release` has built. */
export const BUILDS = 'builds';

export interface NamedReleaseOptions {
  readonly name: string;
  /** Names or globs. Default: every flavor that has suites and is not experimental. */
  readonly flavors?: readonly string[];
  /** `verified` (the default), a channel, a date, or `builds` for a hotfix. */
  readonly from?: string;
  readonly dryRun?: boolean;
  /** The file for the Markdown notes. Default: `.imgbuild/releases/NAME.md`. */
  readonly notes?: string;
  /** Only read the release that has this name, and give its notes. */
  readonly show?: boolean;
}

export interface FlavorRefusal extends Refusal {
  /** Absent when it is about the whole release. */
  readonly flavor?: string;
}

export interface NamedReleaseResult {
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly dryRun: boolean;
  readonly name: string;
  /** It went on with the record of an interrupted command. */
  readonly resumed: boolean;
  readonly refusals: readonly FlavorRefusal[];
  readonly images: readonly PublishedImage[];
  /** In a dry run, the record that would be stored. */
  readonly release?: NamedRelease;
  /** As Markdown. */
  readonly notes?: string;
  readonly notesFile?: string;
}
