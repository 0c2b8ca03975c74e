import type { Compression } from '../adapters/docker/build-request.js';
import { usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import type { Project } from '../config/project/project.js';
import { expand, type Setting } from '../config/project/variables.js';
import type { PlatformImage } from '../oci/image.js';
import type { Run } from '../run/run.js';

const MAX_LEVEL = { gzip: 9, zstd: 22 };

/** The project's `build.compression` and `compressionLevel`, checked against the targets that must take the result. */
export function readCompression({ project, context }: Pick<Run, 'project' | 'context'>): Compression {
  const { compression, compressionLevel } = project.build;
  const text = (setting?: Setting): string => (setting ? expand(setting, context.env).trim().toLowerCase() : '');
  const type = text(compression) || 'gzip';
  if (type !== 'gzip' && type !== 'zstd') {
    throw usageError('invalid-file', `unknown compression "${type}"`, {
      hint: suggest(type, Object.keys(MAX_LEVEL)),
      location: compression?.location,
    });
  }
  const flavor = findDockerFormatFlavor(project);
  if (type === 'zstd' && flavor !== undefined) {
    throw usageError(
      'invalid-file',
      `${flavor} is published with "mediaTypes: docker", which cannot hold zstd layers`,
      {
        hint: 'Set build.compression to gzip, or remove mediaTypes from that repository.',
        location: compression?.location,
      },
    );
  }
  const level = text(compressionLevel);
  if (level === '') return { type };
  if (/^\d+(\.0*)?$/.test(level) && Number(level) <= MAX_LEVEL[type]) return { type, level: Number(level) };
  throw usageError('invalid-file', `"${level}" is not a compression level of ${type}`, {
    hint: `Give a whole number from 0 to ${MAX_LEVEL[type]}, or leave it out.`,
    location: compressionLevel?.location,
  });
}

/** Undefined for the default, which is in no fingerprint. */
export function describeCompression({ type, level }: Compression): string | undefined {
  if (level !== undefined) return `${type} level ${level}`;
  return type === 'gzip' ? undefined : type;
}

/**
 * A builder reuses a cached layer in the form that it has, so one that has ever written zstd must be told to convert.
 * That also converts the base's layers, so it is done only where it leaves them alone, or decides who can read the image.
 */
export function mustConvertLayers({ type }: Compression, base: PlatformImage | undefined, project: Project): boolean {
  if (type !== 'gzip') return false;
  if (findDockerFormatFlavor(project) !== undefined) return true;
  // Old clients can read a base that is not compressed, but compressing it takes time that only a setting asks for.
  return project.build.compression
    ? !layerTypes(base).some((mediaType) => mediaType.endsWith('zstd'))
    : hasOnlyGzip(base);
}

export function hasOnlyGzip(image: PlatformImage | undefined): boolean {
  return layerTypes(image).every((mediaType) => mediaType.endsWith('gzip'));
}

function layerTypes(image: PlatformImage | undefined): string[] {
  return (image?.manifest.body.layers ?? []).map(({ mediaType }) => mediaType);
}

function findDockerFormatFlavor({ flavors }: Project): string | undefined {
  return [...flavors.values()].find(({ stages, targets }) =>
    stages.some((stage) => targets[stage].some(({ mediaTypes }) => mediaTypes === 'docker')),
  )?.name;
}
