import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { groupBy } from '../../base/collections.js';
import { listFolder } from '../../base/files/read.js';
import { writeJson } from '../../base/files/write.js';
import { archSlug } from '../../base/names/platform.js';
import { readRecordJson } from './read.js';
import { compareRecords, parseRecord, RECORD_VERSION, type BuildRecord } from './record.js';

export type RecordDraft = Omit<BuildRecord, 'version' | 'writtenAt'>;

/** Each writer has file names of its own, so that folders from several runners can be poured together in any order. */
export class RecordWriter {
  readonly #folder: string;
  readonly #suffix = `.${randomBytes(4).toString('hex')}.json`;
  readonly #wanted = new Set<string>();
  #earlier?: Promise<Map<string, string[]>>;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Also removes the image's records that no longer count. */
  async write(draft: RecordDraft): Promise<void> {
    const stem = `${draft.mock ? 'mock.' : ''}${draft.flavor}.${draft.stage}.${archSlug(draft.arch)}`;
    const record: BuildRecord = { version: RECORD_VERSION, ...draft, writtenAt: new Date().toISOString() };
    this.#earlier ??= listFolder(this.#folder).then((names) =>
      groupBy(names, (name) => name.replace(/\.\w+\.json$/, '')),
    );
    const outdated: string[] = [];
    for (const name of (await this.#earlier).get(stem) ?? []) {
      const file = path.join(this.#folder, name);
      const earlier = await readRecordJson(file)
        .then((value) => parseRecord(value, file))
        .catch(() => undefined);
      if (earlier?.wanted) this.#wanted.add(stem);
      if (!earlier || compareRecords(record, earlier) >= 0) outdated.push(file);
    }
    const wanted = record.wanted || this.#wanted.has(stem);
    await writeJson(path.join(this.#folder, stem + this.#suffix), { ...record, wanted });
    await Promise.all(outdated.map((file) => rm(file, { force: true })));
  }
}
