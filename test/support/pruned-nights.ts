import { Readable } from 'node:stream';
import { cleanUp } from '../../src/nightly/prune.js';
import type { Descriptor } from '../../src/oci/manifest.js';
import { parseManifest } from '../../src/oci/parse-manifest.js';
import { withRun } from '../../src/run/run.js';
import { testEnv } from './cli.js';
import type { Nights } from './nights.js';

const REPOSITORIES = ['staging', 'mealkit', 'final', 'mirror'];

/** A real `prune --yes`, but seeded content reaches it without a request. The first prune would take minutes otherwise. */
export async function pruneWithoutReading({ registry, project }: Nights, date: string): Promise<void> {
  await withRun({ cwd: project.path, env: testEnv(), date }, async (run) => {
    for (const path of REPOSITORIES) {
      const store = run.registries.open({ kind: 'registry', host: registry.proxy.host, path });
      const [getManifest, openBlob] = [store.getManifest.bind(store), store.openBlob.bind(store)];
      store.getManifest = async (name: string) => {
        const bytes = registry.peekManifest(path, name);
        return bytes ? parseManifest(bytes, name) : getManifest(name);
      };
      store.openBlob = async (blob: Descriptor) => {
        const bytes = registry.peekBlob(blob.digest);
        return bytes ? Readable.from([bytes]) : openBlob(blob);
      };
    }
    const { ok, repositories } = await cleanUp(run, { yes: true, date });
    if (!ok) throw new Error(`prune failed: ${JSON.stringify(repositories)}`);
  });
}

/** Every tag, as `<repository>:<tag>`. */
export function listAllTags({ registry }: Nights): string[] {
  return REPOSITORIES.flatMap((name) => registry.listTags(name).map((tag) => `${name}:${tag}`));
}

/** The tags that the night added and that expire with it. Call this before any request has asked for them. */
export function listTagsOfNight(nights: Nights, ago: number): string[] {
  const { registry } = nights;
  const date = nights.date(ago);
  const isOfNight = (repository: string, name: string): boolean => {
    const bytes = registry.peekManifest(repository, name) ?? registry.peekBlob(name);
    const { manifests, config, layers } = JSON.parse(String(bytes));
    if (manifests) return isOfNight(repository, manifests[0].digest);
    const content = String(registry.peekBlob(config.size > 2 ? config.digest : layers[0].digest));
    return new RegExp(`"(created|date|at)":"${date}`).test(content);
  };
  return REPOSITORIES.flatMap((name) =>
    registry
      .listTags(name)
      .filter((tag) => !/^(history|channel|summary)-/.test(tag) && isOfNight(name, tag))
      .map((tag) => `${name}:${tag}`),
  );
}
