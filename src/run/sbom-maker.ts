import pLimit from 'p-limit';
import { INSTALL_SYFT, scanImage } from '../adapters/syft.js';
import type { RunContext } from '../base/events.js';
import type { Digest } from '../base/names/digest.js';
import { Once } from '../base/once.js';
import { requireProgram } from '../base/process.js';
import { Label } from '../catalog/labels.js';
import { findSbom, readSbom } from '../catalog/sbom.js';
import { imageLabels, type PlatformImage } from '../oci/image.js';
import type { Store } from '../oci/store.js';

/** Each scan unpacks a whole image. */
const AT_ONCE = 2;

/** The SBOMs that one command has found or made. An image has the same one under Docker's media types. */
export class SbomMaker {
  readonly #context: RunContext;
  readonly #found = new Map<Digest, () => Promise<Buffer>>();
  readonly #documents = new Once<Buffer>();
  readonly #limit = pLimit(AT_ONCE);

  private constructor(context: RunContext) {
    this.#context = context;
  }

  /** Makes sure that syft is there. Starts no program. */
  static async open(context: RunContext): Promise<SbomMaker> {
    await requireProgram('syft', context.env, 'sbom', INSTALL_SYFT);
    return new SbomMaker(context);
  }

  /** Whether the image has an SBOM in that store, where its digest is `digest`. */
  async isListed(image: PlatformImage, store: Store, digest: Digest): Promise<boolean> {
    const manifest = await findSbom(store, digest);
    if (manifest) this.#found.set(image.entry.digest, () => readSbom(store, manifest));
    return manifest !== undefined;
  }

  /** A document that `isListed` has seen is used again. */
  make(image: PlatformImage): Promise<Buffer> {
    const { digest } = image.entry;
    const name = imageLabels(image)[Label.flavor] ?? 'image';
    const scan = (): Promise<Buffer> => this.#limit(() => scanImage(image, name, this.#context));
    return this.#documents.run(digest, this.#found.get(digest) ?? scan);
  }
}
