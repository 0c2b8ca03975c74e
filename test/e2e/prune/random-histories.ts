import { readdir, stat } from 'node:fs/promises';
import fc from 'fast-check';
import { expect } from 'vitest';
import { writeMemory } from '../../../src/release/prune/memory.js';
import { startImgbuild } from '../../support/cli.js';
import { familyFiles } from '../../support/family.js';
import { Folder } from '../../support/project.js';
import { copyWhole } from '../../support/skopeo.js';
import { client } from '../oci/harness.js';
import { PAIR, type ProjectFixture } from '../../support/project-fixture.js';
import { Archive, daysAgo, prune, removedBy, RETENTION, TODAY } from './archive.js';

const edition = fc.nat(3);
/** Few editions, so that releases share indexes and single images with each other. */
const history = fc.uniqueArray(
  fc.record({
    flavor: fc.constantFrom('jax', 'base', 'stranger'),
    age: fc.integer({ min: 20, max: 60 }),
    labelled: fc.nat(5).map((roll) => roll > 0),
    amd64: edition,
    arm64: edition,
    alias: fc.nat(6).map((roll) => roll === 0),
  }),
  { minLength: 8, maxLength: 16, selector: ({ flavor, age }) => `${flavor} ${age}` },
);
type History = typeof history extends fc.Arbitrary<infer T> ? T : never;
export const samples = (seed: number, numRuns: number) =>
  fc.sample(history, { seed, numRuns }).map((sample, index) => ({ sample, index }));

/** Pushes the history, and says by a model of its own which tags have expired. */
async function plant(archive: Archive, releases: History) {
  const tags: Record<string, string> = {};
  const expired: string[] = [];
  for (const [index, { flavor, age, labelled, amd64, arm64, alias }] of releases.entries()) {
    const tag = `${flavor}-${daysAgo(age)}`;
    for (const name of alias ? [tag, `pinned-${index}`] : [tag])
      tags[name] = await archive.release(name, labelled ? flavor : undefined, amd64, arm64);
    const newer = releases.filter((other) => other.flavor === flavor && other.labelled && other.age < age).length;
    if (flavor !== 'stranger' && labelled && age > 30 && newer >= RETENTION.keepLast) expired.push(tag);
  }
  const kept = Object.fromEntries(Object.entries(tags).filter(([tag]) => !expired.includes(tag)));
  return {
    tags,
    kept,
    expired: expired.sort(),
    shared: expired.filter((tag) => Object.values(kept).includes(tags[tag]!)),
  };
}

export async function checkKilledPrune(
  fixture: ProjectFixture,
  sample: History,
  killAtDelete: number,
  isRemembered = false,
): Promise<void> {
  fixture.configure({ retention: RETENTION });
  const { tags, kept, expired, shared } = await plant(new Archive(fixture.open('final')), sample);
  if (isRemembered) {
    await writeMemory(fixture.open('staging'), [], new Map());
    expect(removedBy(await prune(fixture.folder, { date: daysAgo(40) }))).toEqual([]);
  }
  expect(
    await fixture.writesOf(async () => expect(removedBy(await prune(fixture.folder, { yes: false }))).toEqual(expired)),
  ).toEqual([]);

  const { child, finished } = startImgbuild(['prune', '--yes', '--date', TODAY], {
    cwd: fixture.folder.path,
    env: fixture.folder.env,
  });
  let deletes = 0;
  fixture.proxy.configure({
    after: ({ method, status }) =>
      void (method === 'DELETE' && status === 202 && ++deletes === killAtDelete && child.kill('SIGKILL')),
  });
  await finished;
  expect(await fixture.wholeTags()).toMatchObject(kept);

  const { ok, repositories } = await prune(fixture.folder);
  expect([ok, repositories[0]!.stuck.map(({ tag }) => tag).sort()]).toEqual([true, shared]);
  expect(await fixture.wholeTags()).toEqual({
    ...kept,
    ...Object.fromEntries(shared.map((tag) => [tag, tags[tag]])),
  });
}

export async function checkPruneOnDisk(sample: History): Promise<void> {
  using project = new Folder(familyFiles(PAIR, 'scratch', { retention: RETENTION }));
  const final = `oci:${project.file('.imgbuild/store/final')}`;
  const { kept, expired } = await plant(new Archive(client().open(final)), sample);
  const before = await sizeOf(project);
  const result = await prune(project);
  expect([removedBy(result), result.bytes]).toEqual([expired, before - (await sizeOf(project))]);
  expect(await client().open(final).listTags()).toEqual(Object.keys(kept).sort());
  for (const tag of Object.keys(kept)) await copyWhole(`${final}:${tag}`);
}

async function sizeOf(project: Folder): Promise<number> {
  const folder = project.file('.imgbuild/store/final/blobs/sha256');
  const sizes = await Promise.all((await readdir(folder)).map(async (name) => (await stat(`${folder}/${name}`)).size));
  return sizes.reduce((sum, size) => sum + size, 0);
}
