import { rm } from 'node:fs/promises';
import path from 'node:path';
import * as z from 'zod';
import { readJson } from '../base/files/read.js';
import { writeJson } from '../base/files/write.js';
import type { TriageRelease } from './findings.js';

const night = z.object({ name: z.string(), ref: z.string() });
const notesSchema = z.object({
  version: z.literal(1),
  question: z.string(),
  good: night,
  bad: night,
  unbuildable: z.array(z.string()),
});
type Notes = z.output<typeof notesSchema>;

/**
 * What a triage needs to go on after an interruption: the ends as they were resolved, and what did not build.
 * Staging remembers the rest, as images and verdicts.
 */
export class Checkpoint {
  readonly #file: string;
  readonly notes: Notes;
  readonly isResumed: boolean;

  private constructor(file: string, notes: Notes, isResumed: boolean) {
    this.#file = file;
    this.notes = notes;
    this.isResumed = isResumed;
  }

  /** Notes on another question, or ones that cannot be read, are dropped. */
  static async open(
    folder: string,
    question: string,
    resolveEnds: () => Promise<{ good: TriageRelease; bad: TriageRelease }>,
  ): Promise<Checkpoint> {
    const file = path.join(folder, 'progress.json');
    const earlier = notesSchema.safeParse(await readJson(file, { maxBytes: 10_000_000 }).catch(() => undefined)).data;
    if (earlier?.question === question) return new Checkpoint(file, earlier, true);
    const checkpoint = new Checkpoint(file, { version: 1, question, ...(await resolveEnds()), unbuildable: [] }, false);
    await writeJson(file, checkpoint.notes);
    return checkpoint;
  }

  async noteUnbuildable(key: string): Promise<void> {
    this.notes.unbuildable.push(key);
    await writeJson(this.#file, this.notes);
  }

  close(): Promise<void> {
    return rm(this.#file, { force: true });
  }
}
