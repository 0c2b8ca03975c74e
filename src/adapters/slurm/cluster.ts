import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { failure } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { runProgram } from '../../base/process.js';
import { shellWord } from '../../base/shell-word.js';
import { formatSeconds } from '../../base/text.js';
import { withTimeout } from '../../base/timeout.js';

/** sshd starts to drop connections when ten are logging in at once. */
const MOST_CONNECTIONS = 4;
const ANSWER_SECONDS = 120;
/** A login node's start-up files may print something first. */
const START = 'imgbuild-answer-starts\n';
const MOST_BYTES_BEFORE_START = 1_000_000;
const SSH_OPTIONS = ['BatchMode=yes', 'ConnectTimeout=30', 'ServerAliveInterval=15'].flatMap((each) => ['-o', each]);
/** sbatch hands its environment to the job, so it gets only what Slurm and the runtimes need. */
const INHERITED =
  /^(PATH|LD_LIBRARY_PATH|HOME|USER|LOGNAME|LANG|SLURM_CONF(_SERVER)?|SSL_CERT_(FILE|DIR)|(SBATCH|APPTAINER|ENROOT|XDG)_\w+|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

/** Any text as one word of a POSIX shell. */
export function quote(text: string): string {
  if (text.includes('\0')) throw failure('slurm-failed', 'a value for the job has a NUL character in it');
  return shellWord(text);
}

/**
 * The machine that has Slurm's programs: this one, or a login node. Scripts reach `sh` on its standard input, so
 * nothing in them is on a command line or is read by the account's own shell.
 */
export class Cluster {
  readonly #name: string;
  readonly #command: readonly [string, ...string[]];
  readonly #env: Environment;
  readonly #limit = pLimit(MOST_CONNECTIONS);

  constructor(ssh: string | undefined, env: Environment) {
    this.#name = ssh ?? 'this machine';
    this.#command = ssh ? ['ssh', '-T', ...SSH_OPTIONS, '--', ssh, 'sh', '-s'] : ['sh', '-s'];
    this.#env = ssh ? env : Object.fromEntries(Object.entries(env).filter(([name]) => INHERITED.test(name)));
  }

  /** Gives what the script printed. It ends at the first command that fails. `purpose` follows "cannot". */
  async run(purpose: string, script: string, signal: AbortSignal): Promise<string> {
    const silent = failure(
      'slurm-failed',
      `cannot ${purpose}: no answer from ${this.#name} in ${formatSeconds(ANSWER_SECONDS)}`,
    );
    const output = await this.#limit(() =>
      withTimeout(ANSWER_SECONDS, silent, signal, (limited) => this.#execute(purpose, this.#command, script, limited)),
    );
    return output.slice(this.#findStart(purpose, output));
  }

  /** For output of any size and kind, which is kept in `file`. */
  async download(purpose: string, script: string, file: string, signal: AbortSignal): Promise<Readable> {
    await this.#limit(() =>
      this.#execute(purpose, ['sh', '-c', 'exec "$@" >"$0"', file, ...this.#command], script, signal),
    );
    const head = await buffer(createReadStream(file, { end: MOST_BYTES_BEFORE_START }));
    return createReadStream(file, { start: this.#findStart(purpose, head) });
  }

  async #execute(
    purpose: string,
    [program, ...args]: readonly [string, ...string[]],
    script: string,
    signal: AbortSignal,
  ): Promise<string> {
    // The braces keep a script that arrives in part from running at all.
    const input = `{\nset -e\nprintf %s ${quote(START)}\n${script}\n} </dev/null\n`;
    const { exitCode, stdout, stderr } = await runProgram(program, args, { env: this.#env, signal, input });
    if (exitCode === 0) return stdout;
    const said = stderr.trim().split(/\r?\n/).slice(-3).join('; ').slice(0, 500) || `exit code ${exitCode}`;
    const hints: Record<number, string> = {
      127: 'Put Slurm\'s programs on the PATH there, or name a login node in "slurm.ssh".',
      255: 'Check that ssh reaches it without asking a question.',
    };
    throw failure('slurm-failed', `cannot ${purpose} on ${this.#name}: ${said}`, { hint: hints[exitCode] });
  }

  #findStart(purpose: string, output: string | Buffer): number {
    const index = output.indexOf(START);
    if (index >= 0) return index + START.length;
    throw failure('slurm-failed', `cannot ${purpose}: ${this.#name} did not run the command`, {
      hint: 'The account must be allowed to run "sh".',
    });
  }
}
