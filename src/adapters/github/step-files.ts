import { randomBytes } from 'node:crypto';
import { appendFile } from 'node:fs/promises';
import type { Location } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { statIfExists } from '../../base/files/read.js';

/** Over 1 MiB, GitHub drops a step's whole summary. */
const MAX_SUMMARY_BYTES = 1024 * 1024 - 100;

export async function writeStepOutputs(outputs: Readonly<Record<string, string>>, env: Environment): Promise<void> {
  if (!env.GITHUB_OUTPUT) return;
  // Nothing in this file is escaped, so no value may be able to guess the delimiter.
  const delimiter = `imgbuild_${randomBytes(16).toString('hex')}`;
  const entries = Object.entries(outputs).map(([name, value]) => `${name}<<${delimiter}\n${value}\n${delimiter}\n`);
  await appendFile(env.GITHUB_OUTPUT, entries.join(''));
}

export async function writeJobSummary(markdown: string, env: Environment): Promise<void> {
  const file = env.GITHUB_STEP_SUMMARY;
  if (!file) return;
  const room = MAX_SUMMARY_BYTES - ((await statIfExists(file))?.size ?? 0);
  const bytes = Buffer.from(`${markdown}\n\n`);
  if (bytes.length <= room) return appendFile(file, bytes);
  if (room > 0)
    await appendFile(file, `${bytes.subarray(0, bytes.lastIndexOf('\n', room) + 1).toString()}\n(cut short)\n`);
}

/** A workflow command that puts a message on the run's page. */
export function annotation(level: 'error' | 'warning', message: string, location?: Location): string {
  const encode = (text: string, special: RegExp): string =>
    text.replace(special, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);
  const file =
    location && ` file=${encode(location.file, /[%\r\n:,]/g)}${location.line ? `,line=${location.line}` : ''}`;
  return `::${level}${file ?? ''}::${encode(message, /[%\r\n]/g)}`;
}

/** The runner obeys any line that starts like a workflow command, wherever its text came from. */
export function escapeCommands(text: string): string {
  return text.replace(/^(\s*):(?=:)/gm, '$1: ').replaceAll('##[', '## [');
}
