import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { isFactsTag } from '../../catalog/facts/store.js';
import type { Intent } from '../../catalog/history/entry.js';
import { parseStagingTag } from '../../catalog/staged-images.js';
import { SUMMARY_TYPE } from '../../catalog/summary.js';
import { subjectKeyOfTag } from '../../catalog/verdicts/store.js';
import { artifactTypeOf, putArtifact, TITLE } from '../../oci/artifact.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';
import { dateOfRunTag } from '../../run/stored-lock.js';
import { DigestMap } from './digest-map.js';
import { NO_CHILDREN, type Outline } from './outline.js';
import { isOwnBuild } from './ownership.js';
import type { RepositoryScan } from './repository-scan.js';

export const MEMORY_TAG = 'imgbuild-prune-memory';
const MEMORY_TYPE = 'application/vnd.imgbuild.prune-memory.v1+gzip';
const ANY_VERSION = /^application\/vnd\.imgbuild\.prune-memory\./;
/** A smaller staging repository is read in a moment. */
const FEWEST_TAGS = 1000;
const ROWS_PER_LINE = 500;

/** What an earlier prune read. */
export class Memory {
  /** From every repository. */
  readonly outlines = new DigestMap<Outline>();
  /** Only imgbuild's own tags in staging that are not meant to move. */
  readonly tags = new Map<string, Digest>();
  /** The history entries by their tags, without the evidence. */
  readonly intents = new Map<string, Intent>();
}

/** Children come before their parents, and manifests before their tags, so a row names an earlier one by its number. */
type Row =
  ['manifest', Digest, number[], Omit<Outline, 'children'>] | ['tag', string, number] | ['intent', string, Intent];

export async function usesMemory(staging: Store): Promise<boolean> {
  if (staging.repository.kind === 'layout') return false;
  return (await staging.tags.has(MEMORY_TAG)) || (await staging.tags.list()).length >= FEWEST_TAGS;
}

/** Empty if there is none that this version can read. */
export async function readMemory(staging: Store): Promise<Memory> {
  const manifest = (await staging.tags.has(MEMORY_TAG)) ? await staging.getManifest(MEMORY_TAG) : undefined;
  const file = artifactTypeOf(manifest) === MEMORY_TYPE ? manifest?.body.layers?.[0] : undefined;
  if (!file) return new Memory();
  const memory = new Memory();
  try {
    await pipeline(await staging.openBlob(file), createGunzip().setEncoding('utf8'), (text: AsyncIterable<string>) =>
      addRows(memory, text),
    );
    return memory;
  } catch {
    // A fault of the registry shows again in the scan.
    return new Memory();
  }
}

async function addRows(memory: Memory, text: AsyncIterable<string>): Promise<void> {
  const digests: Digest[] = [];
  const digestAt = (number: number): Digest => digests[number] ?? damaged();
  // Half of the rows have one of a few long types.
  const types = new Map<string | undefined, string | undefined>();
  let rest = '';
  for await (const piece of text) {
    const lines = piece.split('\n');
    lines[0] = rest + (lines[0] ?? '');
    rest = lines.pop() ?? '';
    for (const row of lines.flatMap((line) => JSON.parse(line) as Row[])) {
      if (row[0] === 'manifest' && isDigest(row[1]) && typeof row[3].blobs === 'string') {
        const { blobs, created, isAttachment, facts, labels } = row[3];
        if (!types.has(row[3].type)) types.set(row[3].type, row[3].type);
        const type = types.get(row[3].type);
        const children = row[2].length > 0 ? row[2].map(digestAt) : NO_CHILDREN;
        memory.outlines.set(row[1], { children, blobs, type, created, isAttachment, facts, labels });
        digests.push(row[1]);
      } else if (row[0] === 'tag') memory.tags.set(row[1], digestAt(row[2]));
      else if (row[0] === 'intent' && isDigest(row[2].to.digest)) memory.intents.set(row[1], row[2]);
      else damaged();
    }
  }
  if (rest !== '') damaged();
}

function damaged(): never {
  throw new Error('the memory is damaged');
}

