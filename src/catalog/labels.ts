import { canonicalJson } from '../base/canonical-json.js';
import { isDigest, type Digest } from '../base/names/digest.js';
import type { PinSummary } from '../config/sources/pins.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';

const LABELS_VERSION = '1';

export const Label = {
  version: 'dev.imgbuild.version',
  flavor: 'dev.imgbuild.flavor',
  stage: 'dev.imgbuild.stage',
  fingerprint: 'dev.imgbuild.fingerprint',
  date: 'dev.imgbuild.date',
  /** The outside image that it stands on, through all its parents, such as CUDA's. */
  base: 'dev.imgbuild.base',
  /** The image that its root flavor was given. It differs from `base` when only a builder stage starts from that. */
  rootImage: 'dev.imgbuild.root-image',
  parent: 'dev.imgbuild.parent',
  mealkit: 'dev.imgbuild.mealkit',
  /** Every image of the family that went into it, directly or not. */
  madeFrom: 'dev.imgbuild.made-from',
  pins: 'dev.imgbuild.pins',
  /** Where the image holds a secret. Empty if nowhere, and absent if its build did not check. */
  exposures: 'dev.imgbuild.exposures',
  /** The files that it read and that were not committed. */
  uncommitted: 'dev.imgbuild.uncommitted',
} as const;

export type Pins = Readonly<Record<string, PinSummary>>;
/** From a flavor and stage, such as `jax mealkit`, to the digest of that image for the same architecture. */
export type MadeFrom = Readonly<Record<string, Digest>>;
export type Labels = Readonly<Record<string, string>>;

/** What an image says about its own making. */
export interface Origin {
  readonly flavor: string;
  readonly stage: string;
  readonly fingerprint: Digest;
  readonly date: string;
  /** `repository@digest`, or `scratch`. */
  readonly base: string;
  readonly rootImage: string;
  readonly parent?: Digest;
  readonly mealkit?: Digest;
  readonly madeFrom: MadeFrom;
  /** Its own, its ancestors' and its siblings', with their patches. */
  readonly pins: Pins;
}

/** Every label is written, if only empty, because an image inherits those that it leaves out. */
export function originLabels(origin: Origin): Record<string, string> {
  return {
    [Label.version]: LABELS_VERSION,
    [Label.flavor]: origin.flavor,
    [Label.stage]: origin.stage,
    [Label.fingerprint]: origin.fingerprint,
    [Label.date]: origin.date,
    [Label.base]: origin.base,
    [Label.rootImage]: origin.rootImage,
    [Label.parent]: origin.parent ?? '',
    [Label.mealkit]: origin.mealkit ?? '',
    [Label.madeFrom]: canonicalJson(origin.madeFrom),
    [Label.pins]: canonicalJson(origin.pins),
  };
}

/** Empty for an image that imgbuild did not build. */
export function pinsIn(labels: Labels): Pins {
  const pins = parseObject(labels[Label.pins] ?? '') ?? {};
  const isPin = (pin: unknown): boolean =>
    isObject(pin) &&
    [pin.url, pin.commit, pin.version].every((field) => field === undefined || typeof field === 'string') &&
    (pin.patches === undefined || (Array.isArray(pin.patches) && pin.patches.every(isObject)));
  return Object.fromEntries(Object.entries(pins).filter(([, pin]) => isPin(pin))) as Pins;
}

/** Empty for an image that was built before there was such a label, and incomplete for one that is built on such an image. */
export function madeFromIn(labels: Labels): MadeFrom {
  const entries = Object.entries(parseObject(labels[Label.madeFrom] ?? '') ?? {});
  return Object.fromEntries(entries.filter(([, digest]) => typeof digest === 'string' && isDigest(digest))) as MadeFrom;
}
