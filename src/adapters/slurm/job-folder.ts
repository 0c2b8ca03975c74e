import path from 'node:path';
import { hasEnded, nameThisProcess } from '../../base/files/temporary.js';
import { quote, type Cluster } from './cluster.js';

/** The owner renews its mark whenever it asks for the job's state. */
const ABANDONED_MINUTES = 2;

/** The folders that this process is using. */
const held = new Set<string>();

/**
 * Takes a folder for the job: a new one, or the one that a killed command left. A command that is still following the
 * same job keeps its folder, and this one gets the next.
 */
export async function claimFolder(cluster: Cluster, stem: string, signal: AbortSignal): Promise<string> {
  for (let index = 1; ; index++) {
    const folder = `${stem}-${index}`;
    if (held.has(folder)) continue;
    held.add(folder);
    let isClaimed = false;
    try {
      isClaimed = await claim(cluster, folder, signal);
      if (isClaimed) return folder;
    } finally {
      if (!isClaimed) held.delete(folder);
    }
  }
}

export function releaseFolder(folder: string): void {
  held.delete(folder);
}

async function claim(cluster: Cluster, folder: string, signal: AbortSignal): Promise<boolean> {
  const self = nameThisProcess();
  const purpose = 'make a folder in slurm.dir';
  const place = quote(folder);
  const answer = await cluster.run(
    purpose,
    `mkdir -p ${quote(path.posix.dirname(folder))}
if [ ! -d ${place} ] && mkdir -m 700 ${place}; then : >${place}/owner-${self}; exit; fi
[ -d ${place} ] || exit 1
[ -O ${place} ] || { echo foreign; exit; }
cd ${place}
echo owner-* "$(find . -maxdepth 1 -name 'owner-*' -mmin +${ABANDONED_MINUTES})"`,
    signal,
  );
  if (answer === '') return true;
  const [, owner, stale] = /^owner-([\w-]+) (.*)/.exec(answer) ?? [];
  if (owner === undefined) return false;
  if (owner === self) return true;
  if (!(hasEnded(owner) ?? Boolean(stale))) return false;
  // Of two commands that rename the mark, one succeeds.
  const rename = `if cd ${place} && mv owner-${owner} owner-${self}; then touch owner-${self}; echo taken; fi`;
  return (await cluster.run(purpose, rename, signal)) !== '';
}

/** Shell commands that go to the folder, and fail if another command has taken it. */
export function enterFolder(folder: string): string {
  const mark = `owner-${nameThisProcess()}`;
  return `cd ${quote(folder)}
[ -f ${mark} ] || { echo 'another command has adopted the job' >&2; exit 1; }
touch ${mark}`;
}
