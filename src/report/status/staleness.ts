import { attempt } from '../../base/attempt.js';
import { canonicalJson } from '../../base/canonical-json.js';
import { unique } from '../../base/collections.js';
import { failure } from '../../base/errors.js';
import { toArch, type Arch } from '../../base/names/platform.js';
import { formatReference, tagOrDigest } from '../../base/names/reference.js';
import { openBuildContext } from '../../build/build-context.js';
import { resolveBase, resolveBuildSpec } from '../../build/build-spec.js';
import { Label, pinsIn } from '../../catalog/labels.js';
import { firstStage, lineage, withNeededFlavors } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import type { Source } from '../../config/sources/manifest.js';
import { summarisePins, type PinSummary } from '../../config/sources/pins.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import { unlockPin } from '../../run/lock.js';
import { resolvePin } from '../../run/pins/resolve.js';
import { openUpstreams, type Upstreams } from '../../run/pins/upstreams.js';
import type { Run } from '../../run/run.js';

export interface Staleness {
  /** What a build would take today, and the images do not have. */
  readonly stale: readonly string[];
  /** What could not be compared, with the cause. */
  readonly unknown: readonly string[];
}

/** The bases and pins that a build would take today. Each is looked up once, also if that fails. */
export class CurrentInputs {
  readonly #run: Run;
  readonly #upstreams: Upstreams;
  readonly #digests = new Map<string, Promise<string>>();
  readonly #pins = new Map<Source, Promise<PinSummary | undefined>>();

  constructor(run: Run) {
    this.#run = { ...run, context: { ...run.context, emit: () => undefined } };
    this.#upstreams = openUpstreams(this.#run);
  }

  /** It goes by the images' labels, so it needs neither an engine nor records. */
  async compare(flavor: Flavor, images: readonly PlatformImage[]): Promise<Staleness> {
    if (images.some((image) => !imageLabels(image)[Label.fingerprint]))
      return { stale: [], unknown: ['base and pins: imgbuild did not build this release, so it does not name them'] };
    const unknown: string[] = [];
    const orUnknown = (what: string, hasMoved: () => Promise<boolean>): Promise<boolean> =>
      attempt(this.#run.context.signal, hasMoved, (reason) => {
        unknown.push(`${what}: ${reason}`);
        return false;
      });
    const bases = images.map((image) => orUnknown('base image', () => this.#hasBaseMoved(flavor, image)));
    const sources = unique(withNeededFlavors(flavor).flatMap((each) => each.sources));
    const pins = sources.map(async (source) =>
      (await orUnknown(`pin of ${source.name}`, () => this.#hasPinMoved(flavor, source, images))) ? source.name : [],
    );
    const [movedBases, movedPins] = await Promise.all([Promise.all(bases), Promise.all(pins)]);
    const stale = [
      ...(movedBases.includes(true) ? ['base image moved'] : []),
      ...movedPins.flat().map((name) => `pin of ${name} moved`),
    ];
    return { stale, unknown: unique(unknown).sort() };
  }

  async #hasBaseMoved(flavor: Flavor, image: PlatformImage): Promise<boolean> {
    const arch = toArch(image.platform);
    if (!flavor.arch.includes(arch)) return false;
    const labels = imageLabels(image);
    const built = labels[Label.rootImage] ?? labels[Label.base];
    if (!built) throw failure('image-unresolved', 'the release does not name it');
    return built.replace(/.*@/, '') !== (await this.#readBase(lineage(flavor)[0] ?? flavor, arch));
  }

  /** A digest, or `scratch`. A lock is left aside, since it would hide that the tag has moved. */
  async #readBase(root: Flavor, arch: Arch): Promise<string> {
    const options = { flavors: [root.name], arch: [arch], stage: firstStage(root) };
    const context = await openBuildContext({ ...this.#run, lock: undefined }, options);
    const job = context.jobs.find(({ named }) => named);
    if (!job) throw failure('image-unresolved', `${root.name} is not built for ${arch}`);
    // Only a Dockerfile that names its own base needs the args, whose secrets a monitor may not have.
    const { base = 'scratch' } = job.recipe.namesOwnBase
      ? await resolveBuildSpec(job, context)
      : resolveBase(job, undefined, context);
    if (base === 'scratch') return base;
    if (base.digest) return base.digest;
    const name = formatReference(base, context.project.home);
    const resolve = async (): Promise<string> => {
      const found = await context.registries.open(base.repository).resolve(tagOrDigest(base));
      if (found) return found.digest;
      throw failure('image-unresolved', `${name} does not exist`);
    };
    const digest = this.#digests.get(name) ?? resolve();
    this.#digests.set(name, digest);
    return digest;
  }

  async #hasPinMoved(flavor: Flavor, source: Source, images: readonly PlatformImage[]): Promise<boolean> {
    const current = this.#pins.get(source) ?? this.#readPin(source);
    this.#pins.set(source, current);
    const wanted = describePin(await current);
    // An image holds a sibling's pins only if it reads that sibling.
    const isInherited = lineage(flavor).some(({ sources }) => sources.includes(source));
    return images.some((image) => {
      const built = pinsIn(imageLabels(image))[source.name];
      return built ? describePin(built) !== wanted : isInherited;
    });
  }

  /** A run's own bump is in its lock, and not yet in the manifest that it has read. */
  async #readPin(source: Source): Promise<PinSummary | undefined> {
    const locked = this.#run.lock?.pins[source.name];
    const pin =
      locked?.overrides.length === 0
        ? unlockPin(locked, source)
        : (await resolvePin(source, {}, this.#upstreams, () => undefined)).pin;
    return summarisePins([pin])[source.name];
  }
}

/** Without the URL, which may be a mirror's on another machine. */
function describePin({ commit, version, patches = [] }: PinSummary = {}): string {
  return canonicalJson({ commit, version, patches: patches.map(({ digest }) => digest) });
}
