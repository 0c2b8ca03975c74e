import fc from 'fast-check';
import { expect, it } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { parseRepository } from '../../../src/base/names/reference.js';
import { readImageTree } from '../../../src/oci/image.js';
import { Stores } from '../../../src/oci/stores.js';
import { assemble } from '../../../src/release/write/assembly.js';
import { selectImages } from '../../../src/release/write/selection.js';
import { pushImage, pushIndex, type PushedIndex } from '../../support/images.js';
import { Folder } from '../../support/project.js';

it('assembles one index, however the sources are ordered, grouped, repeated or wrapped', async () => {
  using folder = new Folder();
  const repository = parseRepository(`oci:${folder.path}`);
  const store = new Stores(runContext()).open(repository);
  const images = [
    await pushImage(store, { attested: true }),
    await pushImage(store, { arch: 'arm64', variant: 'v8', attested: true }),
    await pushImage(store, { arch: 'arm', variant: 'v7', format: 'docker' }),
    await pushImage(store, { arch: 'ppc64le' }),
  ];
  const indexOf = async (roots: readonly { digest: string }[]) => {
    const trees = await Promise.all(roots.map(({ digest }) => readImageTree(store, digest)));
    const selection = selectImages(
      trees.map((tree) => ({ name: 'source', tree })),
      undefined,
      {},
    );
    expect(selection.refusals).toEqual([]);
    return String(assemble(selection, { repository, attestations: true, mediaTypes: 'keep' }, {}).root.bytes);
  };
  const expected = await indexOf(images);
  expect(JSON.parse(expected).manifests).toHaveLength(6);

  const wrapping = fc.record({
    depth: fc.nat(2),
    format: fc.constantFrom('oci', 'docker'),
    run: fc.string(),
    reversed: fc.boolean(),
  });
  const layout = fc.record({
    order: fc.shuffledSubarray(images, { minLength: images.length }),
    cut: fc.integer({ min: 1, max: images.length - 1 }),
    wrappings: fc.tuple(wrapping, wrapping),
    repeated: fc.subarray(images.map(({ manifest }) => manifest.descriptor)),
  });
  await fc.assert(
    fc.asyncProperty(layout, async ({ order, cut, wrappings, repeated }) => {
      const roots: { digest: string }[] = [...repeated];
      for (const [place, group] of [order.slice(0, cut), order.slice(cut)].entries()) {
        const { depth, format, run, reversed } = wrappings[place]!;
        const entries = group
          .flatMap((image) => image.entries)
          .map((entry) => ({ ...entry, annotations: { ...entry.annotations, run } }));
        let index: PushedIndex = await pushIndex(store, [{ entries: reversed ? entries.reverse() : entries }], {
          format,
          annotations: { run },
        });
        for (let level = 0; level < depth; level++)
          index = await pushIndex(store, [{ entries: [index.root.descriptor] }]);
        roots.splice(reversed ? 0 : roots.length, 0, index);
      }
      expect(await indexOf(roots)).toBe(expected);
    }),
    { seed: 1, numRuns: 60 },
  );
});
