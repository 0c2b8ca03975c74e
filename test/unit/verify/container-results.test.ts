import { PassThrough, Readable } from 'node:stream';
import tar from 'tar-stream';
import { expect, test } from 'vitest';
import { runContainer } from '../../../src/adapters/docker/container.js';
import { abandonedNames, ownTagSuffix } from '../../../src/adapters/docker/image-in-use.js';
import { filesIn } from '../../../src/verify/kept-files.js';
import { Folder } from '../../support/project.js';

const notFound = () => Promise.reject(Object.assign(new Error('no such thing'), { statusCode: 404 }));
const nothing = async () => Readable.from([]);
const whole = async () => {
  const pack = tar.pack();
  pack.entry({ name: 'results/junit.xml' }, '<testsuite/>');
  pack.finalize();
  return pack;
};

/** Runs on an engine that gives these answers when asked for the results, and then repeats the last. */
async function fetched(product: string, answers: (() => Promise<unknown>)[], inspect = async () => {}) {
  using folder = new Folder();
  const done = async () => {};
  const container = {
    ...{ putArchive: done, start: done, remove: done, inspect },
    attach: async () => new PassThrough().end().resume(),
    wait: async () => ({ StatusCode: 0 }),
    getArchive: () => (answers.length > 1 ? answers.shift()! : answers[0]!)(),
  };
  const client = { createContainer: async () => container, modem: { demuxStream() {} } };
  const run = { image: 'x', command: [], env: {}, mounts: [], copyOut: ['/results'], folder: folder.path, onLine() {} };
  await runContainer({ client, product } as any, { ...run, arch: 'amd64' }, new AbortController().signal);
  return [...(await filesIn(folder.path)).keys()];
}

test('Podman is asked again for results that it does not find', async () => {
  expect(await fetched('Podman', [notFound, notFound, whole])).toEqual(['junit.xml']);
});

test.each([
  ['Podman never finds them', 'Podman', notFound, undefined],
  ['the archive is empty', 'Podman', nothing, undefined],
  ['the container was removed', 'Docker', notFound, notFound],
])('results are lost, and not absent, when %s', async (_, product, answer, inspect) => {
  await expect(fetched(product, [answer], inspect)).rejects.toThrow('cannot copy /results out of the container');
});

test('on Docker, a command may remove its results folder', async () => {
  expect(await fetched('Docker', [notFound])).toEqual([]);
});

test("an image's name stays while its process may still run", async () => {
  const [, machine, pid, hour] = (await ownTagSuffix()).split('-');
  const foreign = (age: number) => `x:a-${'0'.repeat(12)}-1-${Number(hour) - age}`;
  const inUse = [`x:a-${machine}-${pid}-0`, foreign(24)];
  const abandoned = [`x:a-${machine}-99999999-${hour}`, foreign(72), 'x:a'];
  expect(await abandonedNames([...inUse, ...abandoned])).toEqual(abandoned);
});
