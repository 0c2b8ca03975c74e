import { Label } from '../../src/catalog/labels.js';
import { StagingTag } from '../../src/catalog/staged-images.js';
import { imageLabels, readImageTree } from '../../src/oci/image.js';
import { RECORD_VERSION } from '../../src/run/records/record.js';
import { withRun } from '../../src/run/run.js';
import { writeJson } from '../../src/base/files/write.js';
import { testEnv } from './cli.js';
import { call } from './in-process.js';
import type { Nights } from './nights.js';

export interface Counted {
  readonly json: any;
  readonly requests: number;
  /** Without the pages of tag lists. */
  readonly unlisted: number;
}

export async function countRequests({ registry, project }: Nights, command: string): Promise<Counted> {
  const start = registry.proxy.requests().length;
  const json = await call(project, command);
  const requests = registry.proxy.requests().slice(start);
  return { json, requests: requests.length, unlisted: requests.filter(({ kind }) => kind !== 'tags').length };
}

/** Makes a release and takes it back, publishes it again, and promotes it to verified and then to `stable`. */
export async function countHistoryCommands(nights: Nights, flavor: string) {
  await recordLastNight(nights, flavor);
  const count = (command: string): Promise<Counted> => countRequests(nights, command);
  await count(`publish ${flavor} --revision 2`);
  await count(`promote ${flavor}`);
  return {
    rollback: await count(`rollback ${flavor} --moving`),
    publish: await count(`publish ${flavor} --revision 2`),
    promote: await count(`promote ${flavor} --force --reason mended`),
    promoteTo: await count(`promote ${flavor} --to stable --force --reason urgent`),
    history: await count(`history ${flavor} --limit 10`),
  };
}

/** Writes the records that the last night's builds would have left. */
function recordLastNight({ project, registry, date }: Nights, flavor: string): Promise<void> {
  return withRun({ cwd: project.path, env: testEnv() }, async (run) => {
    const { stages, arch: archs } = run.project.flavors.get(flavor)!;
    const time = `${date(0)}T00:00:00Z`;
    for (const product of stages.flatMap((stage) => archs.map((arch) => ({ flavor, stage, arch })))) {
      const { root, images } = await readImageTree(run.staging.own, StagingTag.scratch(product));
      await writeJson(project.file(`.imgbuild/records/${flavor}.${product.stage}.${product.arch}.json`), {
        ...{ version: RECORD_VERSION, ...product, status: 'built', mock: false, wanted: true, overrides: [] },
        ...{ run: { id: 'last', startedAt: time }, writtenAt: time, date: date(0) },
        ref: `${registry.proxy.host}/staging@${root.descriptor.digest}`,
        digest: root.descriptor.digest,
        manifestDigest: images[0]!.manifest.descriptor.digest,
        fingerprint: imageLabels(images[0]!)[Label.fingerprint],
      });
    }
  });
}
