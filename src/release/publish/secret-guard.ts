import { describeExposure, distinctExposures } from '../../catalog/exposures.js';
import { findExposures } from '../../catalog/image-secrets.js';
import type { Flavor } from '../../config/project/project.js';
import type { ProjectSecrets } from '../../config/project/secrets.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Refusal } from '../write/refusal.js';

/** It goes by the images themselves, so it holds on any machine, and for records of any age. */
export function checkSecrets(images: readonly PlatformImage[], secrets: ProjectSecrets, flavor?: Flavor): Refusal[] {
  const found = distinctExposures(images.flatMap((image) => findExposures(image, secrets, flavor)));
  return found.map((exposure) => ({ code: 'holds-secret', ...describeExposure(exposure) }));
}
