import { failure } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { runnableArchs, type Arch } from '../base/names/platform.js';
import { formatReference, tagOrDigest, type Reference } from '../base/names/reference.js';
import { Once } from '../base/once.js';
import { requireManifest } from '../oci/content.js';
import { findImage, listPlatforms, type PlatformImage } from '../oci/image.js';
import type { Manifest } from '../oci/manifest.js';
import type { Store } from '../oci/store.js';
import type { Run } from '../run/run.js';
import type { Job } from './jobs.js';

/** An image that a build starts from or copies out of. */
export interface ResolvedImage {
  readonly store: Store;
  /** What the builder is given. */
  readonly digest: Digest;
  /** As users know it. */
  readonly name: string;
  /** Absent if it has none for the job's architecture, as a tool for the builder's own may not. */
  readonly image?: PlatformImage;
  /** Of one of the family's own images. */
  readonly madeBy?: Job;
}

/** Resolves each tag once a run, or takes its digest from the lock. */
export class ExternalImages {
  readonly digests = new Map<string, Digest>();
  readonly #run: Run;
  readonly #locked: Readonly<Record<string, Digest>>;
  readonly #roots = new Once<Manifest>();

  constructor(run: Run, locked: Readonly<Record<string, Digest>> = {}) {
    this.#run = run;
    this.#locked = locked;
  }

  async resolve(reference: Reference, arch: Arch, mustHaveArch: boolean): Promise<ResolvedImage> {
    const store = this.#run.registries.open(reference.repository);
    const name = formatReference(reference, this.#run.project.home);
    const root = await this.#roots.run(name, () =>
      requireManifest(store, this.#locked[name] ?? tagOrDigest(reference)),
    );
    this.digests.set(name, root.descriptor.digest);
    let image: PlatformImage | undefined;
    for (const runnable of runnableArchs(arch)) image ??= await findImage(store, root, runnable);
    if (!image && mustHaveArch) {
      const others = (await listPlatforms(store, root)).join(', ') || 'none';
      throw failure('platform-missing', `${name} has no image for ${arch} (it has ${others})`, {
        hint: `Use another base image, or take ${arch} out of the flavor's arch.`,
      });
    }
    return { store, digest: root.descriptor.digest, name, image };
  }
}
