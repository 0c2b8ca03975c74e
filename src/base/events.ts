import { setMaxListeners } from 'node:events';
import { readCiEnvironment, type CiEnvironment } from './ci.js';

/** How a task ended. `skipped` covers work that was not needed as well as work that could not start. */
export type TaskOutcome = 'done' | 'skipped' | 'failed';

export interface MessageEvent {
  readonly type: 'notice' | 'warning' | 'debug';
  readonly message: string;
  /** Messages with one `topic` say the same, each of its own `subject`: a flavor, an image or a file. */
  readonly about?: { readonly subject: string; readonly topic: string };
}

/** A warning that may hold for many flavors or files. `topic` is what it says, with the subject left out. */
export function warningAbout(subject: string, topic: string, message = `${subject}: ${topic}`): MessageEvent {
  return { type: 'warning', message, about: { subject, topic } };
}

/** What the library reports while it works. `task` names one unit of work, such as `jax final arm64`. */
export type ImgbuildEvent =
  | MessageEvent
  | { readonly type: 'task-start' | 'task-step'; readonly task: string; readonly message: string }
  | {
      /** How far a task has come, up to ten times a second. Each one replaces the one before. */
      readonly type: 'task-progress';
      readonly task: string;
      readonly message: string;
    }
  | {
      /** Of the images that a run has to build, how many it is finished with, whatever came of them. */
      readonly type: 'image-count';
      readonly finished: number;
      readonly total: number;
    }
  | { readonly type: 'task-output'; readonly task: string; readonly line: string }
  | {
      readonly type: 'task-end';
      readonly task: string;
      readonly outcome: TaskOutcome;
      readonly message: string;
      /** Why a skipped task was held back. `message` says it too. Absent when there was nothing to do. */
      readonly reason?: string;
      /** Lines that explain a failure. */
      readonly details?: readonly string[];
    }
  | {
      /** One blob on its way. `bytes` counts from its start, and goes back when an upload has to start over. */
      readonly type: 'transfer';
      readonly repository: string;
      readonly digest: string;
      readonly bytes: number;
      readonly total: number;
    };

export type Environment = Readonly<Record<string, string | undefined>>;

/** What every step is handed in place of process-wide state. */
export interface RunContext {
  readonly env: Environment;
  readonly ci: CiEnvironment;
  readonly signal: AbortSignal;
  readonly emit: (event: ImgbuildEvent) => void;
}

export interface ContextOptions {
  /** Default: `process.env`. */
  readonly env?: Environment;
  readonly signal?: AbortSignal;
  readonly onEvent?: (event: ImgbuildEvent) => void;
}

export function runContext(options: ContextOptions = {}): RunContext {
  // A signal of our own, so that the many listeners of parallel work do not trip the caller's leak warning.
  const signal = AbortSignal.any(options.signal ? [options.signal] : []);
  setMaxListeners(0, signal);
  const env = options.env ?? process.env;
  return { env, ci: readCiEnvironment(env), signal, emit: options.onEvent ?? (() => undefined) };
}
