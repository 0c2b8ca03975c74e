import assert from 'node:assert/strict';
import { run, type RunOptions } from '../../test/support/cli.js';
import { startEngine } from '../../test/support/engine.js';
import { noise, pushImage } from '../../test/support/images.js';
import { startRegistry } from '../../test/support/registry.js';
import { COPIERS, MAX_MEGABYTES, pushSource, TAG, timeCopy } from './copy.js';
import { assertInArchive, releasedProject } from './export.js';
import { listed, timeRatio, type Figure, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { startLimitedLine } from './limited-line.js';
import { compete, imgbuildCommand, measure, type Results, type Sample } from './measure.js';
import { read, readManifest, withStore } from './registry.js';

const MB = 1e6;
const BYTES_PER_SECOND = 10 * MB;
const COPIED_LAYERS = [8, 12, 30, 6, 25, 40, 10, 60, 35, 20, 45, 120].map((size) => size * MB);
const FETCHED_BYTES = 240 * MB;

const limitedLineTo = async (host: string) => hold(await startLimitedLine(host, BYTES_PER_SECOND)).host;

// The line sets the pace here, so rounds differ little.
export const limitedCopyJob: Job = async (rounds = 3) => {
  const source = await pushSource(COPIED_LAYERS, 2);
  const contenders = Object.entries(COPIERS).map(
    ([name, copier]) => [name, () => timeCopy(source, copier, limitedLineTo)] as const,
  );
  const { copy } = await compete(rounds, Object.fromEntries(contenders));
  return [
    speed('Copy 12 layers to a limited registry', copy, 1.25),
    memory('Memory for that copy', copy, copy.imgbuild!.megabytes),
  ];
};

export const limitedFetchJob: Job = async (rounds = 1) => {
  const { host } = hold(await startRegistry());
  const direct = `${host}/source`;
  await withStore(direct, (store) => pushImage(store, { tag: TAG, layers: [noise(FETCHED_BYTES)] }));
  const manifest = await readManifest(direct, TAG);
  const { digest } = manifest.layers[0];
  const hex = digest.slice('sha256:'.length);
  const repository = `${await limitedLineTo(host)}/source`;
  const image = `${repository}:${TAG}`;
  const project = await releasedProject(repository);

  const contender = (fetch: (options: RunOptions, folder: string) => Promise<Sample>) => async () => {
    const { path } = heldFolder();
    return { fetch: await fetch({ cwd: path, env: { DOCKER_CONFIG: path } }, path) };
  };
  const { fetch } = await compete(rounds, {
    crane: contender(async (options, folder) => {
      const sample = await measure(['crane', 'pull', image, 'big.tar'], options);
      await assertInArchive(`${folder}/big.tar`, `${hex}.tar.gz`, digest);
      return sample;
    }),
    export: contender(async (options, folder) => {
      const out = `${folder}/big.tar`;
      const sample = await measure(imgbuildCommand('-C', project, 'export', '26.01', '--out', out), options);
      await assertInArchive(out, `blobs/sha256/${hex}`, digest);
      return sample;
    }),
    store: contender(async (options) => {
      const sample = await measure(COPIERS.imgbuild(repository, 'oci:store'), options);
      assert.equal((await run('sha256sum', [`store/blobs/sha256/${hex}`], options)).slice(0, hex.length), hex);
      return sample;
    }),
    load: contender(async ({ cwd }) => {
      const engine = hold(await startEngine());
      const options = { cwd, env: engine.env };
      const sample = await measure(imgbuildCommand('load', image, '--as', 'big:1'), options);
      const layers = await run('docker', ['image', 'inspect', '--format', '{{json .RootFS.Layers}}', 'big:1'], options);
      const config: any = await (await read(direct, `blobs/${manifest.config.digest}`)).json();
      assert.deepEqual(JSON.parse(layers), config.rootfs.diff_ids);
      await engine.stop();
      return sample;
    }),
  });
  const { crane, ...own } = fetch;
  const beside = (name: string): Results => ({ imgbuild: own[name]!, crane: crane! });
  return [
    speed('Export from a limited registry', beside('export'), 2),
    speed('Copy to disk from a limited registry', beside('store'), 2),
    speed('Load from a limited registry', beside('load'), 2),
    memory('Memory for those three', own, Math.max(...Object.values(own).map(({ megabytes }) => megabytes ?? NaN))),
  ];
};

function speed(title: string, results: Results, atLeast: number): Figure {
  return { title, basis: listed(results), value: 1 / timeRatio(results), unit: 'times as fast', atLeast };
}

function memory(title: string, results: Results, value = NaN): Figure {
  return { title, basis: listed(results, 'megabytes'), value, unit: 'MB', atMost: MAX_MEGABYTES };
}
