import { failure } from '../base/errors.js';
import type { Digest } from '../base/names/digest.js';
import { compareText } from '../base/text.js';
import { manifestName } from './content.js';
import { encodeManifest, isIndex, MediaType, type Descriptor, type Manifest } from './manifest.js';
import type { Store } from './store.js';

const ATTEMPTS = 5;

/** Where a store without the referrers API lists them. cosign's own tags add a suffix to it. */
export function fallbackTag(subject: Digest): string {
  return subject.replace(':', '-').slice(0, 'sha256-'.length + 64);
}

/** Reads and writes the referrers of one store, through its API or its fallback tags. */
export class Referrers {
  readonly #store: Store;
  readonly #writes = new Map<Digest, Promise<unknown>>();
  #hasApi?: Promise<boolean>;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Starts the requests that `list` needs whatever its subject. Their faults show when it is called. */
  expect(subject?: Digest): void {
    void Promise.allSettled([this.#store.tags.list(), subject && this.#usesApi(subject)]);
  }

  /** Both places are read: a registry that has gained the API keeps its old fallback tags. */
  async list(subject: Digest): Promise<Manifest[]> {
    const [listed, tagged] = await Promise.all([
      // The first answer may have been about a missing subject. A store that has no API remembers that itself.
      this.#usesApi(subject).then(() => this.#store.listReferrers(subject)),
      this.#store.tags
        .has(fallbackTag(subject))
        .then((isTagged) => (isTagged ? this.#store.getManifest(fallbackTag(subject)) : undefined)),
    ]);
    const digests = new Set([...(listed ?? []), ...(tagged?.body.manifests ?? [])].map(({ digest }) => digest));
    const manifests = await Promise.all([...digests].map((digest) => this.#store.getManifest(digest)));
    // GitLab has answered the fallback tag with the image itself.
    return manifests.filter((manifest): manifest is Manifest => manifest?.body.subject?.digest === subject);
  }

  /** Lists manifests, which the store already holds, as referrers of their subject. */
  async register(subject: Digest, manifests: readonly Manifest[]): Promise<void> {
    if (manifests.length === 0 || (await this.#usesApi(subject))) return;
    const earlier = this.#writes.get(subject)?.catch(() => undefined);
    const write = Promise.resolve(earlier).then(() => this.#addToFallback(subject, manifests.map(referrerEntry)));
    this.#writes.set(subject, write);
    await write;
  }

  #usesApi(subject: Digest): Promise<boolean> {
    return (this.#hasApi ??= this.#store.listReferrers(subject).then((list) => list !== undefined));
  }

  /** A later write replaces the tag, so this reads it back and tries again until its entries are there. */
  async #addToFallback(subject: Digest, wanted: readonly Descriptor[]): Promise<void> {
    const tag = fallbackTag(subject);
    const name = manifestName(this.#store, tag);
    for (let attempt = 0; attempt <= ATTEMPTS; attempt++) {
      const held = await this.#store.getManifest(tag);
      const isSubject = held?.descriptor.digest === subject;
      // GitLab has answered this tag with the subject before anyone wrote it.
      const index = isSubject && !(await this.#store.tags.has(tag)) ? undefined : held;
      if (index && (isSubject || !isIndex(index.descriptor))) {
        throw failure('manifest-invalid', `${name} should hold a list of referrers, but it holds an image`, {
          hint: 'Remove that tag, or use a registry that has the referrers API.',
        });
      }
      const present = index?.body.manifests ?? [];
      const missing = wanted.filter(({ digest }) => !present.some((entry) => entry.digest === digest));
      if (missing.length === 0) return;
      const manifests = [...present, ...missing].sort((left, right) => compareText(left.digest, right.digest));
      await this.#store.putManifest(encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests }), {
        tag,
      });
    }
    throw failure('tag-moved', `other writers keep replacing ${name}`, { hint: 'Run the command again.' });
  }
}

function referrerEntry({ descriptor: { mediaType, digest, size }, body }: Manifest): Descriptor {
  return {
    mediaType,
    digest,
    size,
    artifactType: body.artifactType ?? body.config?.mediaType,
    annotations: body.annotations,
  };
}
