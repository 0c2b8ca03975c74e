import * as z from 'zod';
import { digestField } from '../../base/files/stored.js';
import { COMMIT } from '../../config/sources/manifest.js';

export const NAMED_RELEASE_VERSION = 1;
export const NAMED_RELEASE_TYPE = 'application/vnd.imgbuild.release.v1+json';

const imageSchema = z.object({
  /** The main repository. A folder is relative to the project. */
  repository: z.string(),
  /** They got the same tags, and may hold the image in another form. */
  mirrors: z.array(z.string()),
  /** Of the index in the main repository. */
  digest: digestField,
  tags: z.array(z.string()),
});

const pinSchema = z.object({
  url: z.string().optional(),
  commit: z.string().regex(COMMIT).optional(),
  version: z.string().optional(),
  /** The released version that the commit is. */
  release: z.string().optional(),
  /** In full, as base64, because the project's patch files change. */
  patches: z.array(z.object({ name: z.string().regex(/^[^/\\]+$/), digest: digestField, content: z.base64() })),
});

const basesSchema = z.object({
  /** `repository@digest`, by the name of the root flavor that was built on it, or `flavor arch` where those differ. */
  roots: z.record(z.string(), z.string()),
  /** The other outside images that its builds read, by the names that the Dockerfiles have for them. */
  images: z.record(z.string(), digestField),
});

const flavorSchema = imageSchema.extend({
  flavor: z.string(),
  /** The fixed tag that the image had before, such as a nightly's. A hotfix has none. */
  sourceTag: z.string().optional(),
  /** The project's commit when the image was built. */
  commit: z.string().optional(),
  platforms: z.array(z.string()),
  mealkit: imageSchema.optional(),
  /** Its own, its ancestors' and its siblings'. */
  pins: z.record(z.string(), pinSchema),
  bases: basesSchema,
  /** Under names such as `facts.python`. */
  values: z.record(z.string(), z.string()),
});

export const recordSchema = z.object({
  version: z.literal(NAMED_RELEASE_VERSION),
  name: z.string(),
  /** Tells it from the record of another command that wanted the same name. */
  id: z.string().regex(/^[0-9a-f]{8}$/),
  /** One more than the highest that its writer saw. It orders the releases: clocks decide nothing. */
  sequence: z.number().int(),
  at: z.string(),
  by: z.string(),
  runUrl: z.string().optional(),
  /** `verified`, a channel, a date, or `builds`. */
  from: z.string(),
  /** The release that this one is a hotfix of. */
  hotfixOf: z.string().optional(),
  /** The release that its notes compare it with. */
  previous: z.string().optional(),
  flavors: z.array(flavorSchema),
});

export type NamedImage = z.output<typeof imageSchema>;
export type NamedPin = z.output<typeof pinSchema>;
export type NamedBases = z.output<typeof basesSchema>;
export type NamedFlavor = z.output<typeof flavorSchema>;

/** What a name stands for. It is stored before any tag is written, and never changes. */
export type NamedReleaseRecord = z.output<typeof recordSchema>;

export interface NamedRelease extends NamedReleaseRecord {
  /** Every tag was written. */
  readonly complete: boolean;
}

/** The final images and the mealkits. */
export function listNamedImages({ flavors }: NamedReleaseRecord): NamedImage[] {
  return flavors.flatMap((flavor) => (flavor.mealkit ? [flavor, flavor.mealkit] : [flavor]));
}
