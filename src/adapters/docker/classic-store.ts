import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import pLimit from 'p-limit';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { hasEnded, nameThisProcess } from '../../base/files/temporary.js';
import { hashContent, type Digest } from '../../base/names/digest.js';
import { parseReference } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { layerDiffIds, type PlatformImage } from '../../oci/image.js';
import { blobPath } from '../../oci/layout/blobs.js';
import { encodeManifest, MediaType, type Descriptor, type Manifest } from '../../oci/manifest.js';
import type { BlobSource, Store } from '../../oci/store.js';
import type { Engine } from './engine.js';
import { loadImage, LOCAL_HOST, removeNames } from './load.js';
import { readSavedImage } from './save.js';

const BUILD_REPOSITORY = `${LOCAL_HOST}/build`;
/** The engine makes a temporary copy of each whole image that it saves. */
const SAVES_AT_ONCE = 2;
/** For a name whose owner cannot be asked, as after a restart of the machine. */
const ABANDONED_MS = 7 * 24 * 3_600_000;
/** The layers that an OCI manifest can take over, by how their media type ends. */
const LAYER_TYPE = /(?:rootfs\.diff|layer\.v1)\.tar(?:[.+](gzip|zstd))?$/;

export interface CopyOut {
  readonly name: string;
  readonly to: Store;
  /** The images that it was built from. Their layers keep their digests. */
  readonly builtFrom: readonly PlatformImage[];
  /** Compress anew those of their layers that are not gzip. */
  readonly convertLayers: boolean;
  readonly gzipLevel?: number;
  /** Empty, and on the store's file system. */
  readonly folder: string;
}

interface Layer {
  readonly descriptor: Descriptor;
  readonly source: BlobSource;
}

/**
 * The builder of Docker's classic image store can neither read nor write an OCI layout, so images go in and out
 * through the engine's API. Unlike a registry on loopback, that also reaches an engine in a virtual machine or container.
 */
export class ClassicStore {
  readonly #engine: Engine;
  readonly #context: RunContext;
  readonly #names: string[] = [];
  readonly #pushed = new Map<string, Digest>();
  readonly #held = new Once<string>();
  readonly #saves = pLimit(SAVES_AT_ONCE);

  constructor(engine: Engine, context: RunContext) {
    this.#engine = engine;
    this.#context = context;
  }

  /** A name that no other command uses. It lasts until `close`. */
  newName(): string {
    const name = `${BUILD_REPOSITORY}:${nameThisProcess()}_${Date.now()}_${randomBytes(4).toString('hex')}`;
    this.#names.push(name);
    return name;
  }

  /**
   * The engine pushes an image under the registry's name for it, which lasts until `close`.
   * Otherwise every build would leave its image behind, with no tag once the next build has taken the name.
   */
  notePush(name: string, digest: Digest): void {
    this.#pushed.set(name, digest);
  }

  /** Gives a name under which the builder finds the image. */
  copyIn(image: PlatformImage): Promise<string> {
    return this.#held.run(image.manifest.descriptor.digest, async () => {
      const name = this.newName();
      // It is a step of a build, and no task of its own.
      const quiet = { ...this.#context, emit: (): void => undefined };
      await loadImage(this.#engine, { image, as: parseReference(name), label: name }, quiet);
      return name;
    });
  }

  /** Leaves the image in the store, untagged. */
  async copyOut(request: CopyOut, signal: AbortSignal): Promise<Manifest> {
    try {
      const manifest = await this.#saves(() => this.#save(request, signal));
      await this.#held.run(manifest.descriptor.digest, () => Promise.resolve(request.name));
      return manifest;
    } catch (cause) {
      signal.throwIfAborted();
      if (cause instanceof ImgbuildError) throw cause;
      throw failure('build-failed', `cannot copy the built image out of Docker: ${describeError(cause)}`, {
        hint: "Check that Docker's disk and the project's each have room for the whole image.",
        cause,
      });
    }
  }

