import type { ErrorCode } from './error-codes.js';

/** `usage`: wrong input, nothing written. `failed`: some work went wrong. `refused`: a guard said no. */
export type ErrorKind = 'usage' | 'failed' | 'refused';

export interface Location {
  readonly file: string;
  readonly line?: number;
}

/** One thing that is wrong: its cause, where it is, and what to do about it. */
export interface Problem {
  readonly message: string;
  readonly hint?: string;
  readonly location?: Location;
}

export interface ErrorDetails extends Omit<Problem, 'message'> {
  readonly cause?: unknown;
}

/** An error that users can act on. The CLI shows it without a stack trace. */
export class ImgbuildError extends Error implements Problem {
  override readonly name: string = 'ImgbuildError';
  readonly kind: ErrorKind;
  /** Stable, for scripts. Messages may be reworded. */
  readonly code: ErrorCode;
  readonly hint?: string;
  readonly location?: Location;

  constructor(kind: ErrorKind, code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, { cause: details.cause });
    this.kind = kind;
    this.code = code;
    this.hint = details.hint;
    this.location = details.location;
  }

  get problems(): readonly Problem[] {
    return [{ message: this.message, hint: this.hint, location: this.location }];
  }
}

/** Every mistake found in the user's files, so that one run is enough to fix them all. */
export class InvalidFilesError extends ImgbuildError {
  readonly #problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    super('usage', 'invalid-file', problems.map(describeProblem).join('\n'));
    this.#problems = problems;
  }

  override get problems(): readonly Problem[] {
    return this.#problems;
  }
}

export function usageError(code: ErrorCode, message: string, details?: ErrorDetails): ImgbuildError {
  return new ImgbuildError('usage', code, message, details);
}

export function failure(code: ErrorCode, message: string, details?: ErrorDetails): ImgbuildError {
  return new ImgbuildError('failed', code, message, details);
}

function describeLocation({ file, line }: Location): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function describeProblem({ message, hint, location }: Problem): string {
  return `${location ? `${describeLocation(location)}: ` : ''}${message}${hint ? `. ${hint}` : ''}`;
}

/** Any thrown value as one line of cause and remedy. */
export function describeError(error: unknown): string {
  if (error instanceof ImgbuildError) return error.problems.map(describeProblem).join('\n');
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a Node.js system error, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
