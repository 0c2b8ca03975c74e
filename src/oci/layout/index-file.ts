import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { failure, systemCode } from '../../base/errors.js';
import { unlessMissing } from '../../base/files/read.js';
import { writeAtomically } from '../../base/files/write.js';
import { isTag } from '../../base/names/reference.js';
import { tagMoved } from '../content.js';
import { MediaType, type Descriptor } from '../manifest.js';
import { isDescriptor, parseObject } from '../parse-manifest.js';
import type { TagWrite } from '../store.js';
import { withLock } from './lock.js';

export const LAYOUT_MARKER = '{"imageLayoutVersion":"1.0.0"}';
export const REF_NAME = 'org.opencontainers.image.ref.name';

interface Index {
  /** As found, so that what other programs wrote survives. */
  readonly document: Record<string, unknown>;
  readonly entries: readonly Descriptor[];
  readonly tags: ReadonlyMap<string, Descriptor>;
}

interface IndexChange {
  readonly write: TagWrite;
  /** Absent to remove the tag. */
  readonly target?: Descriptor;
  refused?: boolean;
}

/** A layout's `index.json`, which holds its tags. */
export class IndexFile {
  readonly #folder: string;
  readonly #file: string;
  readonly #signal: AbortSignal;
  #cached?: { readonly version: string; readonly index: Promise<Index> };
  #nextBatch?: { readonly changes: IndexChange[]; readonly written: Promise<void> };
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(folder: string, signal: AbortSignal) {
    this.#folder = folder;
    this.#file = path.join(folder, 'index.json');
    this.#signal = signal;
  }

  async tags(): Promise<ReadonlyMap<string, Descriptor>> {
    const version = this.#version();
    if (this.#cached?.version !== version) this.#cached = { version, index: this.#read() };
    return (await this.#cached.index).tags;
  }

  async create(): Promise<void> {
    if (this.#version() === '') await withLock(this.#file, this.#signal, (check) => this.#apply([], check));
  }

  /** Tags that are set while the file is being written share the next write. */
  async setTag(write: TagWrite, target: Descriptor | undefined): Promise<void> {
    const change: IndexChange = { write, target };
    const batch = (this.#nextBatch ??= this.#startBatch());
    batch.changes.push(change);
    await batch.written;
    if (change.refused) throw tagMoved(`oci:${this.#folder}:${write.tag}`);
  }

  #startBatch(): { changes: IndexChange[]; written: Promise<void> } {
    const changes: IndexChange[] = [];
    const written = this.#lastWrite.then(() => {
      this.#nextBatch = undefined;
      return withLock(this.#file, this.#signal, (check) => this.#apply(changes, check));
    });
    this.#lastWrite = written.catch(() => undefined);
    return { changes, written };
  }

  async #apply(changes: readonly IndexChange[], checkLock: () => void): Promise<void> {
    const { document, entries, tags } = await this.#read();
    const updates = new Map<string | undefined, Descriptor | undefined>();
    for (const change of changes) {
      const { write, target } = change;
      const current = (updates.has(write.tag) ? updates : tags).get(write.tag)?.digest;
      if (current === target?.digest) continue;
      if (write.replaces && write.replaces !== current) change.refused = true;
      else updates.set(write.tag, target && { ...target, annotations: { [REF_NAME]: write.tag } });
    }
    if (updates.size === 0 && this.#version() !== '') return;
    const manifests = [
      ...entries.filter((entry) => !updates.has(entry.annotations?.[REF_NAME])),
      ...updates.values(),
    ].filter(Boolean);
    checkLock();
    await writeAtomically(this.#file, JSON.stringify({ ...document, manifests }));
    this.#cached = undefined;
  }

  /** Changes whenever the file is replaced. Synchronous, since a stat is faster than a call to a worker thread. */
  #version(): string {
    try {
      const { ino, size, mtimeNs, ctimeNs } = statSync(this.#file, { bigint: true });
      return [ino, size, mtimeNs, ctimeNs].join();
    } catch (error) {
      if (systemCode(error) === 'ENOENT' || systemCode(error) === 'ENOTDIR') return '';
      throw error;
    }
  }

  async #read(): Promise<Index> {
    const bytes = await unlessMissing(readFile(this.#file));
    const index = parseIndex(bytes);
    if (index) return index;
    throw failure('layout-invalid', `${this.#file} is not an OCI index`, {
      hint: 'Restore the file, or delete it to start again with no tags.',
    });
  }
}

/** With no bytes, an empty index. Undefined for bytes that are not an index. */
export function parseIndex(bytes: Buffer | undefined): Index | undefined {
  const document = bytes ? parseObject(bytes) : { schemaVersion: 2, mediaType: MediaType.ociIndex, manifests: [] };
  const entries: unknown = document?.manifests ?? [];
  if (!document || !Array.isArray(entries) || !entries.every(isDescriptor)) return undefined;
  const tags = new Map<string, Descriptor>();
  for (const { annotations, mediaType, digest, size } of entries) {
    const tag = annotations?.[REF_NAME];
    if (tag !== undefined && isTag(tag) && !tags.has(tag)) tags.set(tag, { mediaType, digest, size });
  }
  // BuildKit may put a whole reference there.
  for (const { annotations, mediaType, digest, size } of entries) {
    const tag = /:([^:/@]+)$/.exec(annotations?.[REF_NAME] ?? '')?.[1];
    if (tag !== undefined && isTag(tag) && !tags.has(tag)) tags.set(tag, { mediaType, digest, size });
  }
  return { document, entries, tags };
}
