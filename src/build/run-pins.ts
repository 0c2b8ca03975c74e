import path from 'node:path';
import { unique } from '../base/collections.js';
import { ImgbuildError, usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import { applyMoves, type Move } from '../config/sources/manifest-edit.js';
import type { Source } from '../config/sources/manifest.js';
import { parseOverrides, type Override, type OverrideOptions } from '../config/sources/overrides.js';
import { unlockPin, type Lock } from '../run/lock.js';
import { resolvePin, type RunPin } from '../run/pins/resolve.js';
import { openUpstreams } from '../run/pins/upstreams.js';
import type { Run } from '../run/run.js';
import { expandArgs } from './build-args.js';
import { takesSources } from './build-spec.js';
import { findDependencies } from './dockerfile/dependencies.js';
import type { Job } from './jobs.js';
import { asReleased, warnOfDroppedPatches, type ReleasedInputs } from './released-inputs.js';

/** Gives each source's pin for the whole run: the lock's, else the manifest's with the flags laid over it. */
export async function runPins(
  run: Run,
  jobs: readonly Job[],
  options: OverrideOptions,
  {
    lock,
    warn,
    moves,
    released,
  }: {
    readonly lock?: Lock;
    readonly released?: ReleasedInputs;
    readonly moves: readonly Move[];
    readonly warn: (message: string) => void;
  },
): Promise<(source: Source) => Promise<RunPin>> {
  const used = unique(jobs.flatMap(({ flavor }) => flavor.sources));
  // Overrides are laid over the release's pins, and not over the manifest's.
  const starts = new Map(used.map((source) => [source, released ? asReleased(source, released, warn) : source]));
  const given = parseOverrides(run.project.manifest, [...starts.values()], options, run.cwd);
  const overrides = new Map(
    [...given].map(([start, override]) => [used.find(({ name }) => name === start.name) ?? start, override]),
  );
  if (released) for (const [start, override] of given) warnOfDroppedPatches(start, override, released, warn);
  const upstreams = openUpstreams(run);
  const pins = new Map<Source, Promise<RunPin>>();
  const pinFor = (source: Source): Promise<RunPin> => {
    const locked = lock?.pins[source.name];
    const start = starts.get(source) ?? source;
    const pin =
      pins.get(source) ??
      (locked
        ? Promise.resolve({ pin: unlockPin(locked, start), overrides: locked.overrides })
        : resolvePin(applyMoves(start, moves), overrides.get(source) ?? {}, upstreams, warn));
    pins.set(source, pin);
    return pin;
  };
  if (lock && overrides.size > 0) {
    throw usageError('invalid-option', 'the lock has settled the sources and patches', {
      hint: 'Give the overrides to "imgbuild plan --out" instead.',
    });
  }
  for (const [source, override] of overrides) checkIsUsed(source, override, jobs, run);
  for (const source of overrides.keys()) {
    await pinFor(source).catch((error: unknown) => {
      throw error instanceof ImgbuildError && error.code === 'unknown-ref'
        ? usageError(error.code, error.message, { hint: error.hint })
        : error;
    });
  }
  return pinFor;
}

function checkIsUsed(source: Source, { patches }: Override, jobs: readonly Job[], { context }: Run): void {
  const users = jobs.filter(({ flavor }) => flavor.sources.includes(source));
  if (users.length === 0) {
    const used = unique(jobs.flatMap(({ flavor }) => flavor.sources.map(({ name }) => name)));
    const hint = suggest(source.name, used) ?? 'They use no sources.';
    throw usageError('unused-override', `none of the flavors being built uses the source ${source.name}`, { hint });
  }
  const readsPatches = (job: Job): boolean => {
    const { recipe, target, arch } = job;
    const { paths } = findDependencies({
      dockerfile: recipe.dockerfile,
      target,
      arch,
      args: expandArgs(recipe, context.env),
      contexts: takesSources(job) ? ['sources'] : [],
    });
    return [...(paths.get('sources') ?? [])].some((pattern) => {
      const [top, name] = path.posix.normalize(`/${pattern}`).split('/').filter(Boolean);
      const fits = (segment: string | undefined, wanted: string): boolean =>
        segment === undefined || segment === wanted || /[*?[]/.test(segment);
      return fits(top, 'patches') && fits(name, source.as);
    });
  };
  if (patches && !users.some(readsPatches)) {
    const flavors = unique(users.map(({ flavor }) => flavor.name)).join(', ');
    const hint = `A Dockerfile gets them from patches/${source.as} in the context "sources".`;
    throw usageError(
      'unused-override',
      `--patches: ${flavors} would build ${source.name} without reading any patches`,
      { hint },
    );
  }
}
