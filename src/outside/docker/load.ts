import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { digestHex } from '../../base/names/digest.js';
import { formatReference, parseReference, type Reference } from '../../base/names/reference.js';
import { storedBlobs } from '../oci/content.js';
import type { PlatformImage } from '../oci/image.js';
import { MediaType, type Descriptor } from '../oci/manifest.js';
import { parseObject } from '../oci/parse-manifest.js';
import type { Engine } from './engine.js';

/** Streams the image into the engine with our own client, so the engine needs no login and no route to the store. */
export async function loadImage(
  engine: Engine,
  image: PlatformImage,
  as: Reference,
  signal: AbortSignal,
): Promise<void> {
  const { default: tar } = await import('tar-stream');
  const pack = tar.pack();
  const name = formatReference(as);
  const pathOf = ({ digest }: Descriptor): string => `blobs/${digest.replace(':', '/')}`;
  const { descriptor, bytes, body } = image.manifest;

  // The containerd store reads index.json, and the classic one manifest.json.
  const annotations = { 'io.containerd.image.name': name, 'org.opencontainers.image.ref.name': as.tag };
  const manifests = [{ ...descriptor, platform: image.platform, annotations }];
  const classic = { Config: body.config && pathOf(body.config), RepoTags: [name], Layers: body.layers?.map(pathOf) };
  pack.entry({ name: 'oci-layout' }, JSON.stringify({ imageLayoutVersion: '1.0.0' }));
  pack.entry({ name: 'index.json' }, JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests }));
  pack.entry({ name: 'manifest.json' }, JSON.stringify([classic]));
  pack.entry({ name: pathOf(descriptor) }, bytes);

  const stop = new AbortController();
  const abortSignal = AbortSignal.any([signal, stop.signal]);
  const fill = async (): Promise<void> => {
    for (const blob of new Map(storedBlobs(image.manifest).map((each) => [each.digest, each])).values()) {
      const entry = pack.entry({ name: pathOf(blob), size: blob.size }) as unknown as NodeJS.WritableStream;
      await pipeline(await image.store.openBlob(blob), entry, { signal: abortSignal });
    }
    pack.finalize();
  };
  const send = async (): Promise<void> => {
    const archive = Readable.from(pack, { objectMode: false }).on('error', () => undefined);
    const reply = await engine.client.loadImage(archive, { quiet: true, abortSignal });
    const messages = (await buffer(reply)).toString().split('\n');
    const error = messages.map((line) => parseObject(line)?.error).find((text) => typeof text === 'string');
    if (error !== undefined) throw new Error(error);
  };
  try {
    await Promise.all([fill(), send()]);
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof ImgbuildError) throw cause;
    throw failure('load-failed', `cannot load ${name} into Docker: ${describeError(cause)}`, { cause });
  } finally {
    stop.abort();
  }
}

/**
 * Gives a name in the engine that can only mean this image, loading it if need be.
 * The repository's other images are untagged, so that it holds one at a time.
 */
export async function ensureLoaded(
  engine: Engine,
  image: PlatformImage,
  repository: string,
  signal: AbortSignal,
): Promise<string> {
  const name = `${repository}:${digestHex(image.manifest.descriptor.digest).slice(0, 64)}`;
  const listed = await engine.client.listImages({ filters: { reference: [repository] } });
  const present = listed.flatMap(({ RepoTags }) => RepoTags ?? []).filter((tag) => tag.startsWith(`${repository}:`));
  if (present.includes(name)) return name;
  await loadImage(engine, image, parseReference(name), signal);
  // One that another run has just loaded is spared for as long as its container exists.
  await Promise.allSettled(present.map((tag) => engine.client.getImage(tag).remove()));
  return name;
}
