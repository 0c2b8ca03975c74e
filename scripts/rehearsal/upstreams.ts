// Serves a stand-in for each entry of the real manifest, and writes the manifest that points at them.
import { readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { parse, stringify } from 'yaml';
import { serveGit } from '../family/git-server.js';
import { capture } from '../family/programs.js';
import { appendFiles } from './files.js';
import { writeRelease } from './releases.js';
import type { StandIn } from './stand-in.js';
import { standIns } from './stand-ins.js';
import { standIns2025 } from './stand-ins-2025.js';

interface Entry {
  url: string;
  mirror_url?: string;
  tracking_ref: string;
  latest_verified_commit: string;
  mode: string;
  as?: string;
  release?: { version: string; commit: string };
  patches?: Record<string, string | null>;
}

export interface Upstream {
  readonly name: string;
  /** The name that Dockerfiles know it by. */
  readonly as: string;
  readonly mode: string;
  readonly module: string;
  /** The pin. Its branch has moved on, so an image that followed the branch is found out. */
  readonly commit: string;
  /** The version of its release, which is its pin. */
  readonly release?: string;
  /** The modules that its patches add to the package. */
  readonly patches: readonly string[];
}

/** The real manifest has no patch for these, and they reach an image by other ways than T5X's and Pax's do. */
const ALSO_PATCHED = ['flax', 'equinox'];
/** Every stand-in has this pull request, for the manifest or `--patches` to name. */
export const SPARE_PATCH = 'pull/1/head';

export const moduleAddedBy = (patch: string): string => `patch_${patch.replace(/\W/g, '_')}`;

/** Gives the pin. */
async function makeRepository(folder: string, entry: Entry, standIn: StandIn): Promise<string> {
  const identity = ['-c', 'user.name=Stand-in', '-c', 'user.email=stand-in@localhost'];
  const git = (...args: string[]) => capture('git', ['-C', folder, ...identity, ...args]);
  const commit = async (message: string) => {
    await git('add', '--all', '--force');
    await git('commit', '--quiet', '--no-gpg-sign', '--no-verify', '-m', message);
    return git('rev-parse', 'HEAD');
  };

  await appendFiles(folder, standIn.files);
  await appendFiles(folder, { [`${standIn.folder}/__init__.py`]: "REVISION = 'pin'\n" });
  await git('init', '--quiet', '--initial-branch', entry.tracking_ref);
  const pin = await commit('Start');

  for (const key of new Set([...Object.keys(entry.patches ?? {}), SPARE_PATCH])) {
    await git('checkout', '--quiet', '--detach', pin);
    await appendFiles(folder, { [`${standIn.folder}/${moduleAddedBy(key)}.py`]: `"""Added by ${key}."""\n` });
    await git('update-ref', `refs/${key.replace(/^mirror\/(?!pull\/)/, 'heads/')}`, await commit(key));
  }

  await git('checkout', '--quiet', entry.tracking_ref);
  await appendFiles(folder, { ...standIn.atTip, [`${standIn.folder}/__init__.py`]: "REVISION = 'tip'\n" });
  await commit('Move on');
  return pin;
}

/** Rewrites `manifestFile`, serves from `folder` until this process exits, and fills `releases` for the package index. */
export async function serveUpstreams(folder: string, manifestFile: string, releases: string): Promise<Upstream[]> {
  const server = await serveGit(folder);
  const older = standIns2025(server);
  const manifest = parse(await readFile(manifestFile, 'utf8')) as Record<string, Entry>;

  const upstreams: Upstream[] = [];
  for (const [name, entry] of Object.entries(manifest)) {
    const { as = name, mode, release } = entry;
    const standIn = older[name] ?? standIns(release?.version)[as];
    if (!standIn) throw new Error(`${name} is in manifest.yaml, and has no stand-in in stand-ins.ts`);
    if (release && release.commit !== entry.latest_verified_commit) console.log(`${name} is put back at its release`);
    const keys = [...Object.keys(entry.patches ?? {}), ...(ALSO_PATCHED.includes(name) ? [SPARE_PATCH] : [])];
    if (keys.length > 0) entry.patches = Object.fromEntries(keys.map((key) => [key, null]));

    const commit = await makeRepository(path.join(folder, name), entry, standIn);
    entry.url = `${server}/${name}`;
    entry.mirror_url &&= entry.url;
    entry.latest_verified_commit = commit;
    if (release) {
      release.commit = commit;
      await writeRelease(path.join(releases, name), standIn, release.version);
    }
    const patches = keys.map(moduleAddedBy);
    upstreams.push({ name, as, mode, module: standIn.module, commit, release: release?.version, patches });
  }
  await writeFile(manifestFile, stringify(manifest));
  return upstreams;
}
