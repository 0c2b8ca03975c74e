import { spawn } from 'node:child_process';
import { Socket } from 'node:net';

/** How long a program has between SIGTERM and SIGKILL. */
export const GRACE_SECONDS = 5;

/** Each line names the process groups that are running. The input ends when this process does, however it ends. */
const SCRIPT = `
while read -r line; do groups=$line; done
for signal in TERM ${'0 '.repeat(GRACE_SECONDS - 1)}KILL; do
  left=
  for group in $groups; do kill -s $signal -- "-$group" && left="$left $group"; done
  groups=$left
  [ -n "$groups" ] || exit 0
  command -p sleep 1
done`;

const groups = new Set<number>();
let watchdog: Socket | undefined;

/**
 * Starts a program that leads a process group, and sees to it that the group ends if this process dies before `release`.
 * No handler runs after SIGKILL, so that takes another process.
 */
export function watchGroup<T extends { readonly pid?: number }>(start: () => T): { child: T; release: () => void } {
  // Windows ends a process's children with it.
  if (process.platform !== 'win32') watchdog ??= startWatchdog();
  const child = start();
  const { pid } = child;
  if (pid === undefined) return { child, release: () => undefined };
  groups.add(pid);
  report();
  const release = (): void => {
    groups.delete(pid);
    report();
  };
  return { child, release };
}

function report(): void {
  watchdog?.write(`${[...groups].join(' ')}\n`);
}

function startWatchdog(): Socket | undefined {
  const child = spawn('/bin/sh', ['-c', SCRIPT, 'imgbuild-watchdog'], {
    cwd: '/',
    env: {},
    // A signal to this process's whole group must not reach it.
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const forget = (): void => (watchdog = undefined);
  child.once('error', forget).once('exit', forget).unref();
  if (!(child.stdin instanceof Socket)) return undefined;
  return child.stdin.on('error', () => undefined).unref();
}
