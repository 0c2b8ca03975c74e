import { constants } from 'node:os';
import { escapeCommands, writeJobSummary, writeStepOutputs } from '../adapters/github/step-files.js';
import { readCiEnvironment } from '../base/ci.js';
import { describeError, describeProblem, failure, ImgbuildError, systemCode } from '../base/errors.js';
import { hideCredentials } from '../base/names/url.js';
import { printable } from '../base/text.js';
import type { CommonOptions } from '../index.js';
import type { CommandReply, Perform } from './command.js';
import { writeOutput } from './output.js';
import { Progress } from './progress.js';

const EXIT_CODES = { done: 0, failed: 1, usage: 2, refused: 3 };
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface GlobalFlags {
  readonly C?: string;
  readonly json?: boolean;
  readonly verbose?: boolean;
}

/** One command from start to exit code. Results go to stdout, and all else to stderr. */
export class Invocation {
  readonly #flags: GlobalFlags;
  readonly #ci = readCiEnvironment(process.env);
  readonly #progress: Progress;
  readonly #interruption = new AbortController();
  #signalExitCode?: number;

  constructor(flags: GlobalFlags) {
    this.#flags = flags;
    this.#progress = new Progress(flags.verbose === true);
  }

  async perform(work: Parameters<Perform>[0]): Promise<number> {
    for (const name of SIGNALS) process.on(name, this.#interrupt);
    try {
      const { signal } = this.#interruption;
      const common: CommonOptions = { cwd: this.#flags.C, signal, onEvent: (event) => this.#progress.show(event) };
      const reply = await work(common, () => this.#progress.stop());
      this.#progress.stop();
      await this.#print(reply);
      return reply.exitCode ?? EXIT_CODES[reply.outcome ?? 'done'];
    } catch (thrown) {
      this.#progress.stop();
      const error = this.#explain(thrown);
      for (const problem of error.problems) this.#progress.showError(describeProblem(problem), problem.location);
      const { kind, code, message, hint, problems } = error;
      // The error is on stderr and in the exit code, even if stdout takes nothing.
      if (this.#flags.json) await printJson({ error: { kind, code, message, hint, problems } }).catch(() => undefined);
      return this.#signalExitCode ?? EXIT_CODES[kind];
    } finally {
      for (const name of SIGNALS) process.off(name, this.#interrupt);
    }
  }

  readonly #interrupt = (name: (typeof SIGNALS)[number]): void => {
    if (this.#signalExitCode !== undefined) process.exit(this.#signalExitCode);
    this.#signalExitCode = 128 + constants.signals[name];
    this.#interruption.abort(
      failure('interrupted', 'interrupted', { hint: 'Run the command again to finish what is left.' }),
    );
  };

  async #print({ json, text, outputs, summary }: CommandReply): Promise<void> {
    const { env } = process;
    try {
      if (outputs) await writeStepOutputs(outputs, env);
      if (summary) await writeJobSummary(summary, env);
    } catch (error) {
      this.#progress.show({ type: 'warning', message: `cannot write GitHub's step files: ${describeError(error)}` });
    }
    if (this.#flags.json) await printJson(json);
    else if (text)
      await writeOutput(`${this.#ci.isGithubActions ? escapeCommands(printable(text)) : printable(text)}\n`);
  }

  #explain(thrown: unknown): ImgbuildError {
    const error: unknown = this.#interruption.signal.aborted ? this.#interruption.signal.reason : thrown;
    if (error instanceof ImgbuildError) return error;
    const message = hideCredentials(describeError(error));
    if (/^E[A-Z]+$/.test(systemCode(error) ?? ''))
      return failure('system-error', message, { hint: "Check the path's permissions, and the room on its disk." });
    if (this.#flags.verbose && error instanceof Error)
      this.#progress.show({ type: 'debug', message: error.stack ?? '' });
    return failure('internal-error', message, { hint: 'This is a bug in imgbuild; --verbose shows where.' });
  }
}

function printJson(value: unknown): Promise<void> {
  return writeOutput(`${JSON.stringify(value, null, 2).replaceAll('##[', '#\\u0023[')}\n`);
}
