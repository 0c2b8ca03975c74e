// Serves a stand-in for each entry of the real manifest, and writes the manifest that points at them.
import { appendFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { parse, stringify } from 'yaml';
import { serveGit } from '../family/git-server.js';
import { capture } from '../family/programs.js';
import { standIns, type StandIn } from './stand-ins.js';

interface Entry {
  url: string;
  mirror_url?: string;
  tracking_ref: string;
  latest_verified_commit: string;
  mode: string;
  patches?: Record<string, string | null>;
}

export interface Upstream {
  readonly name: string;
  readonly mode: string;
  readonly module: string;
  /** The pin. Its branch has moved on, so an image that followed the branch is found out. */
  readonly commit: string;
  /** The modules that its patches add to the package. */
  readonly patches: readonly string[];
}

/** The real manifest has no patch for these, and they reach an image by other ways than T5X's and Pax's do. */
const ALSO_PATCHED = ['xla', 'flax', 'transformer-engine', 'equinox'];

async function makeRepository(
  folder: string,
  entry: Entry,
  standIn: StandIn,
): Promise<Omit<Upstream, 'name' | 'mode'>> {
  const identity = ['-c', 'user.name=Stand-in', '-c', 'user.email=stand-in@localhost'];
  const git = (...args: string[]) => capture('git', ['-C', folder, ...identity, ...args]);
  const add = async (file: string, text: string) => {
    await mkdir(path.dirname(path.join(folder, file)), { recursive: true });
    await appendFile(path.join(folder, file), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  };
  const commit = async (message: string) => {
    await git('add', '--all', '--force');
    await git('commit', '--quiet', '--no-gpg-sign', '--no-verify', '-m', message);
    return git('rev-parse', 'HEAD');
  };

  for (const [file, text] of Object.entries(standIn.files)) await add(file, text);
  await add(`${standIn.folder}/__init__.py`, "REVISION = 'pin'\n");
  await git('init', '--quiet', '--initial-branch', entry.tracking_ref);
  const pin = await commit('Start');

  const patches: string[] = [];
  for (const key of Object.keys(entry.patches ?? {})) {
    const module = `patch_${key.replace(/\W/g, '_')}`;
    await git('checkout', '--quiet', '--detach', pin);
    await add(`${standIn.folder}/${module}.py`, `"""Added by ${key}."""\n`);
    await git('update-ref', `refs/${key.replace(/^mirror\/(?!pull\/)/, 'heads/')}`, await commit(key));
    patches.push(module);
  }

  await git('checkout', '--quiet', entry.tracking_ref);
  await add(`${standIn.folder}/__init__.py`, "REVISION = 'tip'\n");
  await commit('Move on');
  return { module: standIn.module, commit: pin, patches };
}

/** Rewrites `manifestFile`, and serves from `folder` until this process exits. */
export async function serveUpstreams(folder: string, manifestFile: string): Promise<Upstream[]> {
  const server = await serveGit(folder);
  const known = standIns(server);
  const manifest = parse(await readFile(manifestFile, 'utf8')) as Record<string, Entry>;

  const upstreams: Upstream[] = [];
  for (const [name, entry] of Object.entries(manifest)) {
    const standIn = known[name];
    if (!standIn) throw new Error(`${name} is in manifest.yaml, and has no stand-in in stand-ins.ts`);
    const keys = [...Object.keys(entry.patches ?? {}), ...(ALSO_PATCHED.includes(name) ? ['pull/1/head'] : [])];
    if (keys.length > 0) entry.patches = Object.fromEntries(keys.map((key) => [key, null]));
    const made = await makeRepository(path.join(folder, name), entry, standIn);
    entry.url = `${server}/${name}`;
    entry.mirror_url &&= entry.url;
    entry.latest_verified_commit = made.commit;
    upstreams.push({ name, mode: entry.mode, ...made });
  }
  await writeFile(manifestFile, stringify(manifest));
  return upstreams;
}
