import { parseStored } from '../../base/files/stored.js';
import { compareText } from '../../base/text.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';
import { manifestName, requireManifest } from '../../oci/content.js';
import type { Store } from '../../oci/store.js';
import { entrySchema, HISTORY_TYPE, HISTORY_VERSION, type HistoryEntry, type Intent } from './entry.js';

const TAG = /^history-(.+)-\d{6}-(promote|rollback)-[0-9a-f]{8}$/;
/** Second tags on an intent's own manifest. */
const MARKS = {
  /** Every tag was written. */
  done: '.done',
  /** Another command took its sequence number, and it wrote no tag. */
  withdrawn: '.withdrawn',
  /** A later `rollback` took it for its own interrupted run, and so went back no further. */
  resumed: '.resumed',
};

export function formatHistoryTag({ flavor, sequence, action, id }: Intent): string {
  return `history-${flavor}-${String(sequence).padStart(6, '0')}-${action}-${id}`;
}

/** The flavors that have a history. */
export async function flavorsWithHistory(store: Store): Promise<Set<string>> {
  return new Set((await store.tags.startingWith('history-')).flatMap((tag) => TAG.exec(tag)?.[1] ?? []));
}

/** Reads no entry. */
export async function hasRollback(store: Store, flavor: string): Promise<boolean> {
  const matches = (await store.tags.startingWith(`history-${flavor}-`)).map((tag) => TAG.exec(tag) ?? []);
  return matches.some(([, name, action]) => name === flavor && action === 'rollback');
}

/** The tags of the entries that count. An intent that lost its sequence number to another one does not. */
export async function listIntents(store: Store, flavor: string): Promise<string[]> {
  const listed = new Set(await store.tags.startingWith(`history-${flavor}-`));
  const tags = [...listed].filter((tag) => TAG.exec(tag)?.[1] === flavor);
  const taken = new Set(tags.filter((tag) => listed.has(tag + MARKS.done)).map(parseSequence));
  const counts = (tag: string): boolean =>
    listed.has(tag + MARKS.done) || !(listed.has(tag + MARKS.withdrawn) || taken.has(parseSequence(tag)));
  return tags.filter(counts);
}

export function parseSequence(tag: string): number {
  return Number(tag.split('-').at(-3));
}

/** Oldest first. */
export async function readHistory(store: Store, flavor: string): Promise<HistoryEntry[]> {
  const listed = new Set(await store.tags.startingWith(`history-${flavor}-`));
  const read = async (tag: string): Promise<HistoryEntry[]> => {
    const manifest = await store.getManifest(tag);
    if (!manifest) return [];
    const about = { file: manifestName(store, tag), noun: 'history entry', hint: 'Delete that tag.' };
    return [
      {
        ...parseStored(entrySchema, HISTORY_VERSION, await readArtifactJson(store, manifest), about),
        completed: listed.has(tag + MARKS.done),
      },
    ];
  };
  const entries = (await Promise.all((await listIntents(store, flavor)).map(read))).flat();
  return entries.sort((left, right) => left.sequence - right.sequence || compareText(left.id, right.id));
}

export async function recordIntent(store: Store, intent: Intent): Promise<void> {
  const file = await writeArtifactFile(store, 'entry.json', HISTORY_TYPE, `${JSON.stringify(intent, null, 2)}\n`);
  const annotations = { 'dev.imgbuild.flavor': intent.flavor, 'org.opencontainers.image.created': intent.at };
  await putArtifact(
    store,
    { artifactType: HISTORY_TYPE, layers: [file], annotations },
    { tag: formatHistoryTag(intent) },
  );
}

export async function markIntent(store: Store, intent: Intent, mark: keyof typeof MARKS): Promise<void> {
  const tag = formatHistoryTag(intent);
  await store.putManifest(await requireManifest(store, tag), { tag: tag + MARKS[mark] });
}

export function hasMark(store: Store, intent: Intent, mark: keyof typeof MARKS): Promise<boolean> {
  return store.tags.has(formatHistoryTag(intent) + MARKS[mark]);
}
