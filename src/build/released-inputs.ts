import { canonicalJson } from '../base/canonical-json.js';
import { usageError } from '../base/errors.js';
import { parseReference, type Reference } from '../base/names/reference.js';
import { hideCredentials } from '../base/names/url.js';
import type { NamedBases, NamedFlavor, NamedPin, NamedRelease } from '../catalog/named-releases/record.js';
import { readNamedRelease, requireNamedRelease } from '../catalog/named-releases/store.js';
import { selectFlavors } from '../config/project/graph.js';
import type { Source } from '../config/sources/manifest.js';
import type { Override } from '../config/sources/overrides.js';
import type { Run } from '../run/run.js';
import { LOCAL_BASE } from './build-args.js';
import type { Job } from './jobs.js';
import type { PlanOptions } from './options.js';

/** What some flavors of a named release were built from. */
export interface ReleasedInputs extends NamedBases {
  readonly name: string;
  readonly flavors: readonly string[];
  readonly pins: Readonly<Record<string, NamedPin>>;
}

type Warn = (message: string) => void;
type Selection = Pick<PlanOptions, 'flavors' | 'all' | 'fromRelease'>;

interface HotfixContext extends Run {
  readonly released?: ReleasedInputs;
  readonly warn: Warn;
}

/** With `--from-release`, "all flavors" means those of the release. */
export async function withReleasedFlavors<T extends Selection>(run: Run, options: T): Promise<T> {
  if (options.flavors?.length) return options;
  if (run.lock?.fromRelease) return { ...options, flavors: run.lock.fromRelease.flavors, all: false };
  if (!options.fromRelease) return options;
  const { flavors } = await findRelease(run, options.fromRelease);
  return { ...options, flavors: flavors.map(({ flavor }) => flavor), all: false };
}

export async function readReleasedInputs(run: Run, options: Selection): Promise<ReleasedInputs | undefined> {
  const name = run.lock ? run.lock.fromRelease?.name : options.fromRelease;
  // A workflow passes its inputs on even when they are empty.
  if (!name) return undefined;
  const release = await findRelease(run, name);
  const flavors =
    run.lock?.fromRelease?.flavors ?? selectFlavors(run.project, options.flavors).map((each) => each.name);
  const entries = flavors.map((flavor) => {
    const entry = release.flavors.find((each) => each.flavor === flavor);
    if (entry) return entry;
    throw usageError('invalid-option', `${flavor} is not in the release ${name}`, {
      hint: `It has ${release.flavors.map((each) => each.flavor).join(', ')}.`,
    });
  });
  return {
    name,
    flavors,
    pins: merge(name, entries, ({ pins }) => pins, 'pins of'),
    roots: merge(name, entries, ({ bases }) => bases.roots, 'base images of'),
    images: merge(name, entries, ({ bases }) => bases.images, 'versions of'),
  };
}

/** The source as the release had it. Each of its patches goes by its file name. */
export function asReleased(source: Source, { name, pins }: ReleasedInputs, warn: Warn): Source {
  const pin = Object.hasOwn(pins, source.name) ? pins[source.name] : undefined;
  if (!pin) {
    warn(`the release ${name} has no pin for ${source.name}, so this build takes the manifest's`);
    return source;
  }
  const { url, commit, version, release } = pin;
  return {
    ...source,
    // A record holds no credentials.
    url: source.url && hideCredentials(source.url) === url ? source.url : url,
    commit,
    version,
    release: release && commit ? { version: release, commit } : source.release,
    patches: pin.patches.map(({ name: file, content }) => ({
      key: file,
      file,
      content: Buffer.from(content, 'base64'),
    })),
  };
}

export function warnOfDroppedPatches(
  source: Source,
  { patches }: Override,
  { name }: ReleasedInputs,
  warn: Warn,
): void {
  const dropped = source.patches.filter((patch) => patches && !patches.includes(patch)).map(({ key }) => key);
  if (dropped.length > 0)
    warn(
      `--patches leaves out ${dropped.join(', ')}, which ${source.name} had in the release ${name}. To keep a patch, list it by that name`,
    );
}

/** The image that a root flavor starts from: the release's, or else its own. */
export function findReleasedBase(
  { flavor, arch }: Job,
  own: () => Reference | 'scratch',
  { released, project, warn }: HotfixContext,
): Reference | 'scratch' {
  if (!released) return own();
  const text = released.roots[`${flavor.name} ${arch}`] ?? released.roots[flavor.name];
  if (text === undefined) {
    warn(`the release ${released.name} has no base image for ${flavor.name}, so this build takes today's`);
    return own();
  }
  if (text === 'scratch') return text;
  const reference = parseReference(text, project.home);
  // Labels do not say where an on-disk image is.
  const today = text.startsWith(`${LOCAL_BASE}@`) ? own() : undefined;
  return typeof today === 'object' ? { ...today, digest: reference.digest } : reference;
}

/** Another outside image that a Dockerfile reads under this name. */
export function findReleasedImage(name: string, own: Reference, { released, warn }: HotfixContext): Reference {
  if (!released) return own;
  const digest = Object.hasOwn(released.images, name) ? released.images[name] : undefined;
  if (!digest && !own.digest)
    warn(`the release ${released.name} has no digest for ${name}, so this build takes today's`);
  return { ...own, digest: digest ?? own.digest };
}

/** A mock run can rehearse the hotfix of a real release. */
async function findRelease({ staging }: Run, name: string): Promise<NamedRelease> {
  const found = await staging.askEach((store) => readNamedRelease(store, name));
  return found.find(({ complete }) => complete) ?? requireNamedRelease(staging.readable[0] ?? staging.own, name);
}

/** The flavors of a release may come from different nights, and one build has one pin for each source. */
function merge<T>(
  release: string,
  entries: readonly NamedFlavor[],
  pick: (entry: NamedFlavor) => Readonly<Record<string, T>>,
  noun: string,
): Record<string, T> {
  const merged = new Map<string, { flavor: string; value: T }>();
  for (const entry of entries) {
    for (const [key, value] of Object.entries(pick(entry))) {
      const earlier = merged.get(key);
      if (earlier && canonicalJson(earlier.value) !== canonicalJson(value)) {
        const message = `in the release ${release}, ${earlier.flavor} and ${entry.flavor} have different ${noun} ${key}`;
        throw usageError('invalid-option', message, {
          hint: 'Build them with separate commands, and name the flavors of each.',
        });
      }
      merged.set(key, { flavor: entry.flavor, value });
    }
  }
  return Object.fromEntries([...merged].map(([key, { value }]) => [key, value]));
}