/** The summaries that an earlier prune saw, and that no tag leads to any more. Only the memory can find them. */
export async function findReplacedSummaries(
  staging: Store,
  scans: readonly RepositoryScan[],
  { outlines }: Memory,
): Promise<Digest[]> {
  const replaced: Digest[] = [];
  for (const [digest, { type }] of outlines) {
    if (type !== SUMMARY_TYPE || scans.some(({ manifests }) => manifests.has(digest))) continue;
    if (artifactTypeOf(await staging.getManifest(digest)) === SUMMARY_TYPE) replaced.push(digest);
  }
  return replaced;
}

/** Gives the digest of the memory that it replaced. A tag of this name that holds something else is left alone. */
export async function writeMemory(
  staging: Store,
  scans: readonly RepositoryScan[],
  intents: Memory['intents'],
): Promise<Digest | undefined> {
  const former = await staging.getManifest(MEMORY_TAG);
  if (former && !ANY_VERSION.test(artifactTypeOf(former) ?? '')) return undefined;
  const layers = [await writeFile(staging, formatLines(listRows(staging, scans, intents)))];
  const { descriptor } = await putArtifact(staging, { artifactType: MEMORY_TYPE, layers }, { tag: MEMORY_TAG });
  return former?.descriptor.digest === descriptor.digest ? undefined : former?.descriptor.digest;
}

/** It goes up in pieces, since joining them would hold it in memory twice. */
async function writeFile(staging: Store, lines: Iterable<string>): Promise<Descriptor> {
  const pieces: Buffer[] = [];
  const hash = createHash('sha256');
  await pipeline(Readable.from(lines), createGzip({ level: 1 }), async (compressed: AsyncIterable<Buffer>) => {
    for await (const piece of compressed) {
      pieces.push(piece);
      hash.update(piece);
    }
  });
  const size = pieces.reduce((sum, { length }) => sum + length, 0);
  const blob: Descriptor = { mediaType: MEMORY_TYPE, digest: `sha256:${hash.digest('hex')}`, size };
  await staging.putBlob(blob, { open: () => Promise.resolve(Readable.from(pieces, { objectMode: false })) });
  return { ...blob, annotations: { [TITLE]: 'memory.jsonl.gz' } };
}

function* listRows(staging: Store, scans: readonly RepositoryScan[], intents: Memory['intents']): Generator<Row> {
  const numbers = scans[0]?.manifests.makeSibling<number>() ?? new DigestMap<number>();
  // What is lost anywhere is asked for again, so that each prune reports it.
  const lost = new Set(scans.flatMap((scan) => scan.listLost()));
  function* add(scan: RepositoryScan, digest: Digest): Generator<Row> {
    const outline = scan.manifests.get(digest);
    if (!outline || numbers.has(digest) || lost.has(digest)) return;
    const { children, ...rest } = outline;
    for (const child of children) yield* add(scan, child);
    const places = children.flatMap((child) => numbers.get(child) ?? []);
    if (places.length < children.length) return;
    numbers.set(digest, numbers.size);
    yield ['manifest', digest, places, rest];
  }
  for (const scan of scans) {
    for (const digest of scan.manifests.keys()) yield* add(scan, digest);
    if (scan.store !== staging) continue;
    for (const [tag, digest] of scan.tags) {
      const number = numbers.get(digest);
      if (number !== undefined && isSettled(tag, scan.manifests.get(digest), intents)) yield ['tag', tag, number];
    }
  }
  for (const [tag, intent] of intents) yield ['intent', tag, intent];
}

/** Both the name and the content have to be imgbuild's. */
function isSettled(tag: string, outline: Outline | undefined, intents: Memory['intents']): boolean {
  const build = parseStagingTag(tag);
  if (build) return build.fingerprint !== undefined && outline !== undefined && isOwnBuild(outline.labels, build);
  const isOwnName =
    intents.has(tag.replace(/\.(done|resumed)$/, '')) ||
    isFactsTag(tag) ||
    (subjectKeyOfTag(tag) ?? dateOfRunTag(tag)) !== undefined;
  return isOwnName && outline?.type?.startsWith('application/vnd.imgbuild.') === true;
}

function* formatLines(rows: Iterable<Row>): Generator<string> {
  const line: Row[] = [];
  for (const row of rows) if (line.push(row) === ROWS_PER_LINE) yield `${JSON.stringify(line.splice(0))}\n`;
  yield `${JSON.stringify(line)}\n`;
}
