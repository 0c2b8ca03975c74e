// Serves the repacked sources as git repositories, and points a copy of the family's manifest at them.
import { cp, readdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { parse, stringify } from 'yaml';
import { serveGit } from '../family/git-server.js';
import { capture } from '../family/programs.js';

interface Entry {
  url?: string;
  mirror_url?: string;
  tracking_ref: string;
  latest_verified_commit: string;
  release?: { version: string; commit: string };
}

/** Gives the commit. */
async function commitAll(folder: string, branch: string): Promise<string> {
  const identity = ['-c', 'user.name=imgbuild', '-c', 'user.email=imgbuild@localhost'];
  const git = (...args: string[]): Promise<string> => capture('git', ['-C', folder, ...identity, ...args]);
  await git('init', '--quiet', '--initial-branch', branch);
  await git('add', '--all', '--force');
  await git('commit', '--quiet', '--no-gpg-sign', '--no-verify', '-m', 'Repack from conda-forge');
  return git('rev-parse', 'HEAD');
}

/** Copies `sources` to `folder`, and serves from there until this process exits. */
export async function serveSources(
  sources: string,
  folder: string,
  manifestFile: string,
  jaxVersion: string,
): Promise<void> {
  await cp(sources, folder, { recursive: true });
  const repacked = await readdir(folder);
  const server = await serveGit(folder);
  const manifest = parse(await readFile(manifestFile, 'utf8')) as Record<string, Entry>;

  for (const [name, entry] of Object.entries(manifest)) {
    // The others too, so that a recipe which clones one of them fails instead of reaching the internet.
    entry.url &&= `${server}/${name}`;
    entry.mirror_url &&= entry.url;
    if (repacked.includes(name)) {
      entry.latest_verified_commit = await commitAll(path.join(folder, name), entry.tracking_ref);
    }
    if (name === 'jax' || name === 'xla') entry.release = { version: jaxVersion, commit: entry.latest_verified_commit };
  }
  await writeFile(manifestFile, stringify(manifest));
}
