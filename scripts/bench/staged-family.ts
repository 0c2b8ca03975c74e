import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { groupBy } from '../../src/base/collections.js';
import { Label } from '../../src/catalog/labels.js';
import { hashContent } from '../../src/base/names/digest.js';
import { RECORD_VERSION } from '../../src/run/records/record.js';
import { familyFiles } from '../../test/support/family.js';
import { noise, pushImage, type PushedImage } from '../../test/support/images.js';
import type { Folder } from '../../test/support/project.js';
import { imagesOf, type Image, type Shape } from './family.js';
import { heldFolder } from './holdings.js';
import { read, readManifest, withStore } from './registry.js';

export const DATE = '2026-01-02';
const NEW_LAYERS = { root: 20, mealkit: 3, final: 6 };
const LAYER_BYTES = 1024;

/** One index that is to be published. */
export interface Release {
  stage: string;
  tags: string[];
  sources: string[];
  /** The digests that the index must list. */
  entries: string[];
}

export interface StagedFamily {
  /** With a record of every image. It publishes to `$TARGET/mealkit` and `$TARGET/final`. */
  project: Folder;
  releases: Release[];
}

/** Pushes a family straight to the registry at `host`. Its records and releases name it by `frontHost`. */
export async function stageFamily(shape: Shape, host: string, frontHost: string): Promise<StagedFamily> {
  const staging = `${frontHost}/staging`;
  const built = await withStore(`${host}/staging`, (store) =>
    pLimit(8).map(imagesOf(shape), async (image) => {
      const { name, flavor, stage, arch } = image;
      const labels = { [Label.flavor]: flavor, [Label.stage]: stage, [Label.fingerprint]: hashContent(name) };
      const pushed = await pushImage(store, { arch, labels, layers: layersOf(image), attested: true, tag: name });
      return { ...image, pushed, ref: `${staging}@${pushed.digest}` };
    }),
  );
  const project = heldFolder({
    ...familyFiles(shape, 'scratch', {
      repositories: { staging, mealkit: '${TARGET}/mealkit', final: '${TARGET}/final' },
      tags: { final: ['type=raw,value={{flavor}}-{{date}}', 'type=raw,value={{flavor}}'] },
    }),
    ...Object.fromEntries(built.map((image) => [`.imgbuild/records/${image.name}.json`, recordOf(image)])),
  });
  const releases = [...groupBy(built, ({ flavor, stage }) => `${flavor} ${stage}`).values()].map((images) => ({
    stage: images[0]!.stage,
    tags: [`${images[0]!.flavor}-${DATE}`, images[0]!.flavor],
    sources: images.map(({ ref }) => ref),
    entries: images.flatMap(({ pushed }) => pushed.entries.map(({ digest }) => digest)),
  }));
  return { project, releases };
}

/** The registry takes a manifest only when it holds its blobs, so these need no check. */
export async function checkPublished(releases: Release[], target: string): Promise<void> {
  await pLimit(8).map(releases, async ({ stage, tags, entries }) => {
    for (const tag of tags) {
      const { manifests } = await readManifest(`${target}/${stage}`, tag);
      assert.deepEqual(manifests.map(({ digest }: any) => digest).sort(), entries.toSorted(), `${target} ${tag}`);
    }
    for (const digest of entries) await read(`${target}/${stage}`, `manifests/${digest}`, 'HEAD');
  });
}

function layersOf({ name, stage, below }: Image): Buffer[] {
  const own = Array.from({ length: NEW_LAYERS[below ? stage : 'root'] }, (_, at) => noise(LAYER_BYTES, name + at));
  return [...(below ? layersOf(below) : []), ...own];
}

function recordOf({ name, flavor, stage, arch, ref, pushed }: Image & { ref: string; pushed: PushedImage }): string {
  const time = `${DATE}T00:00:00Z`;
  return JSON.stringify({
    version: RECORD_VERSION,
    flavor,
    stage,
    arch,
    status: 'built',
    mock: false,
    wanted: true,
    overrides: [],
    run: { id: 'bench', startedAt: time },
    writtenAt: time,
    date: DATE,
    ref,
    digest: pushed.digest,
    manifestDigest: pushed.manifest.descriptor.digest,
    fingerprint: hashContent(name),
  });
}
