import { groupBy } from '../base/collections.js';
import { failure } from '../base/errors.js';
import { imageName } from '../base/names/image.js';
import type { Arch } from '../base/names/platform.js';
import { parseReference, tagOrDigest } from '../base/names/reference.js';
import type { Flavor } from '../config/project/project.js';
import { requireManifest } from '../oci/content.js';
import { findImage, type PlatformImage } from '../oci/image.js';
import { readRecords } from './records/read.js';
import { hasImage, pickRecord, recordOrder, type BuildRecord } from './records/record.js';
import type { Run } from './run.js';
import type { BuildWork, WorkStatus } from './status.js';

/** What a run knows of one image or artifact. */
export interface RunBuild extends BuildWork {
  readonly arch: Arch;
  readonly status: Exclude<WorkStatus, 'refused'>;
  /** The record that counts. */
  readonly record?: BuildRecord;
  /** False when the run did not ask for it, even if it made it stale by rebuilding an ancestor. */
  readonly isWanted: boolean;
}

/** Says which records belong to a run. With a lock, only its run's count. A real run never sees a mock one's. */
export class RunBuilds {
  readonly #records: ReadonlyMap<string, BuildRecord[]>;
  readonly #planned?: ReadonlySet<string>;

  constructor(records: readonly BuildRecord[], { lock, mock }: Pick<Run, 'lock' | 'mock'>) {
    const own = records.filter((record) => (mock || !record.mock) && (!lock || record.run.id === lock.run.id));
    this.#records = groupBy(own, imageName);
    this.#planned = lock && new Set(lock.wanted);
  }

  static async read(run: Run): Promise<RunBuilds> {
    return new RunBuilds(await readRecords(run.recordsFolder), run);
  }

  /** The date of the last command that left a record. Undefined when the run has none. */
  get date(): string | undefined {
    const counting = [...this.#records.values()].flatMap((rivals) => pickRecord(rivals) ?? []);
    return counting.sort((left, right) => recordOrder(left) - recordOrder(right)).at(-1)?.date;
  }

  find(
    { name: flavor, experimental }: Pick<Flavor, 'name' | 'experimental'>,
    stage: BuildRecord['stage'],
    arch: Arch,
  ): RunBuild {
    const name = imageName({ flavor, stage, arch });
    const rivals = this.#records.get(name) ?? [];
    const record = pickRecord(rivals);
    // `wanted` in a record carries over from earlier runs, so a lock knows better.
    const isWanted = this.#planned
      ? this.#planned.has(name) || (record !== undefined && record.status !== 'pending')
      : rivals.some(({ wanted }) => wanted);
    const outcome = isWanted ? this.#judge(record) : { status: 'skipped' as const, reason: 'not asked for' };
    return { kind: 'build', flavor, stage, arch, experimental, record, isWanted, ...outcome };
  }

  /** Its images in the order in which they are built, and then its artifacts. */
  list(flavor: Flavor): RunBuild[] {
    const images = flavor.arch.flatMap((arch) => flavor.stages.map((stage) => this.find(flavor, stage, arch)));
    return [...images, ...this.listArtifacts(flavor)];
  }

  listArtifacts(flavor: Flavor): RunBuild[] {
    const names = Object.keys(flavor.artifacts);
    return flavor.arch.flatMap((arch) => names.map((name) => this.find(flavor, `artifact-${name}`, arch)));
  }

  #judge(record: BuildRecord | undefined): Pick<RunBuild, 'status' | 'reason'> {
    if (!record) return { status: 'cancelled', reason: 'no runner recorded it' };
    if (record.status === 'failed' || record.status === 'blocked')
      return { status: record.status, reason: record.reason };
    if (hasImage(record)) return { status: 'passed' };
    const reason = `its build has not finished${this.#planned ? '' : ', or an ancestor or a sibling was rebuilt since'}`;
    return { status: 'pending', reason };
  }
}

/** Reads the manifest and config of the image that a record or a plan names. */
export async function readBuiltImage(
  { project, registries }: Run,
  { ref = '', arch }: Pick<BuildRecord, 'ref' | 'arch'>,
): Promise<PlatformImage> {
  const reference = parseReference(ref, project.home);
  const store = registries.open(reference.repository);
  const image = await findImage(store, await requireManifest(store, tagOrDigest(reference)), arch);
  if (image) return image;
  throw failure('platform-missing', `its record names no ${arch} image`);
}
