import { readlink } from 'node:fs/promises';
import { hostname } from 'node:os';
import { digestHex, hashContent } from '../../base/names/digest.js';
import { isAlive } from '../../base/process.js';

const HOUR_MS = 3_600_000;
/** Whether a process on another machine still runs cannot be known. */
const FOREIGN_HOURS = 48;
const USER = /-([0-9a-f]{12})-(\d+)-(\d+)$/;

/** The end of a tag that marks an image as one that this process uses: the machine, the process and the hour. */
export async function ownTagSuffix(): Promise<string> {
  return `-${await machine()}-${process.pid}-${currentHour()}`;
}

/** The names whose process has ended, and those that name no process. */
export async function abandonedNames(names: readonly string[]): Promise<string[]> {
  const here = await machine();
  return names.filter((name) => {
    const [, owner, pid, hour] = USER.exec(name) ?? [];
    if (owner === undefined) return true;
    return owner === here ? !isAlive(Number(pid)) : currentHour() - Number(hour) > FOREIGN_HOURS;
  });
}

/** Containers that share an engine and a host name still do not see each other's processes. */
async function machine(): Promise<string> {
  const processes = await readlink('/proc/self/ns/pid').catch(() => '');
  return digestHex(hashContent(`${hostname()} ${processes}`)).slice(0, 12);
}

function currentHour(): number {
  return Math.floor(Date.now() / HOUR_MS);
}
