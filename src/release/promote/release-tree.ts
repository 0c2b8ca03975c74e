import type { FlavorReleases } from '../../catalog/releases/flavor-releases.js';
import { readImageTree, type ImageTree } from '../../oci/image.js';
import type { Run } from '../../run/run.js';

/** A release in the main repository. Staging and the mirrors supply any of its manifests that are gone from there. */
export function readReleaseTree(run: Run, releases: FlavorReleases, tagOrDigest: string): Promise<ImageTree> {
  const mirrors = releases.repositories.slice(1).map(({ target }) => run.registries.open(target.repository));
  return readImageTree(releases.store, tagOrDigest, [...run.staging.readable, ...mirrors]);
}
