import { once } from 'node:events';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { warningAbout, type RunContext } from '../../base/events.js';
import { digestHex } from '../../base/names/digest.js';
import { formatReference, parseReference, type Reference } from '../../base/names/reference.js';
import { formatBytes, formatSeconds } from '../../base/text.js';
import { storedBlobs } from '../../oci/content.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Descriptor } from '../../oci/manifest.js';
import { FULL_DISK_HINT, loadShortage, saysDiskIsFull, sendShortage, shouldMakeRoom } from './disk-space.js';
import type { Engine } from './engine.js';
import { guessExistingLayers, hasAllBlobs, reportsMissingLayers } from './existing-layers.js';
import { sendArchive } from './image-archive.js';
import { abandonedNames, ownTagSuffix } from './image-in-use.js';

/** No registry has this name, so `docker run` of an image that was not loaded cannot pull someone else's image. */
export const LOCAL_HOST = 'imgbuild.local';
/** Sending a layer this small costs less than being wrong about it. */
const SMALL_BYTES = 100_000;
const REPORT_MS = 100;

/** The loads under way in this process, by their image's lowest layer, and a removal. */
const underWay = new Map<string | undefined, Promise<unknown>>();
const REMOVAL = 'removal';

export interface LoadRequest {
  readonly image: PlatformImage;
  readonly as: Reference;
  /** What progress calls the image. */
  readonly label: string;
}

/**
 * Sends the engine what it lacks of the image, as a task of its own.
 * It is read with our own client, so the engine needs no login and no route to the store.
 */
export async function loadImage(engine: Engine, request: LoadRequest, context: RunContext): Promise<void> {
  const { emit, signal } = context;
  const task = `load ${request.label}`;
  const load = new Load(engine, request, context, (message) => emit({ type: 'task-progress', task, message }));
  const startedAt = performance.now();
  emit({ type: 'task-start', task, message: `${formatBytes(load.size)} in total` });
  try {
    await withBaseLayerLock(request.image, signal, () => load.finish());
  } catch (cause) {
    signal.throwIfAborted();
    const error =
      cause instanceof ImgbuildError
        ? cause
        : failure('load-failed', `cannot load ${formatReference(request.as)} into Docker: ${describeError(cause)}`, {
            cause,
            hint: saysDiskIsFull(describeError(cause)) ? FULL_DISK_HINT : undefined,
          });
    // The caller says why.
    emit({ type: 'task-end', task, outcome: 'failed', message: 'not loaded' });
    throw error;
  }
  const time = formatSeconds((performance.now() - startedAt) / 1000);
  const message = `sent ${formatBytes(load.sent)} of ${formatBytes(load.size)} in ${time}`;
  emit({ type: 'task-end', task, outcome: 'done', message });
}

/**
 * Gives a name in the engine that can only mean this image, loading it if need be.
 * The name is this process's own, so that no other takes it away. Those of processes that have ended are removed.
 */
export async function ensureLoaded(
  engine: Engine,
  { image, label, repository }: Omit<LoadRequest, 'as'> & { readonly repository: string },
  context: RunContext,
): Promise<string> {
  const byDigest = nameByDigest(repository, image);
  const name = byDigest + (await ownTagSuffix());
  const listed = await engine.client.listImages({ filters: { reference: [repository] } });
  const present = listed.flatMap(({ RepoTags }) => RepoTags ?? []).filter((tag) => tag.startsWith(`${repository}:`));
  const as = parseReference(name);
  const same = present.find((tag) => tag.startsWith(byDigest));
  // Another process may remove that name at any moment.
  const isNamed =
    same !== undefined &&
    (await engine.client
      .getImage(same)
      .tag({ repo: repository, tag: as.tag })
      .then(
        () => true,
        () => false,
      ));
  if (!isNamed) {
    // The earlier images usually go last, since the new one can take over their layers.
    if (present.length > 0 && (await shouldMakeRoom(engine, image)))
      await removeNames(engine, await abandonedNames(present));
    await loadImage(engine, { image, label, as }, context);
  }
  await Promise.allSettled((await abandonedNames(present)).map((tag) => engine.client.getImage(tag).remove()));
  return name;
}

/**
 * Runs between loads. When an image loses its last name while it is being loaded under another,
 * the classic store reports success and keeps a name with no image.
 */
export async function removeNames(engine: Engine, names: readonly string[]): Promise<void> {
  while (underWay.size > 0) await Promise.all(underWay.values());
  const remove = async (): Promise<void> => {
    for (const name of names) await Promise.allSettled([engine.client.getImage(name).remove()]);
  };
  const removing = remove().finally(() => underWay.delete(REMOVAL));
  underWay.set(REMOVAL, removing);
  await removing;
}

function nameByDigest(repository: string, { manifest }: PlatformImage): string {
  return `${repository}:${digestHex(manifest.descriptor.digest).slice(0, 64)}`;
}

/** Images on one base load one at a time, so that each finds the layers that the one before has sent. */
async function withBaseLayerLock(image: PlatformImage, signal: AbortSignal, load: () => Promise<void>): Promise<void> {
  const base = image.manifest.body.layers?.[0]?.digest;
  for (let earlier; (earlier = underWay.get(base) ?? underWay.get(REMOVAL));) {
    signal.throwIfAborted();
    await Promise.race([earlier, once(signal, 'abort')]);
  }
  const loading = load().finally(() => underWay.delete(base));
  underWay.set(base, Promise.allSettled([loading]));
  await loading;
}

