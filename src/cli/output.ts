import { fstatSync, writeFileSync } from 'node:fs';
import { describeError, failure, systemCode } from '../base/errors.js';

const STDOUT = 1;

/** Writes all of the text to stdout, or fails. */
export async function writeOutput(text: string): Promise<void> {
  try {
    // Node's stream takes no notice when a file has room for only part of a write.
    if (fstatSync(STDOUT).isFile()) writeFileSync(STDOUT, text);
    else
      await new Promise<void>((resolve, reject) =>
        process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
      );
  } catch (cause) {
    // A reader such as `head` has taken what it wanted.
    if (systemCode(cause) === 'EPIPE' || systemCode(cause) === 'ECONNRESET') return;
    throw failure('system-error', `cannot write the result to stdout: ${describeError(cause)}`, {
      hint: 'The command has run, but its output is incomplete. Check the room on the disk that it goes to.',
      cause,
    });
  }
}
