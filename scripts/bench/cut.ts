import assert from 'node:assert/strict';
import { startCutLine } from '../../test/support/cut-line.js';
import { startProxy, type ProxyOptions } from '../../test/support/proxy.js';
import { startRegistry } from '../../test/support/registry.js';
import { MAX_MEGABYTES, pushSource, TAG } from './copy.js';
import { listed, type Figure, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { imgbuildCommand, measure, type Sample } from './measure.js';
import { read, readManifest } from './registry.js';

const LAYER_MEBIBYTES = 1024;
const CUT_BYTES = 300e6;

interface Route {
  title: string;
  /** Between the line and the registry. */
  proxy?: ProxyOptions;
  perConnection?: boolean;
  atMost: number;
}

const ROUTES: Record<string, Route> = {
  'whole requests': { title: 'Cut upload, proxy passes whole requests', proxy: {}, atMost: 1.4 },
  'parts kept': { title: 'Cut upload, registry keeps parts', proxy: { uploads: { keepsParts: true } }, atMost: 1.1 },
  'no proxy': { title: 'Cut upload, limit on each connection', perConnection: true, atMost: 1.4 },
};

/** It counts bytes, so one round is enough. */
export const cutJob: Job = async () => {
  const source = await pushSource([LAYER_MEBIBYTES * 2 ** 20], 2);
  const figures: Figure[] = [];
  const samples: Record<string, Sample> = {};
  for (const [name, route] of Object.entries(ROUTES)) {
    const { sample, bytes, cuts } = await copyOver(route, source);
    samples[name] = sample;
    const [basis, value] = [`${Math.round(bytes / 1e6)} MB sent, cuts: ${cuts}`, bytes / (LAYER_MEBIBYTES * 2 ** 20)];
    figures.push({ title: route.title, basis, value, unit: 'times the layer', atMost: route.atMost });
  }
  const [basis, value] = [
    listed(samples, 'megabytes'),
    Math.max(...Object.values(samples).map((each) => each.megabytes ?? NaN)),
  ];
  return [...figures, { title: 'Memory for those uploads', basis, value, unit: 'MB', atMost: MAX_MEGABYTES }];
};

async function copyOver(route: Route, source: string): Promise<{ sample: Sample; bytes: number; cuts: number }> {
  const registry = hold(await startRegistry());
  const { host } = route.proxy ? hold(await startProxy(registry.host, route.proxy)) : registry;
  const line = hold(await startCutLine(host, { everyBytes: CUT_BYTES, perConnection: route.perConnection }));
  const cwd = heldFolder().path;
  const args = ['--source', `${source}:${TAG}`, '--target', `${line.host}/target`, '--tags', TAG];
  const sample = await measure(imgbuildCommand('publish', ...args), { cwd, env: { DOCKER_CONFIG: cwd } });

  const target = `${registry.host}/target`;
  const manifest = await readManifest(target, TAG);
  assert.deepEqual(manifest, await readManifest(source, TAG));
  // The registry has checked the layer's digest.
  const [{ digest, size }] = manifest.layers;
  assert.equal((await read(target, `blobs/${digest}`, 'HEAD')).headers.get('content-length'), String(size));
  assert.ok(line.counts.cuts > 0, 'the line was never cut');
  await registry.stop();
  return { sample, ...line.counts };
}
