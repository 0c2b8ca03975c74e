import { canonicalJson } from '../base/canonical-json.js';
import { ImgbuildError, type Location } from '../base/errors.js';
import { warningAbout } from '../base/events.js';
import { describeExposure, distinctExposures, exposuresIn, type Exposure } from '../catalog/exposures.js';
import { findExposures } from '../catalog/image-secrets.js';
import { hasWrittenLogin } from '../config/project/secrets.js';
import { imageLabels } from '../oci/image.js';
import { PROXY_ARG } from './build-args.js';
import type { BuildContext } from './build-context.js';
import { resolveBuildSpec, type BuildSpec } from './build-spec.js';
import type { Dependencies } from './dockerfile/dependencies.js';
import type { FingerprintedBuild, Stored } from './fingerprint-build.js';
import type { Resolved } from './inputs.js';
import type { Job } from './jobs.js';

/** The job's settings that would put a secret in its image. */
function findOwnExposures(
  { flavor, recipe, stage }: Job,
  spec: BuildSpec,
  { secrets }: BuildContext,
  { stages, stageArgs, globalArgs }: Dependencies = spec.dependencies(),
): Exposure[] {
  if (!stage) return [];
  const args = Object.entries({ ...recipe.args, ...recipe.volatileArgs }).filter(([name, setting]) => {
    if (PROXY_ARG.test(name) && !stageArgs.has(name) && !globalArgs.some(([global]) => global === name)) return false;
    const value = spec.args[name] ?? '';
    return secrets.feed(name, setting, value) || secrets.occurIn(value);
  });
  const labels = Object.entries(flavor.labels).filter(([, value]) => secrets.occurIn(value));
  const lines = [...stages.values(), ...globalArgs.map(([, defaults]) => defaults)].flat();
  const isWritten = lines.some((line) => hasWrittenLogin(line) || secrets.valuesOccurIn(line));
  const at = (kind: Exposure['kind'], name: string): Exposure => ({ flavor: flavor.name, kind, name });
  return [
    ...args.map(([name]) => at('arg', name)),
    ...labels.map(([name]) => at('label', name)),
    ...(isWritten ? [at('Dockerfile', recipe.dockerfile.name)] : []),
  ].filter(({ name }) => !secrets.isHarmless(flavor.name, name));
}

/** An image keeps the history of the one that it is built on. */
export function listExposures(
  { job, spec, base, mealkit, dependencies }: Resolved,
  startsFrom: FingerprintedBuild['startsFrom'],
  run: BuildContext,
): Exposure[] {
  const below = [mealkit ?? base, startsFrom !== 'unknown' && startsFrom?.madeBy ? startsFrom : undefined];
  const inherited = below.flatMap((each) => (each?.image && exposuresIn(imageLabels(each.image))) ?? []);
  return distinctExposures([...inherited, ...findOwnExposures(job, spec, run, dependencies)]);
}

/** Whether the stored image must be built again: it holds a secret, and either a new build would not, or it does not say so. */
export function holdsOldSecret({ image }: Stored, { job, exposures }: FingerprintedBuild, run: BuildContext): boolean {
  if (!image) return false;
  const held = findExposures(image, run.secrets, job.flavor);
  if (!exposuresIn(imageLabels(image))) return held.length > 0;
  const coming = new Set(exposures.map((exposure) => canonicalJson(exposure)));
  return held.some((exposure) => !coming.has(canonicalJson(exposure)));
}

export function warnOfExposures(job: Job, spec: BuildSpec, run: BuildContext): void {
  for (const exposure of findOwnExposures(job, spec, run)) {
    const { message, hint } = describeExposure(exposure);
    const topic = `the ${exposure.kind} ${exposure.name} holds a secret`;
    run.warn(warningAbout(exposure.flavor, topic, `${message}. A real publish will refuse the image. ${hint}`));
  }
}

/** Stops a real run before it builds what it could not publish. */
export async function refuseExposures(run: BuildContext): Promise<void> {
  if (run.mock) return;
  for (const job of run.jobs.filter(({ flavor }) => !flavor.experimental)) {
    // The plan reports a job that cannot be resolved.
    const [exposure] = await resolveBuildSpec(job, run)
      .then((spec) => findOwnExposures(job, spec, run))
      .catch((error: unknown) => {
        if (error instanceof ImgbuildError) return [];
        throw error;
      });
    if (!exposure) continue;
    const { message, hint } = describeExposure(exposure);
    throw new ImgbuildError('refused', 'holds-secret', message, { hint, location: locate(job, exposure) });
  }
}

function locate({ flavor, recipe }: Job, { kind, name }: Exposure): Location | undefined {
  if (kind === 'arg') return (recipe.args[name] ?? recipe.volatileArgs[name])?.location;
  return kind === 'Dockerfile' ? { file: name } : flavor.locate('labels', name);
}
