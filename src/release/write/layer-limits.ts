import { parseEcrHost } from '../../adapters/ecr/host.js';
import type { Host } from '../../adapters/registries.js';
import { formatPlatform } from '../../base/names/platform.js';
import { formatRepository, type Repository } from '../../base/names/reference.js';
import { formatBytes } from '../../base/text.js';
import { layerSteps, type PlatformImage } from '../../oci/image.js';
import type { Refusal } from './refusal.js';

const MIB = 1024 * 1024;

/** The host's setting, else its vendor's published limit. */
export function findLayerLimit(repository: Repository, hosts: Readonly<Record<string, Host>>): number {
  if (repository.kind === 'layout') return Infinity;
  const { host } = repository;
  const vendors =
    host === 'ghcr.io' ? 10e9 : host === 'public.ecr.aws' ? 10_000 * MIB : parseEcrHost(host, {}) && 52_000 * MIB;
  return hosts[host]?.maxLayerSize ?? vendors ?? Infinity;
}

/** Found at planning, and not after ten minutes of uploading. */
export function oversizedLayers(images: readonly PlatformImage[], repository: Repository, limit: number): Refusal[] {
  return images.flatMap((image) =>
    (image.manifest.body.layers ?? []).flatMap(({ size, digest }, index) => {
      if (size <= limit) return [];
      const step = layerSteps(image)[index]?.slice(0, 200);
      const layer = `the ${formatPlatform(image.platform)} layer ${digest}${step ? `, made by "${step}",` : ''}`;
      return {
        code: 'layer-too-large',
        message: `${layer} has ${formatBytes(size)}, and ${formatRepository(repository)} takes at most ${formatBytes(limit)}`,
        hint: "Split that step, or set the host's maxLayerSize.",
      };
    }),
  );
}
