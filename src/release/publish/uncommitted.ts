import { dropCommitted } from '../../adapters/git/uncommitted.js';
import type { RunContext } from '../../base/events.js';
import { MOST_UNCOMMITTED, uncommittedIn } from '../../catalog/uncommitted.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';

const MOST_SHOWN = 5;

/** Warnings about the files that the images were built from, and that the folder's checkout has still not committed. */
export async function checkCommitted(
  images: readonly PlatformImage[],
  folder: string,
  context: RunContext,
): Promise<string[]> {
  const recorded = images.map((image) => uncommittedIn(imageLabels(image)));
  const left = await Promise.all(recorded.map((versions) => dropCommitted(folder, versions, context)));
  const files = [...new Set(left.flatMap((versions) => [...versions.keys()]))];
  if (files.length === 0) return [];
  const atLeast = recorded.some(({ size }) => size === MOST_UNCOMMITTED) ? 'at least ' : '';
  const more = files.length > MOST_SHOWN ? ` and ${atLeast}${files.length - MOST_SHOWN} more` : '';
  const shown = files.slice(0, MOST_SHOWN).join(', ');
  return [`it was built with uncommitted changes to ${shown}${more}: commit them, or undo them and build again`];
}
