import { allFinished } from '../../base/collections.js';
import { ImgbuildError } from '../../base/errors.js';
import type { StageValues } from '../../catalog/facts/family-values.js';
import { readImageValues } from '../../catalog/facts/image-values.js';
import { listUsedValues, readConfiguredArgs } from '../../config/project/flavor-values.js';
import type { Flavor } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import type { FamilyFacts } from '../../config/project/tagging.js';
import { valueKind } from '../../config/tags/values.js';
import type { PlatformImage } from '../../oci/image.js';
import { readBuiltImage, RunBuilds } from '../../run/builds.js';
import type { Run } from '../../run/run.js';

/** For `tags`, which works without staging if it has to. */
export async function readExpectedValues(run: Run, flavors: readonly Flavor[]): Promise<FamilyFacts['valuesOf']> {
  const own = await readOwnValues(run, flavors);
  return run.releases.values.read(flavors, own).catch((error: unknown) => {
    if (!(error instanceof ImgbuildError) || error.code === 'interrupted') throw error;
    const message = `other flavors may want these tags too, but their facts cannot be read: ${error.message}`;
    run.context.emit({ type: 'warning', message });
    return run.releases.values.read([], own);
  });
}

/** The args in the flavors' files, and the facts of the builds that `publish` would take. */
async function readOwnValues(run: Run, flavors: readonly Flavor[]): Promise<StageValues[]> {
  const { project, context, staging } = run;
  const stages = flavors
    .flatMap((flavor) => flavor.stages.map((stage) => ({ flavor, stage, names: listUsedValues(flavor, stage) })))
    .filter(({ names }) => names.some((name) => valueKind(name) !== 'matrix'));
  if (stages.length === 0) return [];
  const [secrets, builds] = await Promise.all([ProjectSecrets.read(project, context.env), RunBuilds.read(run)]);
  const readStage = async ({ flavor, stage, names }: (typeof stages)[number]): Promise<StageValues> => {
    const args = readConfiguredArgs(flavor, names, context.env, secrets);
    const facts = names.filter((name) => valueKind(name) === 'facts');
    const images: PlatformImage[] = [];
    for (const arch of facts.length > 0 ? flavor.arch : []) {
      const { record, status } = builds.find(flavor, stage, arch);
      if (record && status === 'passed')
        images.push(...(await readBuiltImage(run, record).then((image) => [image], skipLostImage)));
    }
    const { values, unread, disputed } = await readImageValues(staging, flavor, facts, images);
    for (const { name, text } of disputed) {
      const message = `publish will refuse ${flavor.name} ${stage}, because {{${name}}} is ${text}`;
      context.emit({ type: 'warning', message });
    }
    const current = Object.entries(values).filter(([name]) => !unread.includes(name));
    return { flavor, stage, values: { ...args, ...Object.fromEntries(current) } };
  };
  return allFinished(stages.map(readStage));
}

function skipLostImage(error: unknown): [] {
  if (error instanceof ImgbuildError && error.code === 'manifest-missing') return [];
  throw error;
}
