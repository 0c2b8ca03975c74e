import * as z from 'zod';
import { parseStored } from '../../base/files/stored.js';
import { Once } from '../../base/once.js';
import { compareText } from '../../base/text.js';
import { VERIFIED } from '../../config/project/channels.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';
import { manifestName, requireManifest } from '../../oci/content.js';
import type { Store } from '../../oci/store.js';
import { readSummary, writeSummary } from '../summary.js';
import { entrySchema, HISTORY_TYPE, HISTORY_VERSION, type HistoryEntry, type Intent } from './entry.js';

/** A channel's entries start with another word, so that a version without channels does not read them as promotions. */
const TAG = /^(?:history-|channel-([a-z0-9-]+)\.)(.+)-\d{6}-(promote|rollback)-[0-9a-f]{8}$/;
/** Second tags on an intent's own manifest. */
const MARKS = {
  /** Every tag was written. */
  done: '.done',
  /** Another command took its sequence number, and it wrote no tag. */
  withdrawn: '.withdrawn',
  /** A later `rollback` took it for its own interrupted run, and so went back no further. */
  resumed: '.resumed',
};

/** The summary is written again once it lacks so many entries. */
export const SUMMARY_STEP = 10;
const SUMMARY_VERSION = 1;
/** The tag list alone says which intents count and which were completed, so an outdated summary changes no decision. */
const summarySchema = z.object({ version: z.literal(SUMMARY_VERSION), intents: z.array(entrySchema) });

/** An entry's tag is written once, so one command need not read it twice. */
interface Known {
  readonly intents: Map<string, Intent>;
  /** By a summary's name, the tags of the entries in it. */
  readonly summaries: Once<ReadonlySet<string>>;
}

const knownByStore = new WeakMap<Store, Known>();

/** Which history: that of a flavor's verified tags, or of the flavor in a channel. */
export interface HistoryName {
  readonly flavor: string;
  readonly channel?: string;
}

function formatPrefix({ flavor, channel = VERIFIED }: HistoryName): string {
  return channel === VERIFIED ? `history-${flavor}-` : `channel-${channel}.${flavor}-`;
}

export function formatHistoryTag(intent: Intent): string {
  return `${formatPrefix(intent)}${String(intent.sequence).padStart(6, '0')}-${intent.action}-${intent.id}`;
}

function nameSummary(name: HistoryName): string {
  return formatPrefix(name).slice(0, -1);
}

/** Also those of flavors and channels that the project no longer has. */
export async function listHistories(store: Store): Promise<Required<HistoryName>[]> {
  const names = new Map<string, Required<HistoryName>>();
  for (const tag of [...(await store.tags.startingWith('history-')), ...(await store.tags.startingWith('channel-'))]) {
    const [, channel = VERIFIED, flavor] = TAG.exec(tag) ?? [];
    if (flavor !== undefined) names.set(`${channel} ${flavor}`, { flavor, channel });
  }
  return [...names.values()];
}

/** Reads no entry. */
export async function hasRollback(store: Store, flavor: string): Promise<boolean> {
  return (await listIntents(store, { flavor })).some(isRollbackTag);
}

/** The tags of the entries that count, oldest first. An intent that lost its sequence number to another one does not. */
export async function listIntents(store: Store, name: HistoryName): Promise<string[]> {
  const listed = new Set(await store.tags.startingWith(formatPrefix(name)));
  const tags = [...listed].filter((tag) => TAG.exec(tag)?.[2] === name.flavor);
  const taken = new Set(tags.filter((tag) => listed.has(tag + MARKS.done)).map(parseSequence));
  const counts = (tag: string): boolean =>
    listed.has(tag + MARKS.done) || !(listed.has(tag + MARKS.withdrawn) || taken.has(parseSequence(tag)));
  return tags
    .filter(counts)
    .sort((left, right) => parseSequence(left) - parseSequence(right) || compareText(left.slice(-8), right.slice(-8)));
}

export function parseSequence(tag: string): number {
  return Number(tag.split('-').at(-3));
}

export function isRollbackTag(tag: string): boolean {
  return TAG.exec(tag)?.[3] === 'rollback';
}

/** Oldest first. With `newest`, only so many entries from the end are read. */
export async function readHistory(
  store: Store,
  flavor: string,
  { channel, newest = Infinity }: { readonly channel?: string; readonly newest?: number } = {},
): Promise<HistoryEntry[]> {
  const name = { flavor, channel };
  const tags = await listIntents(store, name);
  const wanted = tags.slice(Math.max(0, tags.length - newest));
  if (wanted.length > SUMMARY_STEP) await loadSummary(store, name);
  const entries = await Promise.all(wanted.map((tag) => readEntry(store, tag)));
  return entries.filter((entry) => entry !== undefined);
}

export async function readEntry(store: Store, tag: string): Promise<HistoryEntry | undefined> {
  const completed = await store.tags.has(tag + MARKS.done);
  const { intents } = findKnown(store);
  const intent = intents.get(tag) ?? (await readIntent(store, tag));
  if (intent) intents.set(tag, intent);
  return intent && { ...intent, completed };
}

/** Gives the tags of the entries in the summary, which cost no request from then on. */
export function loadSummary(store: Store, name: HistoryName): Promise<ReadonlySet<string>> {
  const { intents, summaries } = findKnown(store);
  return summaries.run(nameSummary(name), async () => {
    const summary = await readSummary(store, nameSummary(name), summarySchema);
    const copies = new Map(summary?.intents.map((intent) => [formatHistoryTag(intent), intent]));
    for (const [tag, intent] of copies) if (!intents.has(tag)) intents.set(tag, intent);
    return new Set(copies.keys());
  });
}

/** Keeps the entries that must be read one by one to a few, however old the history is. */
export async function updateSummary(store: Store, name: HistoryName): Promise<void> {
  const tags = await listIntents(store, name);
  if (tags.length < SUMMARY_STEP) return;
  const covered = await loadSummary(store, name);
  if (tags.filter((tag) => !covered.has(tag)).length < SUMMARY_STEP) return;
  await Promise.all(tags.map((tag) => readEntry(store, tag)));
  const { intents, summaries } = findKnown(store);
  const copies = tags.flatMap((tag) => intents.get(tag) ?? []);
  await writeSummary(store, nameSummary(name), { version: SUMMARY_VERSION, intents: copies });
  summaries.forget(nameSummary(name));
}

function findKnown(store: Store): Known {
  const known = knownByStore.get(store) ?? { intents: new Map(), summaries: new Once() };
  knownByStore.set(store, known);
  return known;
}

async function readIntent(store: Store, tag: string): Promise<Intent | undefined> {
  const manifest = await store.getManifest(tag);
  if (!manifest) return undefined;
  const about = { file: manifestName(store, tag), noun: 'history entry', hint: 'Delete that tag.' };
  return parseStored(entrySchema, HISTORY_VERSION, await readArtifactJson(store, manifest), about);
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
