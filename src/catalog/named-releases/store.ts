import { failure, usageError } from '../../base/errors.js';
import { parseStored } from '../../base/files/stored.js';
import { suggest } from '../../base/suggest.js';
import { compareText } from '../../base/text.js';
import { putArtifact, readArtifactJson, writeArtifactFile } from '../../oci/artifact.js';
import { manifestName, requireManifest } from '../../oci/content.js';
import { pause } from '../../oci/pause.js';
import type { Store } from '../../oci/store.js';
import {
  NAMED_RELEASE_TYPE,
  NAMED_RELEASE_VERSION,
  recordSchema,
  type NamedRelease,
  type NamedReleaseRecord,
} from './record.js';

// Every function here takes the staging repository, `run.staging.own`.

const PREFIX = 'release-';
const MOST_TURNS = 30;
/** A record has a tag for each round in which it led the contest for its name, and one more when it is complete. */
const TAG = /^release-(.+)-([0-9a-f]{8})\.(\d+|done)$/;

interface Claim {
  readonly tag: string;
  readonly name: string;
  readonly id: string;
  /** Infinite once the release is complete. */
  readonly round: number;
}

/** Reads no record. */
export async function listReleaseNames(store: Store): Promise<string[]> {
  return [...new Set((await listClaims(store)).map(({ name }) => name))];
}

/** Oldest first, with those that were interrupted. */
export async function listNamedReleases(store: Store): Promise<NamedRelease[]> {
  const found = await Promise.all((await listReleaseNames(store)).map((name) => readNamedRelease(store, name)));
  return found
    .filter((release) => release !== undefined)
    .sort((left, right) => left.sequence - right.sequence || compareText(left.name, right.name));
}

export async function readNamedRelease(store: Store, name: string): Promise<NamedRelease | undefined> {
  const [leader] = await listClaims(store, name);
  return leader && readRecord(store, leader);
}

/** For a command that uses a release, and so needs a complete one. */
export async function requireNamedRelease(store: Store, name: string): Promise<NamedRelease> {
  const release = await readNamedRelease(store, name);
  if (release?.complete) return release;
  if (release) {
    throw usageError('invalid-option', `the release ${name} was begun, but is not complete`, {
      hint: `Finish it with "imgbuild release ${name}".`,
    });
  }
  throw usageError('invalid-option', `there is no release named "${name}"`, {
    hint: suggest(name, await listReleaseNames(store)) ?? 'Make one with "imgbuild release NAME".',
  });
}

/**
 * Offers a record for its name, and gives the record that has the name for good, which may be another command's.
 *
 * Registries cannot compare and swap, so commands agree in rounds. Each one tags the leading record for the next round,
 * until that record is alone in two rounds in a row. From then on no other can lead, and a killed command holds up nobody.
 */
export async function claimName(store: Store, record: NamedReleaseRecord, signal: AbortSignal): Promise<NamedRelease> {
  for (let turn = 0; turn < MOST_TURNS; turn++) {
    // Two commands in step keep each other from being alone, and some registries list a new tag late.
    if (turn > 2) await pause(Math.random() * 100 * turn, signal);
    store.tags.expire();
    const claims = await listClaims(store, record.name);
    const [leader] = claims;
    if (!leader) await writeRecord(store, record);
    else if (leader.round > 1 && claims.every(({ id, round }) => id === leader.id || round < leader.round - 1))
      return readRecord(store, leader);
    else if (leader.round === Infinity) return readRecord(store, leader);
    else
      await store.putManifest(await requireManifest(store, leader.tag), { tag: formatTag(leader, leader.round + 1) });
  }
  throw failure('tag-moved', `the record of the release ${record.name} could not be settled`, {
    hint: 'Another command may want the same name, or the registry lists new tags late. Run the command again.',
  });
}

export async function markComplete(store: Store, record: NamedReleaseRecord): Promise<void> {
  await store.putManifest(await requireManifest(store, formatTag(record, 1)), { tag: formatTag(record, 'done') });
}

function formatTag({ name, id }: Pick<Claim, 'name' | 'id'>, round: number | 'done'): string {
  return `${PREFIX}${name}-${id}.${round}`;
}

/** The leader comes first. */
async function listClaims(store: Store, wanted?: string): Promise<Claim[]> {
  const claims = (await store.tags.startingWith(PREFIX)).flatMap((tag): Claim[] => {
    const [, name, id = '', round] = TAG.exec(tag) ?? [];
    if (name === undefined || name !== (wanted ?? name)) return [];
    return [{ tag, name, id, round: round === 'done' ? Infinity : Number(round) }];
  });
  return claims.sort((left, right) => right.round - left.round || compareText(left.id, right.id));
}

async function readRecord(store: Store, { tag, round }: Claim): Promise<NamedRelease> {
  const stored = await readArtifactJson(store, await requireManifest(store, tag));
  const about = { file: manifestName(store, tag), noun: 'release record', hint: 'Restore that tag from a backup.' };
  return { ...parseStored(recordSchema, NAMED_RELEASE_VERSION, stored, about), complete: round === Infinity };
}

async function writeRecord(store: Store, record: NamedReleaseRecord): Promise<void> {
  const text = `${JSON.stringify(recordSchema.parse(record), null, 2)}\n`;
  const file = await writeArtifactFile(store, 'release.json', NAMED_RELEASE_TYPE, text);
  const annotations = {
    'org.opencontainers.image.version': record.name,
    'org.opencontainers.image.created': record.at,
  };
  await putArtifact(
    store,
    { artifactType: NAMED_RELEASE_TYPE, layers: [file], annotations },
    { tag: formatTag(record, 1) },
  );
}
