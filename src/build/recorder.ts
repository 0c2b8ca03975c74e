import pLimit from 'p-limit';
import { imageName, type ImageId } from '../base/names/image.js';
import { pinsIn } from '../catalog/labels.js';
import { imageLabels, imageSize } from '../oci/image.js';
import { RecordWriter, type RecordDraft } from '../run/records/writer.js';
import type { BuildContext } from './build-context.js';
import { hashDefinitions } from './fingerprint/definitions.js';
import { toImageId, withDescendants, type Job } from './jobs.js';
import type { BuildStatus } from './options.js';
import { formatStoredRef, type JobOutcome } from './results.js';

/** Keeps the records folder in step with a run. */
export class Recorder {
  readonly #run: BuildContext;
  readonly #writer: RecordWriter;
  readonly #wanted: ReadonlySet<string>;
  readonly #limit = pLimit(16);

  constructor(run: BuildContext) {
    this.#run = run;
    this.#writer = new RecordWriter(run.recordsFolder);
    this.#wanted = new Set([...run.jobs.map(({ name }) => name), ...(run.lock?.wanted ?? [])]);
  }

  /** From here on, no earlier build of these jobs or their descendants can be published by mistake. */
  async markPending(jobs: readonly Job[]): Promise<void> {
    const images = withDescendants(
      this.#run,
      jobs.flatMap((job) => toImageId(job) ?? []),
    );
    await Promise.all(images.map((image) => this.#write(image, { status: 'pending', overrides: [] })));
  }

  async record({ job, status, reason, fingerprinted, stored, seconds }: JobOutcome<BuildStatus>): Promise<void> {
    const id = toImageId(job);
    if (!id) return;
    const image = stored?.image;
    await this.#write(id, {
      status,
      reason,
      seconds,
      fingerprint: fingerprinted?.fingerprint,
      overrides: [...(fingerprinted?.overrides ?? [])],
      ...(stored &&
        image && {
          ref: formatStoredRef(stored, this.#run.project.home),
          digest: stored.root.descriptor.digest,
          manifestDigest: image.manifest.descriptor.digest,
          size: imageSize(image),
          pins: pinsIn(imageLabels(image)) as RecordDraft['pins'],
          base: fingerprinted?.rootImage?.digest ?? 'scratch',
          definitions: hashDefinitions(job.flavor),
          reads: fingerprinted?.reads,
        }),
    });
  }

  #write(image: ImageId, fields: Partial<RecordDraft> & Pick<RecordDraft, 'status' | 'overrides'>): Promise<void> {
    const { id: run, date, time, mock } = this.#run;
    const wanted = this.#wanted.has(imageName(image));
    return this.#limit(() => this.#writer.write({ ...image, ...fields, run, date, time, mock, wanted }));
  }
}
