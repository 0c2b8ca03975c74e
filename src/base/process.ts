import { spawn } from 'node:child_process';
import { access, constants } from 'node:fs/promises';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { failure, systemCode, usageError } from './errors.js';
import type { Environment } from './events.js';
import { readLines } from './lines.js';
import type { Redact } from './redact.js';
import { GRACE_SECONDS, watchGroup } from './watchdog.js';

const GRACE_MS = GRACE_SECONDS * 1000;

export interface ProgramOptions {
  readonly env: Environment;
  readonly signal: AbortSignal;
  readonly cwd?: string;
  readonly input?: string | Uint8Array;
  /** Takes both streams line by line, and the result then holds neither: a build's output has no bound. */
  readonly onLine?: (line: string) => void;
  /** Masks a line that is so long that `onLine` gets it in pieces. */
  readonly redact?: Redact;
}

export interface ProgramResult {
  /** 128 when a signal ended the program. */
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

/**
 * Runs a program without a shell. A bad exit code is a result, not an error.
 * An abort ends the program and all that it started, waits for that, and throws the signal's reason.
 */
export async function runProgram(
  program: string,
  args: readonly string[],
  { env, signal, cwd, input, onLine, redact }: ProgramOptions,
): Promise<ProgramResult> {
  signal.throwIfAborted();
  // A process group of its own: `docker` hands the work to a plugin, which must get the signal too.
  const { child, release } = watchGroup(() =>
    spawn(program, args, { env, cwd, detached: process.platform !== 'win32' }),
  );
  const stdout = capture(child.stdout, onLine, redact);
  const stderr = capture(child.stderr, onLine, redact);
  // A program may exit without reading its input; its exit code tells the rest.
  child.stdin.on('error', () => undefined).end(input);

  const signalGroup = (name: NodeJS.Signals): void => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, name);
    } catch {
      child.kill(name);
    }
  };
  let killTimer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    signalGroup('SIGTERM');
    killTimer = setTimeout(signalGroup, GRACE_MS, 'SIGKILL');
  };
  signal.addEventListener('abort', stop, { once: true });
  // A program that it left running in the background may hold the streams open for ever.
  let drainTimer: NodeJS.Timeout | undefined;
  const stopReading = (): void => [child.stdout, child.stderr].forEach((stream) => stream.destroy());
  if (onLine) child.once('exit', () => (drainTimer = setTimeout(stopReading, GRACE_MS)));

  try {
    const exitCode = await new Promise<number>((resolve, reject) => {
      child.once('error', reject).once('close', (code) => resolve(code ?? 128));
    });
    signal.throwIfAborted();
    return { exitCode, stdout: stdout(), stderr: stderr() };
  } catch (cause) {
    if (signal.aborted) throw signal.reason;
    if (systemCode(cause) !== 'ENOENT')
      throw failure('program-failed', `cannot run ${program}: ${systemCode(cause) ?? ''}`, { cause });
    throw failure('program-missing', `cannot run ${program}: not found`, {
      hint: 'Install it, or add it to PATH.',
      cause,
    });
  } finally {
    signal.removeEventListener('abort', stop);
    clearTimeout(killTimer);
    clearTimeout(drainTimer);
    release();
  }
}

function capture(stream: Readable, onLine: ProgramOptions['onLine'], redact: Redact | undefined): () => string {
  const chunks: Buffer[] = [];
  if (onLine) readLines(stream, onLine, redact);
  else stream.on('data', (chunk: Buffer) => chunks.push(chunk));
  return () => Buffer.concat(chunks).toString();
}

/** Why a program failed, in one line. */
export function lastWords({ stderr, exitCode }: ProgramResult): string {
  return stderr.trim().split('\n').at(-1)?.trim().slice(0, 500) || `exit code ${exitCode}`;
}

/** Throws unless PATH has the program that a setting needs. Does not start it. */
export async function requireProgram(program: string, env: Environment, setting: string, hint: string): Promise<void> {
  const name = process.platform === 'win32' ? `${program}.exe` : program;
  const files = (env.PATH ?? '').split(path.delimiter).map((folder) => path.join(folder, name));
  const found = await Promise.allSettled(files.map((file) => access(file, constants.X_OK)));
  if (found.some(({ status }) => status === 'fulfilled')) return;
  throw usageError('program-missing', `"${setting}" needs ${program}, which is not installed`, { hint });
}

/** Whether a process with this id exists, whoever owns it. */
export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) !== 'ESRCH';
  }
}
