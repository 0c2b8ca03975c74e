import { parseStored } from '../../base/files/stored.js';
import { compareText } from '../../base/text.js';
import { packArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';
import { manifestName, requireManifest } from '../../oci/content.js';
import type { Store } from '../../oci/store.js';
import { entrySchema, HISTORY_TYPE, HISTORY_VERSION, type HistoryEntry, type Intent } from './entry.js';

const TAG = /^history-(.+)-\d{6}-(promote|rollback)-[0-9a-f]{8}$/;
const DONE = '.done';

function formatHistoryTag({ flavor, sequence, action, id }: Intent): string {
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
        completed: listed.has(tag + DONE),
      },
    ];
  };
  const entries = await Promise.all([...listed].filter((tag) => TAG.exec(tag)?.[1] === flavor).map(read));
  return entries.flat().sort((left, right) => left.sequence - right.sequence || compareText(left.id, right.id));
}

export async function recordIntent(store: Store, intent: Intent): Promise<void> {
  const file = await writeArtifactFile(store, 'entry.json', HISTORY_TYPE, `${JSON.stringify(intent, null, 2)}\n`);
  const annotations = { 'dev.imgbuild.flavor': intent.flavor, 'org.opencontainers.image.created': intent.at };
  await store.putManifest(await packArtifact(store, { artifactType: HISTORY_TYPE, layers: [file], annotations }), {
    tag: formatHistoryTag(intent),
  });
}

/** A second tag on the intent's own manifest. */
export async function recordCompletion(store: Store, intent: Intent): Promise<void> {
  await store.putManifest(await requireManifest(store, formatHistoryTag(intent)), {
    tag: formatHistoryTag(intent) + DONE,
  });
}
