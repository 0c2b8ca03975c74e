import type { Host } from '../../adapters/registries.js';
import type { Location } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import type { Arch } from '../../base/names/platform.js';
import type { Repository } from '../../base/names/reference.js';
import type { Dockerfile } from '../dockerfile/dockerfile.js';
import type { Source, SourceManifest } from '../sources/manifest.js';
import type { TagRule } from '../tags/rule.js';
import type { TagFlavor } from '../tags/tag-flavor.js';
import type { Template } from '../tags/template.js';
import type { Channel, FlavorChannel } from './channels.js';
import type { Fact } from './fact-keys.js';
import type { Runner } from './ci-keys.js';
import type { RefreshPeriod } from './flavor-file.js';
import type { ProjectKeys } from './project-file.js';
import type { SignSettings } from './sign-keys.js';
import type { Suite } from './suite.js';
import type { Setting } from './variables.js';

/** A repository that releases go to, and the form that it wants them in. */
export interface Target {
  readonly repository: Repository;
  readonly attestations: boolean;
  readonly mediaTypes: 'keep' | 'docker';
  /** False leaves them out of the verdicts that are attached there. */
  readonly testLogs?: boolean;
  readonly testerName?: boolean;
}

/** How a flavor is built on one architecture. */
export interface Recipe {
  readonly dockerfilePath: string;
  readonly dockerfile: Dockerfile;
  /** The build arg that gets the parent or the base image. */
  readonly baseArg: string;
  /** The flavor has neither a parent nor an image, so the Dockerfile names the base, and gets no `baseArg`. */
  readonly namesOwnBase?: boolean;
  /** The stage that is the final image, in lowercase. */
  readonly target?: string;
  readonly args: Readonly<Record<string, Setting>>;
  readonly volatileArgs: Readonly<Record<string, Setting>>;
}

export interface Flavor {
  readonly name: string;
  /** The name of its file, which selects all of that file's variants. Without a matrix, it is `name`. */
  readonly group: string;
  /**
   * Its value on each axis, inherited ones included. The fields of a map are under names such as `python.full`.
   * A list is joined by commas, and a field that only other values have is empty.
   */
  readonly matrix: Readonly<Record<string, string>>;
  /** The files that its keys and matrix values come from, as `locate` names them. */
  readonly definedIn: readonly string[];
  /** Where a key of its file was written. */
  readonly locate: (...keys: PropertyKey[]) => Location;
  readonly parent?: Flavor;
  /** Of a root flavor. Without it, the base is what the Dockerfile names. */
  readonly image?: Setting;
  readonly arch: readonly Arch[];
  readonly stages: readonly Stage[];
  readonly priority: number;
  readonly recipes: ReadonlyMap<Arch, Recipe>;
  /** An absolute path. */
  readonly context: string;
  readonly sources: readonly Source[];
  readonly refresh: Readonly<Record<Stage, RefreshPeriod>>;
  /** As written: folders are relative to the project. */
  readonly contexts: Readonly<Record<string, string>>;
  /** The named contexts that hold the parent's image. They are not in `contexts`. */
  readonly parentContexts: readonly string[];
  /** The named contexts that hold another flavor's final image. They are not in `contexts`. */
  readonly siblings: Readonly<Record<string, Flavor>>;
  readonly secrets: Readonly<Record<string, { readonly env?: string; readonly file?: string }>>;
  /** The args, labels and Dockerfiles that may be published, although they seem to hold a secret. */
  readonly harmless: readonly string[];
  readonly ssh: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  /** Of the published index. */
  readonly annotations: Readonly<Record<string, Template>>;
  /** Its own and its ancestors'. Each is read from this flavor's own image. */
  readonly facts: Readonly<Record<string, Fact>>;
  /** The names of those that it declares itself, which are read even if nothing uses them. */
  readonly ownFacts: readonly string[];
  /** From each artifact's name to the Dockerfile stage that holds its files. */
  readonly artifacts: Readonly<Record<string, string>>;
  /** In seconds. */
  readonly timeout?: number;
  readonly runner?: Runner;
  readonly experimental: boolean;
  /** Whether it compiles for long: always, never, or when the build needs one of these Dockerfile stages. */
  readonly slowUnderEmulation: boolean | { readonly stages: readonly string[] };
  /** The suites that are on. */
  readonly tests: readonly Suite[];
  /** Also those that `enable` turns off here, which another machine may have on. */
  readonly declaredTests: readonly Suite[];
  readonly untested: readonly Arch[];
  /** The first of each list is the main one, and the rest are its mirrors. */
  readonly targets: Readonly<Record<Stage, readonly Target[]>>;
  readonly tags: Readonly<Record<Stage | 'verified' | 'release', readonly TagRule[]>> & {
    readonly tagFlavor: TagFlavor;
  };
  readonly channels: ReadonlyMap<string, FlavorChannel>;
}

export interface Project {
  readonly root: string;
  /** The folder that holds `.imgbuild`, and that stored paths are relative to. It is the root, except for the bundled family. */
  readonly home: string;
  readonly timezone: string;
  readonly manifest: SourceManifest;
  readonly staging: Repository;
  /** For `mockRepository`. */
  readonly mockPattern?: string;
  readonly build: {
    readonly network?: Setting;
    readonly cache?: Setting;
    readonly compression?: Setting;
    readonly compressionLevel?: Setting;
    readonly provenance?: Setting;
    readonly builders: Readonly<Record<Arch, Setting>>;
  };
  readonly promote: { readonly afterParent: boolean };
  /** Each comes after the one that it follows. */
  readonly channels: ReadonlyMap<string, Channel>;
  readonly sign?: SignSettings;
  readonly sbom?: boolean;
  /** Ages are in seconds. */
  readonly retention: NonNullable<ProjectKeys['retention']>;
  /** The environment variables that are declared to hold secrets. */
  readonly secretEnv: readonly string[];
  readonly ci: NonNullable<ProjectKeys['ci']>;
  readonly hosts: Readonly<Record<string, Host>>;
  /** Each comes after the flavors that it needs. */
  readonly flavors: ReadonlyMap<string, Flavor>;
}
