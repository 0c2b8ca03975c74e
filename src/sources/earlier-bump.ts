import path from 'node:path';
import { decodeText } from '../base/files/read.js';
import { relativeName } from '../base/files/tree.js';
import { parseYaml } from '../base/files/yaml.js';
import {
  parseSourceManifest,
  sourceKey,
  type Patch,
  type Source,
  type SourceManifest,
} from '../config/sources/manifest.js';
import type { Move } from '../config/sources/manifest-edit.js';
import { isHandWritten, readFrozen } from '../run/pins/patches.js';
import type { Checkout } from '../adapters/git/checkout.js';
import { describeMove } from './move-pins.js';

/** The manifest as a commit has it. */
export async function manifestAt(
  checkout: Checkout,
  commit: string,
  { file }: SourceManifest,
): Promise<{ bytes: Buffer; sources: SourceManifest['sources'] } | undefined> {
  const bytes = await checkout.read(commit, path.basename(file));
  return (
    bytes && { bytes, sources: parseSourceManifest(parseYaml(decodeText(bytes), path.basename(file)), file).sources }
  );
}

/** Whether two entries follow the same upstream with the same patches, whatever they are pinned to. */
export function isSameEntry(left: Source | undefined, right: Source | undefined): boolean {
  const outline = (source: Source): string =>
    JSON.stringify([source.url, source.trackingRef, source.mirrorUrl, source.patches.map(({ key }) => key)]);
  return left !== undefined && right !== undefined && outline(left) === outline(right);
}

/** The pins and frozen patches that differ between the checkout and its last commit. Any other edit is the user's own. */
export async function findEarlierBump(
  checkout: Checkout,
  manifest: SourceManifest,
  sources: readonly Source[],
): Promise<Move[]> {
  const committed = (await manifestAt(checkout, 'HEAD', manifest))?.sources;
  const readCommitted = async ({ file }: Patch): Promise<Buffer | undefined> =>
    file === undefined ? undefined : checkout.read('HEAD', relativeName(path.dirname(manifest.file), file));
  const moves: Move[] = [];
  for (const source of sources) {
    const before = committed?.get(sourceKey(source.name));
    if (!before || source.commit === undefined || !isSameEntry(before, source)) continue;
    const patches = await Promise.all(
      source.patches.map(async (patch) => ({ ...patch, content: await readFrozen(patch) })),
    );
    const frozen = patches.flatMap(({ content, ...patch }) =>
      content && !isHandWritten(patch) ? [{ ...patch, content }] : [],
    );
    moves.push(await describeMove(manifest, before, source.commit, frozen, readCommitted));
  }
  return moves.filter(({ update }) => update);
}
