import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { text } from 'node:stream/consumers';

const running = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of running) child.kill();
});

/** Runs a program with its progress on this terminal, and gives what it printed. Throws if it fails. */
export async function capture(
  program: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
  onProgress?: (text: string) => void,
): Promise<string> {
  const options = { env: { ...process.env, ...env } };
  const child = onProgress
    ? spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] })
    : spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'inherit'] });
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    process.stderr.write(text);
    onProgress?.(text);
  });
  running.add(child);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  running.delete(child);
  if (code !== 0) throw new Error(`${output}\n${[program, ...args].join(' ')} ended with ${code}`);
  return output.trim();
}

/** Makes a signal run the exit handlers, which stop what was started. */
export function exitOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }
}

/** Prints a heading before the action, and its time after it. */
export async function step<T>(title: string, action: () => Promise<T>): Promise<T> {
  console.log(`\n== ${title}`);
  const start = performance.now();
  const result = await action();
  console.log(`== ${title}: ${Math.round((performance.now() - start) / 1000)} s`);
  return result;
}
