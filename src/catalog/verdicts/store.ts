import { constants } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import pLimit from 'p-limit';
import { failure } from '../../base/errors.js';
import { parseStored } from '../../base/files/stored.js';
import { digestHex, type Digest } from '../../base/names/digest.js';
import { formatBytes } from '../../base/text.js';
import {
  MAX_JSON_BYTES,
  noteEmptyFile,
  putArtifact,
  readArtifactJson,
  uploadArtifactFile,
  writeArtifactFile,
} from '../../oci/artifact.js';
import { manifestName } from '../../oci/content.js';
import type { Descriptor, Manifest } from '../../oci/manifest.js';
import { parseObject } from '../../oci/parse-manifest.js';
import type { Store, TagWrite } from '../../oci/store.js';
import type { Staging } from '../staging.js';
import { VERDICT_TYPE } from './artifact-type.js';
import { VERDICT_VERSION, verdictSchema, type Verdict } from './verdict.js';

const VERDICT_FILE = 'verdict.json';
const TAG = /^verdict-([0-9a-f]{40})-[0-9a-f]{16}$/;
const MOST_OVERSIZED_MESSAGES = 1000;
/** Each takes several times its size in memory. */
const oneAtATime = pLimit(1);

export interface StoredVerdict {
  readonly verdict: Verdict;
  readonly store: Store;
  readonly manifest: Manifest;
}

export type VerdictDraft = Omit<Verdict, 'version' | 'mock' | 'at' | 'nonce'>;

/** The start of a verdict tag's subject digest, as `subjectKey` gives it. Undefined for any other tag. */
export function subjectKeyOfTag(tag: string): string | undefined {
  return TAG.exec(tag)?.[1];
}

export function subjectKey(subject: Digest): string {
  return digestHex(subject).slice(0, 40);
}

/** Each verdict gets a tag of its own, because writers that share one lose each other's entries. */
export async function storeVerdict(
  staging: Staging,
  draft: VerdictDraft,
  files: ReadonlyMap<string, string>,
): Promise<StoredVerdict> {
  const store = staging.own;
  await staging.prepare();
  const nonce = randomBytes(8).toString('hex');
  const verdict: Verdict = {
    version: VERDICT_VERSION,
    ...draft,
    mock: staging.mock,
    at: new Date().toISOString(),
    nonce,
  };
  const layers = [
    await writeArtifactFile(store, VERDICT_FILE, VERDICT_TYPE, encodeVerdict(verdict)),
    // Even if staging takes empty blobs, a repository that the verdict is copied to may not.
    ...(await pLimit(8).map(files, async ([title, file]) =>
      (await stat(file)).size === 0 ? noteEmptyFile(title) : uploadArtifactFile(store, title, file),
    )),
  ];
  const annotations = {
    'dev.imgbuild.flavor': verdict.flavor,
    'dev.imgbuild.suite': verdict.suite,
    'dev.imgbuild.cell': verdict.cell,
    'dev.imgbuild.status': verdict.status,
    'dev.imgbuild.subject': verdict.subject,
    'org.opencontainers.image.created': verdict.at,
  };
  const tagFor = (digest: Digest): TagWrite => ({ tag: `verdict-${subjectKey(digest)}-${nonce}` });
  // No `subject` here: the image may be in another repository, and some registries refuse that.
  const parts = { artifactType: VERDICT_TYPE, layers, annotations };
  const manifest = await putArtifact(store, parts, tagFor(verdict.dockerForm ?? verdict.subject));
  if (verdict.dockerForm) await store.putManifest(manifest, tagFor(verdict.subject));
  return { verdict, store, manifest };
}

/** A verdict that cannot be read back would stop every later command on its image. */
function encodeVerdict(verdict: Verdict): string {
  const text = `${JSON.stringify(verdict, null, 2)}\n`;
  if (Buffer.byteLength(text) <= MAX_JSON_BYTES) return text;
  throw failure('results-too-large', `the verdict is larger than the limit of ${formatBytes(MAX_JSON_BYTES)}`, {
    hint: 'Split the suite into shards, or write fewer result files.',
  });
}

/** A real run never sees a mock run's. */
export async function readVerdicts(staging: Staging, subject: Digest): Promise<StoredVerdict[]> {
  const found = await staging.askEach(async (store) =>
    Promise.all((await listTags(store, subject)).map((tag) => readVerdict(store, tag))),
  );
  return found
    .flat(2)
    .filter(
      ({ verdict }) => [verdict.subject, verdict.dockerForm].includes(subject) && (staging.mock || !verdict.mock),
    );
}

/** Sorted. It reads no verdict. */
export async function listVerdictTags(staging: Staging, subject: Digest): Promise<string[]> {
  return (await staging.askEach((store) => listTags(store, subject))).flat().sort();
}

async function listTags(store: Store, subject: Digest): Promise<string[]> {
  return (await store.tags.startingWith(`verdict-${subjectKey(subject)}-`)).filter((tag) => TAG.test(tag));
}

/** One that cannot be read is an error, since it may be a failure. */
async function readVerdict(store: Store, tag: string): Promise<StoredVerdict[]> {
  const manifest = await store.getManifest(tag);
  if (!manifest) return [];
  const about = {
    file: manifestName(store, tag),
    noun: 'verdict',
    hint: 'Delete that tag, and run "imgbuild verify" again.',
  };
  const parse = (json: unknown): Verdict => parseStored(verdictSchema, VERDICT_VERSION, json, about);
  const file = manifest.body.layers?.[0];
  if (!file || file.size <= MAX_JSON_BYTES)
    return [{ store, manifest, verdict: parse(await readArtifactJson(store, manifest)) }];
  const verdict = await oneAtATime(async () => withFewerMessages(parse(await readOversized(store, file))));
  return [{ store, manifest, verdict }];
}

/** Earlier versions wrote verdicts of any size that a string can have. Undefined for a larger one. */
async function readOversized(store: Store, file: Descriptor): Promise<unknown> {
  let text = '';
  for await (const piece of (await store.openBlob(file)).setEncoding('utf8') as AsyncIterable<string>) {
    if (text.length + piece.length > constants.MAX_STRING_LENGTH) return undefined;
    text += piece;
  }
  return parseObject(text);
}

function withFewerMessages(verdict: Verdict): Verdict {
  let room = MOST_OVERSIZED_MESSAGES;
  const cases = verdict.cases.map((each) => (each.message && room-- <= 0 ? { ...each, message: undefined } : each));
  return { ...verdict, cases };
}
