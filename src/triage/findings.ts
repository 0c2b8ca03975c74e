import type { Commit } from '../adapters/git/history.js';
import type { Thread } from '../adapters/github/threads.js';
import type { ImageDiff } from '../inspect/diff.js';
import type { ProbeOutcome } from './bisect.js';

export const TRIAGE_VERSION = 1;

/** A released image. */
export interface TriageRelease {
  /** Its tag, or what it was given as. */
  readonly name: string;
  /** `repository@digest`. */
  readonly ref: string;
}

/** The one failing cell that the search goes by. */
export interface Symptom {
  readonly suite: string;
  readonly arch: string;
  readonly cell: string;
  readonly reason?: string;
}

export interface Suspect extends Commit {
  readonly source: string;
  readonly url?: string;
}

export interface Probe {
  readonly what: string;
  readonly outcome: ProbeOutcome;
  /** Known from a stored verdict, or from before an interruption. */
  readonly reused: boolean;
}

export interface TriageCause {
  /**
   * `commit`: one commit is at fault. `range`: one of several, with the others not building. `base`: the base image.
   * `other`: no source is. `unconfirmed`: the bad end passes, or the good end fails.
   */
  readonly cause: 'commit' | 'range' | 'base' | 'other' | 'unconfirmed';
  readonly summary: string;
  readonly suspects?: readonly Suspect[];
  /** A command that shows the failure. */
  readonly reproduce?: string;
}

export interface TriageReport extends TriageCause {
  readonly version: typeof TRIAGE_VERSION;
  readonly flavor: string;
  readonly symptom?: Symptom;
  readonly lastGood: TriageRelease;
  readonly firstBad: TriageRelease;
  readonly diff?: ImageDiff;
  readonly probes: readonly Probe[];
  /** How many times the suite was really run. */
  readonly testRuns: number;
}

export interface TriageResult extends TriageReport {
  readonly markdown: string;
  readonly files: readonly string[];
  readonly issue?: Thread;
}
