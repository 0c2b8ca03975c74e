import { failure } from '../base/errors.js';
import { encodeManifest, MediaType, type Descriptor, type Manifest } from './manifest.js';

const DOCKER_LAYER = 'application/vnd.docker.image.rootfs.diff.tar';
const DOCKER_LAYERS = new Map([
  ['application/vnd.oci.image.layer.v1.tar+gzip', `${DOCKER_LAYER}.gzip`],
  ['application/vnd.oci.image.layer.v1.tar', DOCKER_LAYER],
  [
    'application/vnd.oci.image.layer.nondistributable.v1.tar+gzip',
    'application/vnd.docker.image.rootfs.foreign.diff.tar.gzip',
  ],
]);

export function hasDockerType({ mediaType }: Pick<Descriptor, 'mediaType'>): boolean {
  return mediaType.startsWith('application/vnd.docker.');
}

/** The same config and layers under Docker's media types, which gives the manifest another digest. */
export function toDockerManifest(manifest: Manifest): Manifest {
  const { config, layers = [] } = manifest.body;
  if (hasDockerType(manifest.descriptor) || !config) return manifest;
  const retyped = ({ digest, size, urls }: Descriptor, mediaType: string): Descriptor => ({
    mediaType,
    size,
    digest,
    urls,
  });
  return encodeManifest({
    schemaVersion: 2,
    mediaType: MediaType.dockerManifest,
    config: retyped(config, MediaType.dockerConfig),
    layers: layers.map((layer) => {
      const mediaType = hasDockerType(layer) ? layer.mediaType : DOCKER_LAYERS.get(layer.mediaType);
      if (mediaType) return retyped(layer, mediaType);
      throw failure('no-docker-type', `Docker's format has no type for the ${layer.mediaType} layer ${layer.digest}`, {
        hint: 'Build the image with gzip compression, or keep its media types.',
      });
    }),
  });
}
