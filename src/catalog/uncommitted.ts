import * as z from 'zod';
import type { FileVersions } from '../adapters/git/uncommitted.js';
import { compareText } from '../base/text.js';
import { parseObject } from '../oci/parse-manifest.js';
import { Label, type Labels } from './labels.js';

/** Keeps the label small. */
export const MOST_UNCOMMITTED = 50;

const labelSchema = z.object({ files: z.array(z.tuple([z.string().regex(/^[^\0]+$/), z.string()])) });

export function uncommittedLabel(versions: FileVersions): Labels {
  const files = [...versions].sort(([left], [right]) => compareText(left, right)).slice(0, MOST_UNCOMMITTED);
  return { [Label.uncommitted]: files.length > 0 ? JSON.stringify({ files }) : '' };
}

/** The files that were not committed when the image was built. */
export function uncommittedIn(labels: Labels): FileVersions {
  const { files = [] } = labelSchema.safeParse(parseObject(labels[Label.uncommitted] ?? '')).data ?? {};
  return new Map(files.slice(0, MOST_UNCOMMITTED));
}
