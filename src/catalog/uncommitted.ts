import type { FileVersions } from '../adapters/git/uncommitted.js';
import { compareText } from '../base/text.js';
import { parseObject } from '../oci/parse-manifest.js';
import { Label, type Labels } from './labels.js';

/** Keeps the label small. */
export const MOST_UNCOMMITTED = 50;

export function uncommittedLabel(versions: FileVersions): Labels {
  const files = [...versions].sort(([left], [right]) => compareText(left, right)).slice(0, MOST_UNCOMMITTED);
  return { [Label.uncommitted]: files.length > 0 ? JSON.stringify({ files }) : '' };
}

/** The files that were not committed when the image was built. */
export function uncommittedIn(labels: Labels): FileVersions {
  const files = parseObject(labels[Label.uncommitted] ?? '')?.files;
  return new Map(Array.isArray(files) && files.every(isFileVersion) ? files.slice(0, MOST_UNCOMMITTED) : []);
}

/** Not a schema, because a publish with no project would load that library for this alone. */
function isFileVersion(value: unknown): value is [string, string] {
  if (!Array.isArray(value) || value.length !== 2) return false;
  const [file, version] = value as unknown[];
  return typeof file === 'string' && /^[^\0]+$/.test(file) && typeof version === 'string';
}
