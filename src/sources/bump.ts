import { readFile, realpath, stat } from 'node:fs/promises';
import path from 'node:path';
import { Checkout } from '../adapters/git/checkout.js';
import { unique } from '../base/collections.js';
import { usageError } from '../base/errors.js';
import { unlessMissing } from '../base/files/read.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import { writeAtomically } from '../base/files/write.js';
import { withUpdates, type BumpedSource, type Move, type SourceUpdate } from '../config/sources/manifest-edit.js';
import { findSource, readSourceManifest, type Source, type SourceManifest } from '../config/sources/manifest.js';
import type { Access } from '../run/access.js';
import { unlockBump } from '../run/lock.js';
import { isHandWritten, readFrozen } from '../run/pins/patches.js';
import { openUpstreams, Upstreams } from '../run/pins/upstreams.js';
import type { Run } from '../run/run.js';
import { judgeRun } from '../run/status.js';
import { findEarlierBump } from './earlier-bump.js';
import { land, type Landing, type LandOptions } from './land.js';
import { movePins, movesByDefault } from './move-pins.js';
import { listBumpWork, listLandingWork } from './outcome.js';

export interface BumpOptions extends LandOptions {
  /** Default: all. */
  readonly sources?: readonly string[];
  /** Write the result here, with its patches beside it, and leave the manifest alone. */
  readonly output?: string;
  readonly dryRun?: boolean;
  /** Commit the pins and push them, without changing the checkout. An earlier bump in the checkout is landed as it is. */
  readonly land?: boolean;
}

export interface BumpResult {
  readonly outcome: 'done' | 'refused' | 'failed';
  readonly dryRun: boolean;
  readonly sources: readonly BumpedSource[];
  /** The paths that were written. */
  readonly files: readonly string[];
  readonly landing?: Landing;
}

export async function bumpProject(run: Run, options: BumpOptions): Promise<BumpResult> {
  const { project, context } = run;
  const { manifest } = project;
  if (project.root !== project.home && (options.land ?? (options.output === undefined && !options.dryRun))) {
    throw usageError('bundled-family', 'the bundled family is never edited', {
      hint: 'Copy it with "imgbuild init --template jax", or give --output or --dry-run.',
    });
  }
  if (!options.land) return bump(run, manifest, openUpstreams(run), options);
  if (options.output !== undefined) throw usageError('invalid-option', 'give --land or --output, not both');
  // A workflow asks this every night, also of a project that has no sources.
  if (run.lock && !manifest.yaml && !options.sources?.length)
    return toBumpResult([], [], options, { status: 'skipped', reasons: ['the project has no sources'] });

  const sources = selectSources(manifest, options.sources);
  const movable = movableSources(manifest, options.sources);
  const checkout = await Checkout.open(path.dirname(manifest.file), context);
  const { lock } = run;
  const earlier = lock?.bump
    ? unlockBump(lock).filter(({ update }) => update)
    : await findEarlierBump(checkout, manifest, sources);
  // A lock says that a run has been made, and only the pins that it built may land.
  const moves = earlier.length > 0 || lock ? earlier : await movePins(manifest, movable, openUpstreams(run), context);
  const landing = await land(run, checkout, moves, options);
  return toBumpResult(moves, [], options, landing);
}

/** For a manifest that belongs to no project. */
export async function bumpFile(
  access: Access,
  options: BumpOptions & { readonly manifest: string },
): Promise<BumpResult> {
  if (options.land)
    throw usageError('invalid-option', "--land takes the project's own manifest", { hint: 'Leave out --manifest.' });
  const manifest = await readSourceManifest(path.resolve(access.cwd, options.manifest), options.manifest);
  return inTemporaryFolder((clones) =>
    bump(
      access,
      manifest,
      new Upstreams(path.dirname(manifest.file), () => Promise.resolve(clones), access.context),
      options,
    ),
  );
}

async function bump(
  { cwd, context }: Access,
  manifest: SourceManifest,
  upstreams: Upstreams,
  options: BumpOptions,
): Promise<BumpResult> {
  const moves = await movePins(manifest, movableSources(manifest, options.sources), upstreams, context);
  const updates = moves.flatMap(({ update }) => update ?? []);
  const output = options.output === undefined ? manifest.file : path.resolve(cwd, options.output);
  return toBumpResult(moves, options.dryRun ? [] : await writeUpdates(manifest, updates, output), options);
}

/** Gives the paths that changed. */
export async function writeUpdates(
  manifest: SourceManifest,
  updates: readonly SourceUpdate[],
  output = manifest.file,
): Promise<string[]> {
  if (!manifest.yaml) return [];
  const files = new Map<string, Buffer>();
  const besideOutput = (file: string): string => path.resolve(path.dirname(output), file);
  for (const patch of [...manifest.sources.values()].flatMap(({ patches }) => patches)) {
    const content = await readFrozen(patch);
    if (content && patch.file) files.set(besideOutput(path.relative(path.dirname(manifest.file), patch.file)), content);
  }
  for (const patch of updates.flatMap(({ patches }) => patches))
    if (!isHandWritten(patch)) files.set(besideOutput(patch.path), patch.content);
  // The manifest goes last, so that it never names a patch that is not there.
  files.set(output, withUpdates(await readFile(manifest.file), manifest.file, updates));

  const written: string[] = [];
  for (const [file, content] of files) {
    if ((await unlessMissing(readFile(file)))?.equals(content)) continue;
    await writeAtomically(
      (await unlessMissing(realpath(file))) ?? file,
      content,
      (await unlessMissing(stat(file)))?.mode,
    );
    written.push(file);
  }
  return written;
}

function selectSources(manifest: SourceManifest, names: readonly string[] = []): Source[] {
  if (!manifest.yaml)
    throw usageError('missing-file', `${manifest.file} does not exist`, {
      hint: 'Create it, or name another with --manifest.',
    });
  const sources =
    names.length > 0 ? unique(names.map((name) => findSource(manifest, name))) : [...manifest.sources.values()];
  return sources.filter(({ mode }) => mode !== 'pip-constraint');
}

function movableSources(manifest: SourceManifest, names: readonly string[] = []): Source[] {
  const sources = selectSources(manifest, names);
  return names.length > 0 ? sources : sources.filter(movesByDefault);
}

function toBumpResult(
  moves: readonly Move[],
  files: readonly string[],
  { dryRun = false }: BumpOptions,
  landing?: Landing,
): BumpResult {
  const sources = moves.map(({ result }) => result);
  const { outcome } = judgeRun(listBumpWork(sources), listLandingWork(landing));
  return { outcome, dryRun, sources, files, landing };
}
