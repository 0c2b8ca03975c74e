import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import tar from 'tar-stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { digestHex, hashContent } from '../../../src/base/names/digest.js';
import { exportRelease, importRelease, type ImportOptions } from '../../../src/index.js';
import { listTarEntries } from '../../../src/oci/archive/tar-entries.js';
import { findAttachments } from '../../../src/oci/attachments.js';
import { LayoutStore } from '../../../src/oci/layout/store.js';
import type { ArchivedImage } from '../../../src/release/archive/contents.js';
import { withDistinctTags } from '../../../src/release/archive/distinct-tags.js';
import { run, testEnv } from '../../support/cli.js';
import { familyFiles } from '../../support/family.js';
import { noise, pushImage, pushIndex } from '../../support/images.js';
import { recordRelease } from '../../support/named-record.js';
import { attach, sign } from '../../support/project-fixture.js';
import { Folder } from '../../support/project.js';

const SHARED = noise(100_000);

function newFolder(files = {}): Folder {
  const folder = new Folder(files);
  onTestFinished(() => folder.remove());
  return folder;
}

/** Two flavors and a mealkit, each in its own repository under the tag 26.01, and a folder with no project. */
async function exported() {
  const project = newFolder(
    familyFiles({ base: {} }, 'scratch', { repositories: { staging: 'oci:staging', final: 'oci:base' } }),
  );
  const closed = newFolder();
  const open = (path: string) => new LayoutStore({ kind: 'layout', path }, runContext());
  const push = async (name: string) => {
    const store = open(project.file(name));
    const images = await Promise.all(
      ['amd64', 'arm64'].map((arch) => pushImage(store, { arch, layers: [SHARED, `${name} ${arch}`], attested: true })),
    );
    const { root, digest } = await pushIndex(store, images, { tag: '26.01' });
    await attach(store, await attach(store, images[0]!.manifest), 'a note on the SBOM');
    await sign(store, root);
    return { repository: `oci:${name}`, digest, tags: ['26.01'], image: images[0]! };
  };
  const [base, jax, mealkit] = await Promise.all([push('base'), push('jax'), push('mealkit')]);
  await recordRelease(open(project.file('staging')), '26.01', { base, jax: { ...jax, mealkit } });
  const file = closed.file('release.tar');
  const exportTo = (out: string, options = {}) =>
    exportRelease({ cwd: project.path, env: testEnv(), name: '26.01', out, ...options });
  return {
    ...{ project, closed, file, base, jax, mealkit, exportTo },
    result: await exportTo(file),
    open: (name = 'target') => open(closed.file(name)),
    importIt: (options: Partial<ImportOptions> = {}) =>
      importRelease({ cwd: closed.path, env: testEnv(), file, target: 'oci:target', ...options }),
  };
}

describe('export', () => {
  test('stores a shared layer once, and writes the same bytes again', async () => {
    const { file, result, exportTo, closed } = await exported();
    expect(result.bytes).toBeLessThan(2 * SHARED.length);
    expect(result.images.map(({ tags }) => tags.join())).toEqual(['base-26.01', 'jax-26.01-mealkit', 'jax-26.01']);
    const first = hashContent(readFileSync(file));
    // No process has an id this high.
    closed.write({ 'release.tar.99999999.partial': 'left by a killed export' });
    await exportTo(file);
    expect([hashContent(readFileSync(file)), readdirSync(closed.path)]).toEqual([first, ['release.tar']]);
    expect((await exportTo(file, { mealkits: false })).images.map(({ stage }) => stage)).toEqual(['final', 'final']);
  });

  test.each([
    ['blob-missing', (path: string) => rmSync(path)],
    ['digest-mismatch', (path: string) => writeFileSync(path, noise(readFileSync(path).length))],
  ])('keeps the earlier file when it meets %s', async (code, damage) => {
    const { project, closed, file, exportTo, jax } = await exported();
    const before = hashContent(readFileSync(file));
    damage(project.file(`jax/blobs/sha256/${digestHex(jax.image.layers[1]!.digest)}`));
    await expect(exportTo(file)).rejects.toMatchObject({ code });
    expect([hashContent(readFileSync(file)), readdirSync(closed.path)]).toEqual([before, ['release.tar']]);
  });

  test('refuses an unknown release, and names that are not those of a tar file', async () => {
    const { exportTo, closed } = await exported();
    await expect(exportTo(closed.file('a.tar'), { name: '26.1' })).rejects.toThrow('no release named');
    for (const out of [closed.path, '-', closed.file('a.tar.gz')])
      await expect(exportTo(out)).rejects.toMatchObject({ kind: 'usage', code: 'invalid-option' });
  });
});

