import { chmod, mkdir, readdir } from 'node:fs/promises';
import path from 'node:path';
import { writeAtomically, writeJson } from '../../base/files/write.js';
import { hashContent, type Digest } from '../../base/names/digest.js';
import { hideCredentials } from '../../base/names/url.js';
import { sourceKey, type Source } from './manifest.js';

export interface PinnedPatch {
  /** Its file name. */
  readonly name: string;
  readonly digest: Digest;
  readonly content: Buffer;
}

/** A source as one run builds it: nothing in it can move. */
export interface Pin extends Pick<Source, 'name' | 'as' | 'mode' | 'url' | 'commit' | 'version'> {
  readonly patches: readonly PinnedPatch[];
  /** The released version that it is exactly, or empty. Undefined if the manifest names no release. */
  readonly release?: string;
}

/** The source at a commit and with patches, which may be other than the manifest's. */
export function pinSource({ name, as, mode, release }: Source, at: Omit<Pin, 'name' | 'as' | 'mode' | 'release'>): Pin {
  const isRelease = at.commit === release?.commit && at.patches.length === 0;
  return { ...at, name, as, mode, release: release && (isRelease ? release.version : '') };
}

/** What labels and records keep of a pin. */
export interface PinSummary {
  readonly url?: string;
  readonly commit?: string;
  readonly version?: string;
  readonly patches?: readonly { readonly name: string; readonly digest: Digest }[];
}

export function pinnedPatch(name: string, content: Buffer): PinnedPatch {
  return { name, digest: hashContent(content), content };
}

export function summarisePins(pins: readonly Pin[]): Record<string, PinSummary> {
  const summarise = ({ url, commit, version, patches }: Pin): PinSummary => ({
    url: url && hideCredentials(url),
    commit,
    version,
    patches: patches.length > 0 ? patches.map(({ name, digest }) => ({ name, digest })) : undefined,
  });
  return Object.fromEntries(pins.map((pin) => [pin.name, summarise(pin)]));
}

export function sourceArgNames({ as }: Pick<Source, 'as'>): { urlRef: string; release: string } {
  return { urlRef: `URLREF_${sourceKey(as)}`, release: `RELEASE_${sourceKey(as)}` };
}

export function sourceArgs(pins: readonly Pin[]): Record<string, string> {
  const args: Record<string, string> = {};
  for (const pin of pins) {
    const names = sourceArgNames(pin);
    if (pin.url && pin.commit) args[names.urlRef] = `${hideCredentials(pin.url)}#${pin.commit}`;
    if (pin.release !== undefined) args[names.release] = pin.release;
  }
  return args;
}

/** Writes the named context `sources`. Patches are numbered, so that sorting them gives the order of the manifest. */
export async function writeSourcesContext(folder: string, pins: readonly Pin[]): Promise<void> {
  const listing: Record<string, unknown> = {};
  for (const { as: name, mode, url, commit, version, patches } of pins) {
    const files: string[] = [];
    for (const [index, patch] of patches.entries()) {
      const file = `patches/${name}/${String(index + 1).padStart(3, '0')}-${patch.name}`;
      await writeAtomically(path.join(folder, file), patch.content);
      files.push(file);
    }
    listing[name] = { mode, url: url && hideCredentials(url), commit, version, patches: files };
  }
  await writeJson(path.join(folder, 'pins.json'), listing);
  await makeUniform(folder, ['patches', ...pins.map(({ as }) => `patches/${as}`)]);
}

/** Every source has a patch folder, so that a COPY of it never fails, and no mode depends on the machine's umask. */
async function makeUniform(folder: string, subfolders: readonly string[]): Promise<void> {
  for (const subfolder of subfolders) await mkdir(path.join(folder, subfolder), { recursive: true });
  for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
    await chmod(path.join(entry.parentPath, entry.name), entry.isDirectory() ? 0o755 : 0o644);
  }
}
