import { cpSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ROOT } from '../../support/cli.js';
import { blocksOf } from '../../support/docs.js';
import { pushImage } from '../../support/images.js';
import { call } from '../../support/in-process.js';
import { useProjectFixtures } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();

test("the lines on the JAX family's page plan jax and its children on CUDA 12 and 13", async () => {
  const fixture = await newFixture();
  const { folder } = fixture;
  for (const entry of ['imgbuild.yaml', 'manifest.yaml', 'flavors', 'dockerfiles']) {
    cpSync(ROOT + entry, folder.file(entry), { recursive: true });
  }
  for (const block of blocksOf('docs/jax-family.md', 'yaml').filter((text) => text.includes('matrix.cuda'))) {
    const file = /^# (\S+)/.exec(block)![1]!;
    const lines = block.replace('nvcr.io/nvidia/cuda-dl-base', fixture.name('cuda'));
    const key = /^(\w+): .*matrix\.cuda/m.exec(block)![1]!;
    folder.write({ [file]: readFileSync(ROOT + file, 'utf8').replace(new RegExp(`^${key}: .*\n`, 'm'), () => lines) });
  }
  const cuda = fixture.open('cuda');
  for (const version of ['25.06-cuda12.9', '26.06-cuda13.3']) {
    await pushImage(cuda, { arch: 'amd64', layers: [version], tag: `${version}-devel-ubuntu24.04` });
  }

  const plan = await call(folder, 'plan *-cuda1? --arch amd64');
  const finals = plan.images.filter(({ stage }: any) => stage === 'final');
  const names = ['base', 'equinox', 'jax', 'maxtext', 'triton'].flatMap((name) => [`${name}-cuda12`, `${name}-cuda13`]);
  expect(finals.map(({ flavor, status }: any) => `${flavor} ${status}`).sort()).toEqual(
    names.map((name) => `${name} build`),
  );
  expect(finals[0].fingerprint).not.toBe(finals[1].fingerprint);
  const { flavors } = await call(folder, 'graph maxtext-cuda12');
  expect(flavors).toMatchObject([
    { name: 'base-cuda12', image: expect.stringContaining('cuda12.9') },
    { name: 'jax-cuda12', priority: 950 },
    { name: 'maxtext-cuda12', parent: 'jax-cuda12' },
  ]);
});