/** Tries archives that leave layers out, and sends the whole image if none of them will do. */
class Load {
  sent = 0;
  readonly #engine: Engine;
  readonly #request: LoadRequest;
  readonly #signal: AbortSignal;
  readonly #emit: RunContext['emit'];
  readonly #report: (message: string) => void;
  readonly #blobs: readonly Descriptor[];
  /** The containerd store accepts an archive with blobs missing, so the image has this name until it is complete. */
  readonly #trialName: string;
  #hasWarned = false;

  constructor(engine: Engine, request: LoadRequest, { signal, emit }: RunContext, report: (message: string) => void) {
    this.#engine = engine;
    this.#request = request;
    this.#signal = signal;
    this.#emit = emit;
    this.#report = report;
    this.#blobs = [...new Map(storedBlobs(request.image.manifest).map((blob) => [blob.digest, blob])).values()];
    this.#trialName = nameByDigest(`${LOCAL_HOST}/loading`, request.image);
  }

  get size(): number {
    return totalSize(this.#blobs);
  }

  async finish(): Promise<void> {
    this.#warnOf(await loadShortage(this.#engine, this.#request.image));
    try {
      if (!(await this.#tryWithFewerLayers())) await this.#sendWhole();
    } finally {
      if (this.#engine.imageStore === 'containerd')
        await this.#engine.client
          .getImage(this.#trialName)
          .remove()
          .catch(() => undefined);
    }
  }

  async #tryWithFewerLayers(): Promise<boolean> {
    const { image } = this.#request;
    const large = this.#blobs.filter(
      ({ digest, size }) => size > SMALL_BYTES && digest !== image.manifest.body.config?.digest,
    );
    if (large.length === 0 || !reportsMissingLayers(this.#engine)) return false;
    // An engine that built the image holds its layers, although none of its images shows them.
    if (await this.#tryWithout(large)) return true;
    const guess = await guessExistingLayers(this.#engine, image);
    const held = large.filter(({ digest }) => guess.has(digest));
    if (held.length === 0 || held.length === large.length) return false;
    if (await this.#tryWithout(held)) return true;
    // The containerd store keeps what it has just been sent.
    return this.#engine.imageStore === 'containerd' && this.#tryWithout(large.filter((blob) => !held.includes(blob)));
  }

  /** Whether the engine now has the whole image under its name. */
  async #tryWithout(omitted: readonly Descriptor[]): Promise<boolean> {
    const blobs = this.#blobs.filter((blob) => !omitted.includes(blob));
    const { as } = this.#request;
    try {
      // The classic store refuses an archive that lacks a layer that it needs.
      if (this.#engine.imageStore === 'classic') return await this.#send(blobs, as).then(() => true);
      await this.#send(blobs, parseReference(this.#trialName));
      if (!(await hasAllBlobs(this.#engine, this.#trialName))) return false;
      await this.#send([], as);
      // The trial name is what kept the blobs until now, and another process may have removed it.
      return await hasAllBlobs(this.#engine, this.#trialName);
    } catch (error) {
      this.#signal.throwIfAborted();
      // The store's own faults would only happen again, and a full disk has no room for a larger archive.
      if (error instanceof ImgbuildError || saysDiskIsFull(describeError(error))) throw error;
      return false;
    }
  }

  /** The containerd store names an image before it unpacks it. If that fails, the name would keep every blob. */
  async #sendWhole(): Promise<void> {
    const { as, image } = this.#request;
    if (this.#engine.imageStore === 'classic') return this.#send(this.#blobs, as);
    const named = this.#engine.client.getImage(formatReference(as));
    const hasName = async (): Promise<boolean> =>
      (await named.inspect().catch(() => undefined))?.Id === image.manifest.descriptor.digest;
    const hadName = await hasName();
    try {
      await this.#send(this.#blobs, as);
    } catch (error) {
      if (!hadName && (await hasName())) await named.remove().catch(() => undefined);
      throw error;
    }
  }

  #warnOf(shortage: string | undefined): void {
    if (shortage === undefined || this.#hasWarned) return;
    this.#hasWarned = true;
    this.#emit(warningAbout(this.#request.label, `the load ${shortage}`));
  }

  async #send(blobs: readonly Descriptor[], as: Reference): Promise<void> {
    this.#warnOf(await sendShortage(this.#engine, blobs));
    const total = this.sent + totalSize(blobs);
    let reportedAt = -Infinity;
    const onBytes = (bytes: number): void => {
      this.sent += bytes;
      if (this.sent < total && performance.now() - reportedAt < REPORT_MS) return;
      reportedAt = performance.now();
      this.#report(
        this.sent < total
          ? `sending ${formatBytes(this.sent)} of ${formatBytes(total)}`
          : `sent ${formatBytes(total)}, unpacking`,
      );
    };
    return sendArchive(this.#engine, { image: this.#request.image, as, blobs, onBytes }, this.#signal);
  }
}

function totalSize(blobs: readonly Descriptor[]): number {
  return blobs.reduce((sum, { size }) => sum + size, 0);
}
