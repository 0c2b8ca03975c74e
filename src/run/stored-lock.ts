import { readJson } from '../base/files/read.js';
import { stateFolder, statePath } from '../config/project/state-folder.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../oci/artifact.js';
import { manifestName } from '../oci/content.js';
import { MAX_LOCK_BYTES, parseLock, writeLock, type Lock } from './lock.js';
import type { Run } from './run.js';

export const LOCK_TYPE = 'application/vnd.imgbuild.lock.v1+json';

/** The date in the staging tag of a run's lock. Undefined for any other tag. */
export function dateOfRunTag(tag: string): string | undefined {
  return /^run-(\d{4}-\d\d-\d\d)-[0-9a-f]{8}$/.exec(tag)?.[1];
}

/**
 * The lock of a day's run, kept for its reruns. A real run's is in staging, where any machine finds it.
 * A mock run's stays in the checkout, because all pull requests share one mock staging.
 */
export class StoredLock {
  readonly #run: Run;
  readonly #name: string;
  readonly file: string;

  /** `key` is 8 hex digits that tell apart the day's runs with different overrides or revisions. */
  constructor(run: Run, date: string, key: string) {
    this.#run = run;
    this.#name = `run-${date}-${key}`;
    this.file = statePath(run.project, 'runs', `${run.mock ? 'mock-' : ''}${this.#name}.json`);
  }

  async read(): Promise<Lock | undefined> {
    if (this.#run.mock) {
      const value = await readJson(this.file, { maxBytes: MAX_LOCK_BYTES });
      return value === undefined ? undefined : parseLock(value, this.file);
    }
    const store = this.#run.staging.own;
    const manifest = await store.getManifest(this.#name);
    return manifest && parseLock(await readArtifactJson(store, manifest), manifestName(store, this.#name));
  }

  async write(lock: Lock): Promise<void> {
    await stateFolder(this.#run.project);
    await writeLock(this.file, lock);
    if (this.#run.mock) return;
    const store = this.#run.staging.own;
    await this.#run.staging.prepare();
    const layers = [await writeArtifactFile(store, 'lock.json', LOCK_TYPE, JSON.stringify(lock))];
    await putArtifact(store, { artifactType: LOCK_TYPE, layers }, { tag: this.#name });
  }
}
