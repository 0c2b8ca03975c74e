import pLimit from 'p-limit';
import { imageName } from '../base/names/image.js';
import { pinsIn } from '../catalog/labels.js';
import { lineage } from '../config/project/graph.js';
import { imageLabels, imageSize } from '../oci/image.js';
import { RecordWriter, type RecordDraft, type RecordId } from '../run/records/writer.js';
import type { BuildContext } from './build-context.js';
import type { Settled } from './fingerprint-build.js';
import { FlavorDefinitions } from './fingerprint/definitions.js';
import { toImageId, withDescendants, type Job } from './jobs.js';
import type { BuildStatus } from './options.js';
import { forgetFailedStep } from './repeat/failed-step.js';
import { formatStoredRef, type JobOutcome } from './results.js';

/** Keeps the records folder in step with a run. */
export class Recorder {
  readonly #run: BuildContext;
  readonly #writer: RecordWriter;
  readonly #wanted: ReadonlySet<string>;
  readonly #definitions = new FlavorDefinitions();
  readonly #limit = pLimit(16);

  private constructor(run: BuildContext, writer: RecordWriter) {
    this.#run = run;
    this.#writer = writer;
    this.#wanted = new Set([...run.jobs.map(({ name }) => name), ...(run.lock?.wanted ?? [])]);
  }

  static async open(run: BuildContext): Promise<Recorder> {
    return new Recorder(run, await RecordWriter.open(run, run.id));
  }

  /** The jobs that reuse another image than their record names, as after an edit is undone. What was made from that one is stale. */
  listReplaced(reused: ReadonlyMap<Job, Settled>): Job[] {
    const { lock } = this.#run;
    return [...reused].flatMap(([job, { stored }]) => {
      const earlier = this.#writer.findEarlier(toRecordId(job));
      if (!earlier?.manifestDigest || (lock && earlier.run.id !== lock.run.id)) return [];
      return earlier.manifestDigest === stored.image?.manifest.descriptor.digest ? [] : [job];
    });
  }

  /** From here on, no earlier build of these jobs or their descendants can be published by mistake. */
  async markPending(jobs: readonly Job[]): Promise<void> {
    const images = withDescendants(
      this.#run,
      jobs.flatMap((job) => toImageId(job) ?? []),
    );
    const artifacts = jobs.filter(({ stage }) => !stage).map(toRecordId);
    await Promise.all([...images, ...artifacts].map((id) => this.#write(id, { status: 'pending', overrides: [] })));
  }

  async record({ job, status, reason, fingerprinted, stored, seconds }: JobOutcome<BuildStatus>): Promise<void> {
    const image = stored?.image;
    if (status === 'reused' || status === 'blocked') await forgetFailedStep(this.#run.project, job.product);
    await this.#write(toRecordId(job), {
      status,
      reason,
      seconds,
      fingerprint: fingerprinted?.fingerprint,
      overrides: [...(fingerprinted?.overrides ?? [])],
      fromRelease: this.#run.released?.name,
      ref: stored && formatStoredRef(stored, this.#run.project.home),
      digest: stored?.root.descriptor.digest,
      ...(image && {
        manifestDigest: image.manifest.descriptor.digest,
        size: imageSize(image),
        pins: pinsIn(imageLabels(image)) as RecordDraft['pins'],
        base: fingerprinted?.rootImage?.digest ?? 'scratch',
        baseName: lineage(job.flavor)[0]?.image ? undefined : fingerprinted?.rootImage?.name,
        definitions: this.#definitions.hash(job.flavor),
        reads: fingerprinted?.reads,
      }),
    });
  }

  #write(id: RecordId, fields: Partial<RecordDraft> & Pick<RecordDraft, 'status' | 'overrides'>): Promise<void> {
    return this.#limit(() => this.#writer.write({ ...id, ...fields, wanted: this.#wanted.has(imageName(id)) }));
  }
}

function toRecordId({ flavor, stage, artifact = '', arch }: Job): RecordId {
  return { flavor: flavor.name, stage: stage ?? `artifact-${artifact}`, arch };
}
