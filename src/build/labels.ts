import { formatRepository, sameRepository } from '../base/names/reference.js';
import { Label, madeFromIn, originLabels, pinsIn, type Labels } from '../catalog/labels.js';
import { summarisePins } from '../config/sources/pins.js';
import type { GitContext } from '../config/tags/git-context.js';
import { OCI_PREFIX, standardLabels } from '../config/tags/labels.js';
import { imageLabels } from '../oci/image.js';
import { routeRepository } from '../run/access.js';
import { LOCAL_BASE } from './build-args.js';
import type { BuildContext } from './build-context.js';
import type { ResolvedImage } from './external-images.js';
import type { FingerprintedBuild } from './fingerprint-build.js';

/** The labels that imgbuild writes, unless the Dockerfile sets them itself. */
export const DEFAULT_LABELS = [
  ...Object.keys(standardLabels({}, '', '')),
  `${OCI_PREFIX}base.name`,
  `${OCI_PREFIX}base.digest`,
];
const FAMILY_LABELS = ['description', 'licenses', 'source', 'url'].map((name) => OCI_PREFIX + name);

export function buildLabels(
  { job, spec, fingerprint, base, startsFrom, mealkit, others, ownLabels }: FingerprintedBuild,
  checkout: GitContext,
  run: BuildContext,
): Record<string, string> {
  const { flavor } = job;
  const { date, time } = run;
  const inherited = base?.image ? imageLabels(base.image) : {};
  // A final image starts from what its mealkit starts from, which another job has looked up.
  const startsFromBase = startsFrom !== 'unknown' && startsFrom?.digest === base?.digest;
  const nameInPublic = (image: ResolvedImage): string => {
    const { madeBy } = image;
    const released = madeBy?.stage && madeBy.flavor.targets[madeBy.stage][0]?.repository;
    const repository = released
      ? routeRepository({ ...run, mock: madeBy.flavor.experimental }, released)
      : image.store.repository;
    const isStaged = run.staging.readable.some((store) => sameRepository(store.repository, repository));
    // A path on this machine means nothing elsewhere, and staging is private.
    if (repository.kind === 'layout' || isStaged) return LOCAL_BASE;
    return released ? formatRepository(repository) : image.name.replace(/@.*/, '');
  };
  const describe = (image: ResolvedImage | undefined): string =>
    image ? `${nameInPublic(image)}@${image.digest}` : 'scratch';
  const ofFamily = (label: string): string =>
    (flavor.parent && (inherited[label] ?? inherited[Label.base])) ?? describe(base);
  const below = startsFrom === 'unknown' ? undefined : startsFrom;
  const labelsOf = (each?: ResolvedImage): Labels => (each?.madeBy && each.image ? imageLabels(each.image) : {});
  const siblingPins = [mealkit, ...others.values()].flatMap((each) => Object.entries(pinsIn(labelsOf(each))));
  const madeFrom = [base, mealkit, ...others.values()].flatMap((each) =>
    each?.madeBy
      ? [
          ...Object.entries(madeFromIn(labelsOf(each))),
          [`${each.madeBy.flavor.name} ${each.madeBy.product.stage}`, each.digest] as const,
        ]
      : [],
  );
  const defaults = {
    ...standardLabels(checkout, time ?? `${date}T00:00:00Z`, date),
    [`${OCI_PREFIX}title`]: flavor.name,
    [`${OCI_PREFIX}base.name`]: below ? nameInPublic(below) : '',
    [`${OCI_PREFIX}base.digest`]: below?.digest ?? '',
  };
  // An empty label hides what an image from outside says of itself. What the family's own parent says still holds.
  const isInherited = (key: string, value: string): boolean =>
    value === '' && job.parent !== undefined && startsFromBase && FAMILY_LABELS.includes(key);
  const isWritten = ([key, value]: [string, string]): boolean => !ownLabels.includes(key) && !isInherited(key, value);
  return {
    ...Object.fromEntries(Object.entries(defaults).filter(isWritten)),
    ...spec.labels,
    ...originLabels({
      flavor: flavor.name,
      stage: job.product.stage,
      fingerprint,
      date,
      base:
        startsFrom === 'unknown'
          ? ''
          : startsFromBase
            ? ofFamily(Label.base)
            : (labelsOf(below)[Label.base] ?? describe(startsFrom)),
      rootImage: ofFamily(Label.rootImage),
      parent: below?.digest,
      mealkit: mealkit?.digest,
      madeFrom: Object.fromEntries(madeFrom),
      pins: { ...Object.fromEntries(siblingPins), ...pinsIn(inherited), ...summarisePins(spec.pins) },
    }),
  };
}
