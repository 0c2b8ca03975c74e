import type { ImageId } from '../base/names/image.js';
import type { OverrideOptions } from '../config/sources/overrides.js';

export interface PlanOptions extends OverrideOptions {
  /** Name some, or set `all`. */
  readonly flavors?: readonly string[];
  readonly all?: boolean;
  /** `native` is this machine's. Default: every architecture that a flavor declares. */
  readonly arch?: readonly string[];
  /** `mealkit` or `final`. Default: both. */
  readonly stage?: string;
  /** Rebuild the named flavors without the cache. Their ancestors are still reused. */
  readonly force?: boolean;
  /** Replaces the root flavor's image. `latest` means the flavor's own. */
  readonly rootImage?: string;
  /** Another name for `rootImage`. */
  readonly cudaImage?: string;
  /** `NAME=value`, or `NAME` to take the value from the environment. */
  readonly buildArg?: readonly string[];
  /** Use the on-disk store in place of every configured repository. */
  readonly onDisk?: boolean;
  /** Replaces the named flavor's parent. */
  readonly baseImage?: string;
  /** Build from this named release's pins and bases. With no flavor named, build all of its flavors. */
  readonly fromRelease?: string;
  /** The run's "today", YYYY-MM-DD. */
  readonly date?: string;
  /** A file from `plan --out`, which sets the date, pins and base digests. */
  readonly lock?: string;
}

export interface BuildOptions extends PlanOptions {
  /** Builds at once on each builder. Default: 4. */
  readonly jobs?: number;
  readonly failFast?: boolean;
  /** Load the named flavors into the Docker engine. */
  readonly load?: boolean;
  /** Default: `.imgbuild/records`. */
  readonly records?: string;
  /** Called as each image is settled, once its record is written. */
  readonly onImage?: (image: ImageResult<BuildStatus>) => void;
}

export type PlanStatus = 'build' | 'reuse' | 'failed' | 'blocked';
export type BuildStatus = 'built' | 'reused' | 'failed' | 'blocked';

/**
 * `recipe`: a step of the Dockerfile failed, or something that it names was not found.
 * `timeout`: the flavor's time limit passed. `other`: the machine, the network or the settings.
 */
export type BuildFailureKind = 'recipe' | 'timeout' | 'other';

interface JobResult<Status> {
  readonly status: Status;
  /** `repository@digest`, where there is something to name. */
  readonly ref?: string;
  readonly reason: string;
  /** Only for a build that started and failed. */
  readonly failureKind?: BuildFailureKind;
  readonly fingerprint?: string;
  readonly seconds?: number;
  /** Compressed, in bytes. */
  readonly size?: number;
  /** The path of the build's log. */
  readonly log?: string;
  /** The name that `load` gave it in the engine. */
  readonly loaded?: string;
  /** In a plan: the facts and args that have yet to be read from a reused image, such as `facts.python`. */
  readonly unread?: readonly string[];
  readonly experimental?: true;
}

export type ImageResult<Status> = ImageId & JobResult<Status>;
export type ArtifactResult<Status> = Omit<ImageId, 'stage'> & { readonly artifact: string } & JobResult<Status>;

export interface FamilyResult<Status> {
  readonly date: string;
  /** False when anything failed, experimental flavors aside. */
  readonly ok: boolean;
  readonly images: readonly ImageResult<Status>[];
  readonly artifacts: readonly ArtifactResult<Status>[];
}
