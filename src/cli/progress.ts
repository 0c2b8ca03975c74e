import { styleText } from 'node:util';
import { annotation, escapeCommands } from '../adapters/github/step-files.js';
import { readCiEnvironment } from '../base/ci.js';
import type { Location } from '../base/errors.js';
import type { ImgbuildEvent, MessageEvent } from '../base/events.js';
import { count, formatSeconds, printable } from '../base/text.js';
import { RepeatedMessages } from './repeated-messages.js';
import { Transfers } from './transfers.js';

const FRAME_MS = 100;
const PLAIN_REPORT_MS = 5000;
/** Leaves room for a late timer, so that a log is never silent for a minute. */
const MAX_SILENCE_MS = 45_000;
const MAX_STEP_LENGTH = 160;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const MARKS = { done: ['green', '✓'], skipped: ['dim', '-'], failed: ['red', '✗'] } as const;

type Style = Parameters<typeof styleText>[0];
type Screen = ((frame: string) => void) & { clear(): void; done(): void };

interface RunningTask {
  readonly since: number;
  step: string;
  /** Its progress has changed since the last plain report. */
  hasNews?: boolean;
}

/** Shows events on stderr: a live view of the running tasks in a terminal, and plain lines elsewhere. */
export class Progress {
  readonly #verbose: boolean;
  readonly #ci = readCiEnvironment(process.env);
  readonly #isLive = process.stderr.columns > 0 && process.env.TERM !== 'dumb' && !this.#ci.isCi;
  readonly #running = new Map<string, RunningTask>();
  readonly #transfers = new Transfers();
  readonly #repeated = new RepeatedMessages();
  readonly #startedAt = performance.now();
  #wroteAt = this.#startedAt;
  /** Empty unless images are being built. */
  #imageCount = '';
  #screen?: Screen;
  #timer?: NodeJS.Timeout;

  constructor(verbose: boolean) {
    this.#verbose = verbose;
    // Work that is no task, such as planning, can be slow too.
    if (!this.#isLive) this.#animate();
  }

  show(event: ImgbuildEvent): void {
    switch (event.type) {
      case 'task-start':
        this.#showHeld();
        this.#running.set(event.task, { since: performance.now(), step: event.message });
        if (!this.#isLive) this.#line(`> ${event.task}: started (${event.message})`);
        return this.#animate();
      case 'task-step': {
        const task = this.#running.get(event.task);
        if (task) task.step = event.message;
        return this.#isLive || this.#verbose ? undefined : this.#line(`  ${event.task}: ${shortened(event.message)}`);
      }
      case 'task-progress': {
        const task = this.#running.get(event.task);
        if (task) this.#running.set(event.task, { ...task, step: event.message, hasNews: true });
        return;
      }
      case 'image-count':
        this.#imageCount =
          event.finished < event.total ? `${event.finished} of ${count(event.total, 'image')} finished` : '';
        return;
      case 'task-output':
        return this.#verbose ? this.#line(`  ${event.task} | ${event.line}`) : undefined;
      case 'task-end':
        return this.#showEnd(event);
      case 'transfer':
        this.#transfers.note(event);
        return this.#animate();
      default:
        return !this.#verbose && this.#repeated.hold(event) ? undefined : this.#showMessage(event);
    }
  }

  showError(message: string, location?: Location): void {
    if (this.#ci.isGithubActions) this.#write(annotation('error', printable(message), location));
    else this.#line(message, ['red', 'error:']);
  }

  stop(): void {
    this.#showHeld();
    for (const event of this.#repeated.takeLate()) this.#showMessage(event);
    clearInterval(this.#timer);
    this.#screen?.clear();
    this.#screen?.done();
    this.#screen = this.#timer = undefined;
  }

  #showMessage({ type, message }: MessageEvent): void {
    if (type === 'notice' || (type === 'debug' && this.#verbose)) this.#line(message);
    if (type !== 'warning') return;
    if (this.#ci.isGithubActions) this.#write(annotation('warning', printable(message)));
    else this.#line(message, ['yellow', 'warning:']);
  }

  /** A held message waits for its repeats only until something else is shown. */
  #showHeld(): void {
    for (const event of this.#repeated.takeFresh()) this.#showMessage(event);
  }

  #showEnd({ task, outcome, message, reason, details = [] }: Extract<ImgbuildEvent, { type: 'task-end' }>): void {
    this.#running.delete(task);
    // The summary lists what needed no work.
    if (outcome === 'skipped' && !reason && !this.#verbose) return;
    this.#line([`${task}: ${message}`, ...details.map((line) => `    ${line}`)].join('\n'), MARKS[outcome]);
    if (outcome === 'failed' && this.#ci.isGithubActions)
      this.#write(annotation('error', printable(`${task}: ${message}`)));
  }

  #animate(): void {
    if (this.#timer) return;
    this.#timer = setInterval(
      this.#isLive ? () => void this.#draw() : () => this.#report(),
      this.#isLive ? FRAME_MS : PLAIN_REPORT_MS,
    ).unref();
  }

  #report(): void {
    const copying = this.#transfers.describe();
    if (copying) this.#line(copying);
    for (const [name, task] of this.#running) {
      if (task.hasNews) this.#line(`  ${name}: ${shortened(task.step)}`);
      task.hasNews = false;
    }
    const now = performance.now();
    if (now - this.#wroteAt < MAX_SILENCE_MS) return;
    const elapsed = (since: number): string => formatSeconds((now - since) / 1000);
    this.#line(`still working after ${elapsed(this.#startedAt)}${this.#imageCount && `, ${this.#imageCount}`}`);
    for (const [name, { since, step }] of this.#running)
      this.#line(`  ${name} (${elapsed(since)}): ${shortened(step)}`);
  }

  async #draw(): Promise<void> {
    const { createLogUpdate } = await import('log-update');
    if (!this.#timer) return;
    this.#screen ??= createLogUpdate(process.stderr, { showCursor: true });
    const now = performance.now();
    const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
    const width = Math.max(0, ...[...this.#running.keys()].map((task) => task.length));
    const rows = [...this.#running].map(
      ([task, { since, step }]) => `${task.padEnd(width)} ${formatSeconds((now - since) / 1000).padStart(6)}  ${step}`,
    );
    const lines = [...rows, this.#transfers.describe(), this.#imageCount]
      .filter(Boolean)
      .map((row) => `${spinner} ${printable(row).replace(/\s/g, ' ')}`);
    if (lines.length === 0) this.#screen.clear();
    else this.#screen(lines.map((line) => line.slice(0, process.stderr.columns - 1)).join('\n'));
  }

  #line(text: string, [style, mark]: readonly [Style, string] | [] = []): void {
    const prefix = style && mark ? `${styleText(style, mark, { stream: process.stderr })} ` : '';
    this.#write(prefix + (this.#ci.isGithubActions ? escapeCommands(printable(text)) : printable(text)));
  }

  #write(text: string): void {
    this.#showHeld();
    this.#screen?.clear();
    this.#wroteAt = performance.now();
    process.stderr.write(`${text}\n`);
  }
}

function shortened(step: string): string {
  return step.replace(/\s+/g, ' ').slice(0, MAX_STEP_LENGTH);
}