describe('import', () => {
  test('gives every image a tag of its own, with its digest and attachments', async () => {
    const { importIt, open, result, base, jax, mealkit } = await exported();
    expect(await importIt()).toMatchObject({ outcome: 'done', release: '26.01', digest: result.digest });
    const target = open();
    for (const [tag, { digest, image }] of Object.entries({
      'base-26.01': base,
      'jax-26.01': jax,
      'jax-26.01-mealkit': mealkit,
    })) {
      expect((await target.resolve(tag))?.digest).toBe(digest);
      expect(await findAttachments(target, digest)).toMatchObject([{ tag: expect.stringMatching(/\.sig$/) }]);
      expect(await findAttachments(target, image.manifest.descriptor.digest)).toHaveLength(2);
    }
    expect((await importIt()).images.map(({ status }) => status)).toEqual(['unchanged', 'unchanged', 'unchanged']);
  });

  test('keeps the tags as they were where the target parts the images', async () => {
    const { importIt } = await exported();
    const tagsIn = async (target: string) =>
      (await importIt({ target, dryRun: true })).images.flatMap(({ tags }) => tags);
    expect(await tagsIn('oci:{{flavor}}')).toEqual(['26.01', '26.01-mealkit', '26.01']);
    expect(await tagsIn('oci:{{ flavor }}-{{stage}}')).toEqual(['26.01', '26.01', '26.01']);
    await expect(tagsIn('oci:{{date}}')).rejects.toThrow('only {{flavor}} and {{stage}}');
  });

  test('writes nothing if one tag names another image', async () => {
    const { importIt, open } = await exported();
    const { digest } = await pushImage(open(), { tag: 'jax-26.01' });
    await expect(importIt()).rejects.toMatchObject({ kind: 'refused', message: expect.stringContaining('jax-26.01') });
    expect([await open().listTags(), (await open().resolve('jax-26.01'))?.digest]).toEqual([['jax-26.01'], digest]);
  });

  test.each(['gnu', 'posix'])('reads an archive that tar has unpacked, and packed again as %s', async (format) => {
    const { importIt, file, closed, result } = await exported();
    const unpacked = newFolder();
    await run('tar', ['-xf', file, '-C', unpacked.path]);
    await run('tar', [`--format=${format}`, '-cf', closed.file('again.tar'), '-C', unpacked.path, '.']);
    expect(await importIt({ file: 'again.tar', dryRun: true })).toMatchObject({
      outcome: 'done',
      digest: result.digest,
    });
  });

  test('says what is wrong with a file, and writes nothing', async () => {
    const { importIt, file, closed, jax } = await exported();
    const good = readFileSync(file);
    const edited = (from: string | Buffer, to: string) => {
      const copy = Buffer.from(good);
      copy.write(to, good.indexOf(from));
      return copy;
    };
    const files = await unpack(good);
    const without = (name: string) => pack(files.filter(([each]) => each !== name));
    const cases: [string, Buffer, string][] = [
      ['archive-truncated', Buffer.alloc(0), 'empty'],
      ['archive-truncated', good.subarray(0, 100), 'cut short'],
      ['archive-truncated', good.subarray(0, good.length / 2), 'cut short'],
      ['archive-truncated', good.subarray(0, -1024), 'no end mark'],
      ['archive-damaged', edited(SHARED.subarray(0, 20), 'oops'), 'does not match its digest'],
      ['archive-damaged', edited('blobs/sha256', 'oops'), 'tar header'],
      ['archive-damaged', edited('.sig"', '.sag'), 'index.json'],
      ['archive-damaged', edited('{"schemaVersion', '['), 'index.json'],
      ['archive-damaged', edited('"size":', '"size":9'), 'wrong size or media type'],
      ['archive-damaged', edited('manifest.v1+json', 'M'), 'wrong size or media type'],
      ['archive-damaged', await without(`blobs/sha256/${digestHex(jax.image.layers[1]!.digest)}`), 'it lacks'],
      ['archive-compressed', gzipSync(good), 'gzip'],
      ['archive-foreign', Buffer.from('<html>Please log in</html>'), 'not a tar file'],
      ['archive-foreign', await pack([['manifest.json', '[]']]), 'not an OCI archive'],
      ['archive-foreign', await pack([files[0]!, ['index.json', '{"manifests":[]}']]), '"imgbuild export"'],
    ];
    for (const [code, bytes, words] of cases) {
      writeFileSync(file, bytes);
      await expect(importIt()).rejects.toMatchObject({
        code,
        location: { file },
        message: expect.stringContaining(words),
      });
    }
    await expect(importIt({ file: '.' })).rejects.toThrow('a folder');
    await expect(importIt({ file: 'none.tar' })).rejects.toMatchObject({ code: 'missing-file' });
    expect(readdirSync(closed.path)).toEqual(['release.tar']);
  });

  test('makes no file from a name in the archive', async () => {
    const { importIt, file, closed } = await exported();
    const names = ['../stray', closed.file('stray'), 'blobs/sha256/../../../stray'];
    writeFileSync(file, await pack([...(await unpack(readFileSync(file))), ...names.map((name): File => [name, 'x'])]));
    expect((await importIt()).outcome).toBe('done');
    expect([readdirSync(closed.path), existsSync(closed.file('target/stray'))]).toEqual([
      ['release.tar', 'target'],
      false,
    ]);
  });

  test('names a version that is too new', async () => {
    const { importIt, file } = await exported();
    // Each digest above the changed file changes too.
    const files = await unpack(readFileSync(file));
    for (let [from, to] = ['"version": 1', '"version": 2']; ;) {
      const holder = files.find(([, content]) => content.includes(from))!;
      const changed = holder[1].toString().replace(from, to);
      holder[1] = changed;
      if (holder[0] === 'index.json') break;
      [from, to] = [holder[0].slice(-64), digestHex(hashContent(changed))];
      holder[0] = `blobs/sha256/${to}`;
    }
    writeFileSync(file, await pack(files));
    await expect(importIt()).rejects.toMatchObject({ code: 'newer-format' });
  });
});

