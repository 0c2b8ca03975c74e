import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { groupBy } from '../../base/collections.js';
import { writeJson } from '../../base/files/write.js';
import { archSlug } from '../../base/names/platform.js';
import { Problems } from '../../base/problems.js';
import type { Run } from '../run.js';
import { takeNextOrder } from './order.js';
import { listJsonFiles, readRecordFiles } from './read.js';
import { pickRecord, RECORD_VERSION, type BuildRecord } from './record.js';

export type RecordDraft = Omit<BuildRecord, 'version' | 'writtenAt' | 'run' | 'order' | 'date' | 'time' | 'mock'>;

export type RecordId = Pick<BuildRecord, 'flavor' | 'stage' | 'arch'>;

type Shared = Pick<BuildRecord, 'run' | 'order' | 'date' | 'time' | 'mock'>;

/** Each writer has file names of its own, so that folders from several runners can be poured together in any order. */
export class RecordWriter {
  readonly #folder: string;
  readonly #shared: Shared;
  readonly #suffix = `.${randomBytes(4).toString('hex')}.json`;
  /** What the folder held at the start. A damaged file has no record. */
  readonly #earlier: ReadonlyMap<string, { file: string; record?: BuildRecord }[]>;

  private constructor(folder: string, shared: Shared, files: readonly string[], records: Map<string, BuildRecord>) {
    this.#folder = folder;
    this.#shared = shared;
    this.#earlier = groupBy(
      files.map((file) => ({ file, record: records.get(file) })),
      ({ file }) => file.replace(/\.\w+\.json$/, ''),
    );
  }

  static async open(run: Run, id: BuildRecord['run']): Promise<RecordWriter> {
    const { project, recordsFolder, date, time, mock } = run;
    const files = await listJsonFiles(recordsFolder);
    // A damaged record stops no build: building the image again is what replaces it.
    const records = new Map((await readRecordFiles(files, new Problems())).records);
    const order = await takeNextOrder(project, id, [...records.values()]);
    return new RecordWriter(recordsFolder, { run: id, order, date, time, mock }, files, records);
  }

  /** The record that counted for the image at the start. */
  findEarlier(id: RecordId): BuildRecord | undefined {
    return pickRecord((this.#earlier.get(this.#stem(id)) ?? []).flatMap(({ record }) => record ?? []));
  }

  /** Also removes the image's records that no longer count. */
  async write(draft: RecordDraft): Promise<void> {
    const stem = this.#stem(draft);
    const earlier = this.#earlier.get(stem) ?? [];
    const record: BuildRecord = {
      version: RECORD_VERSION,
      ...draft,
      ...this.#shared,
      wanted: draft.wanted || earlier.some((each) => each.record?.wanted),
      writtenAt: new Date().toISOString(),
    };
    await writeJson(stem + this.#suffix, record);
    const outdated = earlier.filter((each) => !each.record || pickRecord([each.record, record]) === record);
    await Promise.all(outdated.map(({ file }) => rm(file, { force: true })));
  }

  #stem({ flavor, stage, arch }: RecordId): string {
    return path.join(this.#folder, `${this.#shared.mock ? 'mock.' : ''}${flavor}.${stage}.${archSlug(arch)}`);
  }
}
