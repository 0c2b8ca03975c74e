import { attempt } from '../base/attempt.js';
import { usageError } from '../base/errors.js';
import type { Arch } from '../base/names/platform.js';
import { formatReference, tagOrDigest } from '../base/names/reference.js';
import { Label } from '../catalog/labels.js';
import type { Flavor } from '../config/project/project.js';
import { requireManifest } from '../oci/content.js';
import { findImage, imageLabels, type PlatformImage } from '../oci/image.js';
import { readBuiltImage, RunBuilds } from '../run/builds.js';
import { hasImage, type BuildRecord } from '../run/records/record.js';
import type { Run } from '../run/run.js';
import type { VerifyOptions } from './options.js';

/** The image to test on one architecture, or why there is none. */
export type Subject =
  | { readonly image: PlatformImage }
  | { readonly image?: undefined; readonly reason: string; readonly isFault: boolean };

/** A tag is resolved here, once. */
export async function findSubjects(
  run: Run,
  flavor: Flavor,
  archs: readonly Arch[],
  options: VerifyOptions,
): Promise<Map<Arch, Subject>> {
  const find =
    options.image === undefined ? await fromRecords(run, flavor, options) : await fromImage(run, flavor, options.image);
  const subjects = await Promise.all(archs.map(async (arch) => [arch, await find(arch)] as const));
  for (const [, { image }] of subjects) {
    const labelled = image && imageLabels(image)[Label.flavor];
    if (labelled && labelled !== flavor.name) {
      throw usageError('wrong-flavor', `that image is of ${labelled}, not ${flavor.name}`, { hint: 'Check --image.' });
    }
  }
  return new Map(subjects);
}

async function fromImage(run: Run, flavor: Flavor, given: string): Promise<(arch: Arch) => Promise<Subject>> {
  const reference = await run.releases.open(flavor).reference(given);
  const store = run.registries.open(reference.repository);
  const root = await requireManifest(store, tagOrDigest(reference));
  return async (arch) => {
    const image = await findImage(store, root, arch);
    return image
      ? { image }
      : { reason: `${formatReference(reference, run.cwd)} has no image for ${arch}`, isFault: true };
  };
}

async function fromRecords(
  run: Run,
  flavor: Flavor,
  options: VerifyOptions,
): Promise<(arch: Arch) => Promise<Subject>> {
  const builds = await RunBuilds.read(run);
  const findRecord = (arch: Arch): BuildRecord | undefined => builds.find(flavor, 'final', arch).record;
  if (!flavor.arch.some(findRecord)) {
    throw usageError('nothing-to-verify', `there is no recorded build of ${flavor.name}`, {
      hint: `Run "imgbuild flavor ${flavor.name}", or give --image.`,
    });
  }
  return async (arch) => {
    const record = findRecord(arch);
    if (!record) return { reason: 'not built', isFault: Boolean(options.arch?.length) };
    if (!hasImage(record))
      return { reason: record.status === 'pending' ? 'its build is pending' : 'its build failed', isFault: true };
    return attempt<Subject>(
      run.context.signal,
      async () => ({ image: await readBuiltImage(run, record) }),
      (reason) => ({ reason, isFault: true }),
    );
  };
}
