import { styleText } from 'node:util';
import type { Location } from '../base/errors.js';
import type { ImgbuildEvent } from '../base/events.js';
import { formatSeconds, printable } from '../base/text.js';
import { annotation, defuse, isActions } from '../outside/github/step-files.js';
import { Transfers } from './transfers.js';

const FRAME_MS = 100;
const PLAIN_REPORT_MS = 5000;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const MARKS = { done: ['green', '✓'], skipped: ['dim', '-'], failed: ['red', '✗'] } as const;

type Style = Parameters<typeof styleText>[0];
type Screen = ((frame: string) => void) & { clear(): void; done(): void };

/** Shows events on stderr: a live view of the running tasks in a terminal, and plain lines elsewhere. */
export class Progress {
  readonly #verbose: boolean;
  readonly #isLive = process.stderr.columns > 0 && process.env.TERM !== 'dumb' && !process.env.CI;
  readonly #running = new Map<string, { since: number; step: string }>();
  readonly #transfers = new Transfers();
  #screen?: Screen;
  #timer?: NodeJS.Timeout;

  constructor(verbose: boolean) {
    this.#verbose = verbose;
  }

  show(event: ImgbuildEvent): void {
    switch (event.type) {
      case 'task-start':
        this.#running.set(event.task, { since: performance.now(), step: event.message });
        if (!this.#isLive) this.#line(`> ${event.task}: started (${event.message})`);
        return this.#animate();
      case 'task-step': {
        const task = this.#running.get(event.task);
        if (task) task.step = event.message;
        return this.#isLive || this.#verbose || !event.message.startsWith('[')
          ? undefined
          : this.#line(`  ${event.task}: ${event.message.slice(0, 160)}`);
      }
      case 'task-output':
        return this.#verbose ? this.#line(`  ${event.task} | ${event.line}`) : undefined;
      case 'task-end':
        return this.#showEnd(event);
      case 'transfer':
        this.#transfers.note(event);
        return this.#animate();
      case 'warning':
        if (isActions(process.env)) return this.#write(annotation('warning', printable(event.message)));
        return this.#line(event.message, ['yellow', 'warning:']);
      default:
        return event.type === 'notice' || this.#verbose ? this.#line(event.message) : undefined;
    }
  }

  showError(message: string, location?: Location): void {
    if (isActions(process.env)) this.#write(annotation('error', printable(message), location));
    else this.#line(message, ['red', 'error:']);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#screen?.clear();
    this.#screen?.done();
    this.#screen = this.#timer = undefined;
  }

  #showEnd({ task, outcome, message, details = [] }: Extract<ImgbuildEvent, { type: 'task-end' }>): void {
    this.#running.delete(task);
    // The summary lists what needed no work.
    if (outcome === 'skipped' && !message.includes(':') && !this.#verbose) return;
    this.#line([`${task}: ${message}`, ...details.map((line) => `    ${line}`)].join('\n'), MARKS[outcome]);
    if (outcome === 'failed' && isActions(process.env))
      this.#write(annotation('error', printable(`${task}: ${message}`)));
  }

  #animate(): void {
    if (this.#timer) return;
    const report = (): void => {
      const line = this.#transfers.describe();
      if (line) this.#line(line);
    };
    this.#timer = setInterval(
      this.#isLive ? () => void this.#draw() : report,
      this.#isLive ? FRAME_MS : PLAIN_REPORT_MS,
    ).unref();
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
    const lines = [...rows, this.#transfers.describe()]
      .filter(Boolean)
      .map((row) => `${spinner} ${printable(row).replace(/\s/g, ' ')}`);
    if (lines.length === 0) this.#screen.clear();
    else this.#screen(lines.map((line) => line.slice(0, process.stderr.columns - 1)).join('\n'));
  }

  #line(text: string, [style, mark]: readonly [Style, string] | [] = []): void {
    const prefix = style && mark ? `${styleText(style, mark, { stream: process.stderr })} ` : '';
    this.#write(prefix + (isActions(process.env) ? defuse(printable(text)) : printable(text)));
  }

  #write(text: string): void {
    this.#screen?.clear();
    process.stderr.write(`${text}\n`);
  }
}
