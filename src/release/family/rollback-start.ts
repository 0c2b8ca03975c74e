import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import * as z from 'zod';
import { readText } from '../../base/files/read.js';
import { parseStored } from '../../base/files/stored.js';
import { writeAtomically } from '../../base/files/write.js';
import { digestHex, hashContent } from '../../base/names/digest.js';
import type { HistoryEntry } from '../../catalog/history/entry.js';
import { stateFolder, statePath } from '../../config/project/state-folder.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';
import { manifestName } from '../../oci/content.js';
import { readActor } from '../../run/actor.js';
import type { Run } from '../../run/run.js';
import type { Selected } from '../../run/several.js';

const START_TYPE = 'application/vnd.imgbuild.rollback.v1+json';
const START_VERSION = 1;

const startSchema = z.object({
  version: z.literal(START_VERSION),
  id: z.string(),
  /** The number of each flavor's last history entry before the rollback. */
  sequences: z.record(z.string(), z.number().int()),
  ended: z.boolean(),
  at: z.string(),
  by: z.string(),
});

type Start = z.output<typeof startSchema>;

/**
 * Where several flavors stood when a rollback of them began. It is kept in staging, so that the same command on any
 * machine can tell which of them have taken their step.
 */
export class RollbackStart {
  /** Of a rollback of the same flavors that has not ended. */
  readonly earlier?: Start;
  readonly #run: Run;
  readonly #tag: string;
  #own?: Start;

  private constructor(run: Run, tag: string, earlier?: Start) {
    this.#run = run;
    this.#tag = tag;
    this.earlier = earlier;
  }

  static async open(run: Run, selected: readonly Selected[], channel: string): Promise<RollbackStart> {
    const names = selected.map(({ flavor }) => flavor.name).sort();
    const tag = `rollback-${digestHex(hashContent(JSON.stringify([channel, names]))).slice(0, 32)}`;
    const store = run.staging.own;
    const manifest = await store.getManifest(tag);
    if (!manifest) return new RollbackStart(run, tag);
    const about = { file: manifestName(store, tag), noun: 'rollback record', hint: 'Delete that tag.' };
    const start = parseStored(startSchema, START_VERSION, await readArtifactJson(store, manifest), about);
    // In the registry, a command that was killed just after its last write looks like one that ended.
    const isOpen = !start.ended || start.id === (await readText(markerPath(run, tag), { maxBytes: 100 }));
    return new RollbackStart(run, tag, isOpen ? start : undefined);
  }

  /** Whether the flavor's last entry is the step that the earlier command was to take. */
  hasTakenStep({ flavor, action, sequence }: HistoryEntry): boolean {
    return action === 'rollback' && sequence > (this.earlier?.sequences[flavor] ?? Infinity);
  }

  async begin(sequences: Start['sequences']): Promise<void> {
    const run = this.#run;
    const { by } = await readActor(run.project.home, run.context);
    const fresh = {
      version: START_VERSION,
      id: randomBytes(4).toString('hex'),
      at: new Date().toISOString(),
      by,
    } as const;
    this.#own = { ...fresh, ...this.earlier, sequences: { ...sequences, ...this.earlier?.sequences }, ended: false };
    await stateFolder(run.project);
    await writeAtomically(markerPath(run, this.#tag), this.#own.id);
    await run.staging.prepare();
    await this.#store(this.#own);
  }

  /** After this, the same command goes back one more step. */
  async end(): Promise<void> {
    if (this.#own) await this.#store({ ...this.#own, ended: true });
    await rm(markerPath(this.#run, this.#tag), { force: true });
  }

  async #store(start: Start): Promise<void> {
    const store = this.#run.staging.own;
    const file = await writeArtifactFile(store, 'rollback.json', START_TYPE, `${JSON.stringify(start, null, 2)}\n`);
    const annotations = { 'org.opencontainers.image.created': start.at };
    await putArtifact(store, { artifactType: START_TYPE, layers: [file], annotations }, { tag: this.#tag });
  }
}

function markerPath({ project, mock }: Run, tag: string): string {
  return statePath(project, `${mock ? 'mock-' : ''}${tag}`);
}
