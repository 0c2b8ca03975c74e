import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startEngine, type Engine } from '../support/engine.js';
import { baseImage, pushBase, repositoriesAt } from '../support/family.js';
import { Folder } from '../support/project.js';
import { startRegistry } from '../support/registry.js';
import { buildUnedited, uneditedFamily } from '../support/unedited-family.js';

test("a variant is built on a plain parent and sibling on disk, with containerd's image store", async () => {
  using project = new Folder(uneditedFamily(baseImage()));
  await buildUnedited(project);
});

describe('with the classic image store, a variant is built on a plain parent and sibling', () => {
  let engine: Engine;
  let registry: Awaited<ReturnType<typeof startRegistry>>;
  let base: string;
  beforeAll(async () => {
    [engine, registry] = await Promise.all([startEngine({ classic: true }), startRegistry()]);
    base = await pushBase(registry.host);
  });
  afterAll(() => Promise.all([engine.stop(), registry.stop()]));

  test.each(['on disk', 'in a registry'])('%s', async (place) => {
    const settings = place === 'on disk' ? {} : { repositories: repositoriesAt(registry.host) };
    using project = new Folder(uneditedFamily(base, settings));
    project.env = engine.env;
    await buildUnedited(project);
  });

  test('but not with provenance, which that store cannot write', async () => {
    using project = new Folder(uneditedFamily(base, { build: { provenance: 'min' } }));
    const { images } = await project.json('flavor tools', 1, engine.env);
    expect(images[0].reason).toMatch(/attestation.* not supported/i);
  });
});