  /** Removes this command's names, and those that killed commands left. The builder's cache keeps the layers. */
  async close(): Promise<void> {
    if (this.#names.length === 0 && this.#pushed.size === 0) return;
    const { client } = this.#engine;
    const listed = await client.listImages({ filters: { reference: [BUILD_REPOSITORY] } }).catch(() => []);
    const names = listed.flatMap(({ RepoTags }) => RepoTags ?? []);
    await removeNames(this.#engine, [
      ...names.filter((name) => this.#names.includes(name) || isAbandoned(name)),
      ...(await this.#listPushedNames()),
    ]);
  }

  /** Leaves out a name that another command has taken since, and may be about to push. */
  async #listPushedNames(): Promise<string[]> {
    const names: string[] = [];
    for (const [name, digest] of this.#pushed) {
      const image = this.#engine.client.getImage(name);
      const found = await image.inspect().catch(() => undefined);
      if (found?.RepoDigests.some((pinned) => pinned.endsWith(`@${digest}`))) names.push(name);
    }
    return names;
  }

  async #save(request: CopyOut, signal: AbortSignal): Promise<Manifest> {
    const { name, to, folder, gzipLevel } = request;
    signal.throwIfAborted();
    const image = this.#engine.client.getImage(name);
    const { Id: id, RootFS } = await image.inspect();
    const diffIds = RootFS.Layers ?? [];
    const known = listKnownLayers(request);
    const wanted = new Set(diffIds.filter((diffId) => !known.has(diffId)));
    const saved = await readSavedImage(await image.get(), { id, wanted, folder, gzipLevel }, signal);

    const layers = diffIds.map((diffId): Layer => {
      const [found, descriptor] = [known.get(diffId), saved.layers.get(diffId)];
      if (found) return found;
      if (!descriptor) throw new Error(`its archive lacks the layer ${diffId}`);
      const open = (): Promise<Readable> => Promise.resolve(createReadStream(blobPath(folder, descriptor.digest)));
      return { descriptor, source: { repository: { kind: 'layout', path: folder }, open } };
    });
    const bytes = saved.config;
    if (!bytes || hashContent(bytes) !== id) throw new Error('its archive lacks the config');
    const config = { mediaType: MediaType.ociConfig, digest: hashContent(bytes), size: bytes.length };
    await to.putBlob(config, { open: () => Promise.resolve(Readable.from([bytes])) });
    await Promise.all(layers.map(({ descriptor, source }) => to.putBlob(descriptor, source)));
    const manifest = encodeManifest({
      schemaVersion: 2,
      mediaType: MediaType.ociManifest,
      config,
      layers: layers.map(({ descriptor }) => descriptor),
    });
    await to.putManifest(manifest);
    return manifest;
  }
}

function listKnownLayers({ builtFrom, convertLayers }: CopyOut): Map<unknown, Layer> {
  const known = new Map<unknown, Layer>();
  for (const image of builtFrom) {
    const { store, manifest } = image;
    const diffIds = layerDiffIds(image);
    for (const [index, layer] of (manifest.body.layers ?? []).entries()) {
      const [isKnownType, compression] = LAYER_TYPE.exec(layer.mediaType) ?? [];
      if (!isKnownType || known.has(diffIds[index]) || (convertLayers && compression !== 'gzip')) continue;
      const mediaType = `application/vnd.oci.image.layer.v1.tar${compression ? `+${compression}` : ''}`;
      known.set(diffIds[index], {
        descriptor: { mediaType, digest: layer.digest, size: layer.size },
        source: { repository: store.repository, open: () => store.openBlob(layer) },
      });
    }
  }
  return known;
}

function isAbandoned(name: string): boolean {
  if (!name.startsWith(`${BUILD_REPOSITORY}:`)) return false;
  const [, owner, time] = /:([\w-]+)_(\d+)_[0-9a-f]{8}$/.exec(name) ?? [];
  return owner !== undefined && (hasEnded(owner) ?? Date.now() - Number(time) > ABANDONED_MS);
}