test('an entry of over 8 GiB, and the one after it, are found', async () => {
  const file = newFolder().file('sparse.tar');
  const size = 9 * 2 ** 30;
  const large = tar.pack();
  large.entry({ name: 'large', size });
  writeFileSync(file, (await large[Symbol.asyncIterator]().next()).value);
  truncateSync(file, 512 + size);
  const longName = `blobs/sha512/${'a'.repeat(128)}`;
  appendFileSync(file, await pack([[longName, 'abc']]));
  expect(Object.fromEntries(await listTarEntries(file, runContext().signal))).toMatchObject({
    large: { offset: 512, size },
    [longName]: { size: 3 },
  });
});

test('images that share a repository never share a tag', () => {
  const tags = fc.uniqueArray(fc.constantFrom('26.01', 'v26', 'a-26.01', 'b-26.01'), { minLength: 1 });
  const image = fc.record({ flavor: fc.constantFrom('a', 'b', 'c'), stage: fc.constantFrom('final', 'mealkit'), tags });
  const family = fc.uniqueArray(image, { selector: ({ flavor, stage }) => flavor + stage });
  fc.assert(
    fc.property(family, (drawn) => {
      const images = drawn.map((each): ArchivedImage => ({ ...each, digest: hashContent('') }));
      const before = images.flatMap((each) => each.tags);
      let after: string[];
      try {
        after = withDistinctTags(images).flatMap((each) => each.tags);
      } catch (error) {
        // Only a tag with another flavor's name in it can stand in the way.
        expect(error).toMatchObject({ code: 'invalid-tag-rule' });
        expect(before.join()).toMatch(/[ab]-/);
        return;
      }
      expect(new Set(after).size).toBe(after.length);
      if (new Set(before).size === before.length) expect(after).toEqual(before);
    }),
    { seed: 26 },
  );
});

type File = [name: string, content: string | Buffer];

async function unpack(bytes: Buffer): Promise<File[]> {
  const files: File[] = [];
  const extract = tar.extract();
  extract.end(bytes);
  for await (const entry of extract) files.push([entry.header.name, await buffer(entry)]);
  return files;
}

function pack(files: readonly File[]): Promise<Buffer> {
  const archive = tar.pack();
  for (const [name, content] of files) archive.entry({ name }, content);
  archive.finalize();
  return buffer(archive);
}
