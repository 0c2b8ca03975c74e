import path from 'node:path';
import { failure, usageError } from '../base/errors.js';
import { archSlug } from '../base/names/platform.js';
import { suggest } from '../base/suggest.js';
import { findFlavor } from '../config/project/graph.js';
import type { Run } from '../run/run.js';
import { unpackFolder } from './artifact-files.js';
import { openBuildContext } from './build-context.js';
import type { PlanOptions } from './options.js';
import { makePlan } from './plan.js';
import { formatStoredRef } from './results.js';

export interface PullOptions extends Omit<PlanOptions, 'flavors' | 'all' | 'stage' | 'force'> {
  readonly flavor: string;
  /** Default: all of the flavor's artifacts. */
  readonly names?: readonly string[];
  /** Default: `artifacts`. */
  readonly out?: string;
}

export interface PulledArtifact {
  readonly flavor: string;
  readonly artifact: string;
  readonly arch: string;
  readonly ref: string;
  readonly files: readonly string[];
}

/** Finds them by fingerprint, so any machine with the same checkout gets the same files. */
export async function pullArtifacts(given: Run, options: PullOptions): Promise<{ artifacts: PulledArtifact[] }> {
  const flavor = findFlavor(given.project, options.flavor);
  const known = Object.keys(flavor.artifacts);
  const names = options.names?.length ? options.names : known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined || names.length === 0) {
    const hint = suggest(unknown ?? '', known) ?? 'List a stage under "artifacts" in its file.';
    throw usageError('unknown-artifact', `${flavor.name} has no artifact${unknown ? ` "${unknown}"` : 's'}`, { hint });
  }
  const run = await openBuildContext(given, { ...options, flavors: [flavor.name] });
  const { jobs, settled } = await makePlan(run);
  const wanted = jobs.filter(({ job }) => job.artifact !== undefined && names.includes(job.artifact));
  if (wanted.length === 0)
    throw usageError('unknown-architecture', `${flavor.name} is built for ${flavor.arch.join(', ')} only`);
  const found = wanted.map(({ job, reason }) => {
    const stored = settled.get(job)?.stored;
    if (stored) return { job, stored };
    const hint = `Run "imgbuild flavor ${flavor.name} --arch ${job.arch}", or pass the --lock or --date of the build.`;
    throw failure('artifact-missing', `staging has no ${job.name} for this checkout (${reason})`, { hint });
  });

  // Files go straight into the folder unless they could collide.
  const hasSeveralArchs = new Set(found.map(({ job }) => job.arch)).size > 1;
  const artifacts: PulledArtifact[] = [];
  for (const {
    job: { arch, artifact = '' },
    stored,
  } of found) {
    const folder = path.resolve(
      run.cwd,
      options.out ?? 'artifacts',
      hasSeveralArchs ? archSlug(arch) : '',
      names.length > 1 ? artifact : '',
    );
    const files = await unpackFolder(stored.store, stored.root, folder, run.context.signal);
    artifacts.push({ flavor: flavor.name, artifact, arch, ref: formatStoredRef(stored), files });
  }
  return { artifacts };
}
