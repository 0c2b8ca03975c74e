import { readFileSync, readlinkSync } from 'node:fs';
import { chmod, lstat, mkdir, mkdtemp, readdir, rm, utimes } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import path from 'node:path';
import { systemCode } from '../errors.js';
import { hashContent } from '../names/digest.js';
import { isAlive } from '../process.js';
import { listFolder, unlessMissing } from './read.js';

/** `imgbuild-<machine>-<process id>-<random>`. */
const OWNED_NAME = /^imgbuild-([0-9a-f]{12}-\d+)-\w{6}$/;
/** Earlier versions named no owner. */
const ANY_NAME = /^imgbuild-([0-9a-f]{12}-\d+-)?\w{6}$/;
const RENEW_MS = 60_000;
/** Long enough for clocks that differ, and for a machine that sleeps overnight. */
const ABANDONED_MS = 24 * 3_600_000;

let machine: string | undefined;

/** Runs the work with an empty folder that only this user can read, and removes it afterwards. */
export async function inTemporaryFolder<T>(work: (folder: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  await mkdir(parent, { recursive: true });
  await removeAbandoned(parent, OWNED_NAME);
  const folder = await mkdtemp(path.join(parent, `imgbuild-${nameThisProcess()}-`));
  const renew = (): void => void utimes(folder, new Date(), new Date()).catch(() => undefined);
  const renewal = setInterval(renew, RENEW_MS).unref();
  try {
    return await work(folder);
  } finally {
    clearInterval(renewal);
    await removeTree(folder);
  }
}

/** Removes what killed commands left in a folder. */
export async function removeAbandoned(parent: string, names = ANY_NAME): Promise<void> {
  for (const name of (await readdir(parent).catch(() => [])).filter((entry) => names.test(entry))) {
    const folder = path.join(parent, name);
    try {
      if (await isAbandoned(folder)) await removeTree(folder);
    } catch {
      // Another command is removing it too, or it is another user's. Neither concerns this command's work.
    }
  }
}

/** `<machine>-<process id>`, to mark what this process must remove. */
export function nameThisProcess(): string {
  return `${identifyMachine()}-${process.pid}`;
}

/** Undefined for a process of another machine. */
export function hasEnded(processName: string): boolean | undefined {
  const [owner, pid] = processName.split('-');
  return owner === identifyMachine() ? !isAlive(Number(pid)) : undefined;
}

async function isAbandoned(folder: string): Promise<boolean> {
  const ended = hasEnded(OWNED_NAME.exec(path.basename(folder))?.[1] ?? '');
  if (ended === false) return false;
  const { uid, mtimeMs } = await lstat(folder);
  return uid === (process.getuid?.() ?? uid) && (ended ?? Date.now() - mtimeMs > ABANDONED_MS);
}

/** Names the place where a process id has a meaning. Containers and machines can share a host name and a folder. */
function identifyMachine(): string {
  return (machine ??= hashContent(`${hostname()} ${describeProcessTable()}`).slice(-12));
}

function describeProcessTable(): string {
  try {
    return `${readlinkSync('/proc/self/ns/pid')} ${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')}`;
  } catch {
    return 'not Linux';
  }
}

export async function removeTree(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  try {
    await remove();
  } catch (error) {
    if (systemCode(error) !== 'EACCES') throw error;
    // A copy of a context or a suite's results may hold read-only folders.
    await makeWritable(folder);
    await remove();
  }
}

async function makeWritable(folder: string): Promise<void> {
  if (!(await unlessMissing(lstat(folder)))?.isDirectory()) return;
  await unlessMissing(chmod(folder, 0o700));
  for (const name of await listFolder(folder)) await makeWritable(path.join(folder, name));
}
