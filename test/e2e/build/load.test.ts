import { statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import * as library from '../../../src/index.js';
import { readAll, writeBlob } from '../../../src/oci/content.js';
import { encodeManifest } from '../../../src/oci/manifest.js';
import type { Store } from '../../../src/oci/store.js';
import { imgbuild, run, testEnv } from '../../support/cli.js';
import { startEngine, type Engine } from '../../support/engine.js';
import { baseImage, familyFiles, repositoriesAt } from '../../support/family.js';
import { noise, pushImage, type PushedImage } from '../../support/images.js';
import { Folder } from '../../support/project.js';
import { MIB, scratch, useRegistry, type ProjectFixture } from '../oci/harness.js';

const newFixture = useRegistry();
const [SHARED, OWN] = [4 * MIB, MIB / 4];

/** Two images that share a large layer. */
function pushSiblings({ direct, path }: ProjectFixture): Promise<[PushedImage, PushedImage]> {
  const push = (tag: string) => pushImage(direct, { tag, layers: [noise(SHARED, path), noise(OWN, path + tag)] });
  return Promise.all([push('a'), push('b')]);
}

/** The bytes of layers that the registry has served since the last call. */
function bytesRead({ proxy }: ProjectFixture, ...images: Pick<PushedImage, 'layers'>[]): number {
  const sizes = new Map<string | undefined, number>(
    images.flatMap(({ layers }) => layers.map(({ digest, size }) => [digest, size] as const)),
  );
  const reads = proxy.requests({ method: 'GET', kind: 'blob' });
  proxy.clearLog();
  return reads.reduce((sum, { reference }) => sum + (sizes.get(reference) ?? 0), 0);
}

/** A zstd frame of stored blocks, since Node.js 20 has no compressor for it. */
function zstd(content: Buffer): Buffer {
  const parts: Buffer[] = [Buffer.from('28b52ffd0038', 'hex')];
  for (let start = 0; start < content.length; start += 65536) {
    const [header, block] = [Buffer.alloc(3), content.subarray(start, start + 65536)];
    header.writeUIntLE(block.length * 8 + Number(start + block.length === content.length), 0, 3);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}

/** The same image, with its layers compressed in another way. */
async function recompress(store: Store, image: PushedImage, tag: string, type: 'zstd' | 'gzip') {
  const layers = await Promise.all(
    image.layers.map(async (layer) => {
      const archive = gunzipSync(await readAll(await store.openBlob(layer)));
      const content = type === 'zstd' ? zstd(archive) : gzipSync(archive, { level: 1 });
      return writeBlob(store, `application/vnd.oci.image.layer.v1.tar+${type}`, content);
    }),
  );
  await store.putManifest(encodeManifest({ ...image.manifest.body, layers }), { tag });
  return { layers };
}

describe.each(['containerd', 'classic'])('on the %s image store', (imageStore) => {
  let engine: Engine;
  beforeAll(async () => void (engine = await startEngine({ classic: imageStore === 'classic' })));
  afterAll(() => engine.stop());

  const docker = (...args: string[]) => run('docker', args, { env: engine.env });
  const load = (fixture: ProjectFixture, tag: string) =>
    library.load({ image: `${fixture.name}:${tag}`, arch: 'amd64', cwd: scratch(), env: testEnv(engine.env) });

  /** Saving needs every blob, and a container every unpacked layer. */
  async function expectComplete({ loaded }: { loaded: string }): Promise<void> {
    const file = join(scratch(), 'image.tar');
    await docker('save', '--output', file, loaded);
    expect(statSync(file).size).toBeGreaterThan(SHARED + OWN);
    const container = await docker('create', '--network=none', loaded, 'none');
    await docker('export', '--output', file, container);
    await docker('rm', container);
    expect(statSync(file).size).toBeGreaterThan(SHARED + OWN);
    expect(await docker('images')).not.toContain('imgbuild.local/loading');
  }

  test('loading a sibling reads only its own layer, and says how much was sent', async () => {
    const fixture = await newFixture();
    const [a, b] = await pushSiblings(fixture);
    const first = await load(fixture, 'a');
    expect(bytesRead(fixture, a, b)).toBe(a.layers[0]!.size + a.layers[1]!.size);

    const { stdout, stderr } = await imgbuild(['load', `${fixture.name}:b`, '--arch=amd64', '--as=b'], {
      env: engine.env,
    });
    expect(bytesRead(fixture, a, b)).toBe(b.layers[1]!.size);
    expect(stderr).toMatch(/load b: sent 26\d\.\d kB of 4\.5 MB/);
    await load(fixture, 'a');
    expect(bytesRead(fixture, a, b)).toBe(0);
    await docker('rmi', first.loaded);
    await expectComplete({ loaded: stdout.trim() });
  });

  test('siblings that are loaded at once read their shared layer once', async () => {
    const fixture = await newFixture();
    const [a, b] = await pushSiblings(fixture);
    const results = await Promise.all([load(fixture, 'a'), load(fixture, 'b')]);
    expect(bytesRead(fixture, a, b)).toBe(a.layers[0]!.size + a.layers[1]!.size + b.layers[1]!.size);
    for (const result of results) await expectComplete(result);
  });

  test('zstd layers load, and a layer that the engine has in another compression leaves no gap', async () => {
    const fixture = await newFixture();
    const [a, b] = await pushSiblings(fixture);
    await recompress(fixture.direct, a, 'zstd', 'zstd');
    const other = await recompress(fixture.direct, b, 'gzip', 'gzip');
    await expectComplete(await load(fixture, 'zstd'));
    await expectComplete(await load(fixture, 'gzip'));
    // Only the containerd store keeps layers in their compressed form.
    expect(bytesRead(fixture, other)).toBe(
      other.layers[1]!.size + (imageStore === 'classic' ? 0 : other.layers[0]!.size),
    );
  });

  test('the image is complete although its sibling is removed during the load', async () => {
    const fixture = await newFixture();
    const [, b] = await pushSiblings(fixture);
    const { loaded } = await load(fixture, 'a');
    let removal: Promise<string> | undefined;
    fixture.proxy.configure({
      before: async ({ reference }) => {
        if (reference === b.layers[1]!.digest) await (removal ??= docker('rmi', loaded));
      },
    });
    await expectComplete(await load(fixture, 'b'));
    expect(await removal).toContain('Deleted');
  });

  test('a load that fails leaves nothing under the name', async () => {
    const fixture = await newFixture();
    const [a] = await pushSiblings(fixture);
    fixture.proxy.fail({ reference: a.layers[1]!.digest }, { status: 404 }, 10);
    await expect(load(fixture, 'a')).rejects.toMatchObject({ code: 'blob-missing' });
    await expect(docker('inspect', `imgbuild.local/${fixture.path.slice(5)}:a-amd64`)).rejects.toThrow(/no such/i);
  });
});

test('verify has loaded the image before a suite starts, and builds report their push and their count', async () => {
  const { name } = await newFixture();
  using project = new Folder({
    ...familyFiles({ base: {} }, baseImage(), { repositories: repositoriesAt(name) }),
    'flavors/base.yaml': { image: baseImage(), arch: ['amd64'], tests: { unit: { run: ['true'], network: 'none' } } },
  });
  // No engine has this image yet.
  project.write({ 'dockerfiles/base.txt': project.path });
  expect((await project.imgbuild('flavor base')).stderr).toMatch(
    /exporting to [^]*: pushing [^]*built in \S+ \(1 of 1 image\)/,
  );
  expect((await project.imgbuild('verify base')).stderr).toMatch(
    /load base amd64: sent .*\n> base unit amd64: started[^]*base unit amd64: passed/,
  );
});
