import path from 'node:path';
import { failure, usageError } from '../base/errors.js';
import type { Stage } from '../base/names/image.js';
import { hostArch, parseArchFlag, type Arch } from '../base/names/platform.js';
import { parseReference } from '../base/names/reference.js';
import { findFlavor } from '../config/project/graph.js';
import { findProjectFile } from '../config/project/find.js';
import type { Flavor } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';
import type { Access } from './access.js';
import { RunBuilds } from './builds.js';
import { onDisk } from './on-disk.js';
import { readRecords } from './records/read.js';
import { hasImage, type BuildRecord } from './records/record.js';
import { withProject, type Run } from './run.js';

/** The flavor's last build on this machine, real or mock. Without `arch`, this machine's, or else any that was built. */
export function pickLastBuild(
  records: readonly BuildRecord[],
  flavor: Pick<Flavor, 'name' | 'arch'>,
  stage: Stage,
  arch?: string,
): BuildRecord & { readonly ref: string } {
  const { name } = flavor;
  const builds = new RunBuilds(records, { mock: true });
  const find = (each: Arch): BuildRecord | undefined => builds.find({ name, experimental: false }, stage, each).record;
  const archs = arch === undefined ? [hostArch(), ...flavor.arch] : [parseArchFlag(arch)];
  const record = archs.map(find).find(Boolean);
  if (record?.ref !== undefined && hasImage(record)) return { ...record, ref: record.ref };
  const build = `Run "imgbuild flavor ${name}${arch === undefined ? '' : ` --arch ${arch}`}".`;
  if (!record) throw usageError('not-built', `there is no recorded build of ${name}'s ${stage} image`, { hint: build });
  const image = `${name} ${stage} ${record.arch}`;
  if (record.status === 'pending')
    throw failure('not-built', `${image} has not finished building, or an ancestor was rebuilt since`, { hint: build });
  throw failure('not-built', `the last build of ${image} ${record.status === 'failed' ? 'failed' : 'was blocked'}`, {
    hint: `"imgbuild shell ${name} --failed" opens a shell just before the step that failed.`,
  });
}

/** For commands that need no project. Undefined unless the records here hold a flavor of this name. */
export async function findRecordedImage(
  { cwd }: Access,
  name: string,
  arch?: string,
): Promise<{ record: BuildRecord & { readonly ref: string }; home: string } | undefined> {
  if (!/^[\w.-]+$/.test(name)) return undefined;
  const projectFile = await findProjectFile(cwd);
  const home = projectFile === undefined ? cwd : path.dirname(projectFile);
  const records = (await readRecords(statePath({ home }, 'records'))).filter(({ flavor }) => flavor === name);
  if (records.length === 0) return undefined;
  const record = pickLastBuild(records, { name, arch: records.map((each) => each.arch) }, 'final', arch);
  return { record, home };
}

/** The run that the flavor's recorded images belong to. After `flavor --on-disk`, it needs no registry either. */
export async function whereBuilt(run: Run, options: { flavor: string; image?: string }): Promise<Run> {
  const { project, context } = run;
  if (options.image !== undefined || project.staging.kind === 'layout') return run;
  const flavor = findFlavor(project, options.flavor);
  const builds = await RunBuilds.read(run);
  const refs = flavor.arch.flatMap((arch) => builds.find(flavor, 'final', arch).record?.ref ?? []);
  if (!refs.some((ref) => parseReference(ref, project.home).repository.kind === 'layout')) return run;
  context.emit({ type: 'notice', message: `${flavor.name} was built with --on-disk, so its results stay on disk too` });
  return withProject(run, onDisk(project, context));
}
