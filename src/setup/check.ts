import { describeError, ImgbuildError } from '../base/errors.js';

export interface Check {
  readonly name: string;
  readonly status: 'ok' | 'warning' | 'problem';
  readonly message: string;
  readonly fix?: string;
}

export type CheckResult = Omit<Check, 'name'>;

/** An error that users can act on becomes the check's problem. */
export async function check(name: string, examine: () => Promise<CheckResult>): Promise<Check> {
  try {
    return { name, ...(await examine()) };
  } catch (error) {
    if (!(error instanceof ImgbuildError)) throw error;
    return error.hint
      ? { name, status: 'problem', message: error.message, fix: error.hint }
      : { name, status: 'problem', message: describeError(error), fix: 'Fix that, and run "imgbuild doctor" again.' };
  }
}
