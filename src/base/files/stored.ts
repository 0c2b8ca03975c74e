import * as z from 'zod';
import { usageError } from '../errors.js';
import { isDigest, type Digest } from '../names/digest.js';
import { isDate } from '../time.js';

export const digestField = z.custom<Digest>(isDigest, 'not a digest');
export const dateField = z.string().refine(isDate, 'not a date');

/** Reads something that imgbuild wrote, and tells a newer release's format from damage. */
export function parseStored<T>(
  schema: z.ZodType<T>,
  version: number,
  value: unknown,
  { file, noun, hint }: { file: string; noun: string; hint: string },
): T {
  const result = schema.safeParse(value, { jitless: true });
  if (result.success) return result.data;
  const location = { file };
  const written = z.object({ version: z.number() }).safeParse(value).data?.version ?? 0;
  if (written > version) {
    throw usageError(
      'newer-format',
      `this is a ${noun} of version ${written}, but this imgbuild reads only version ${version}`,
      {
        hint: 'Upgrade imgbuild.',
        location,
      },
    );
  }
  const [issue] = result.error.issues;
  const where = issue?.path.length ? `${issue.path.join('.')}: ` : '';
  throw usageError('invalid-file', `this is not a ${noun} (${where}${issue?.message ?? ''})`, { hint, location });
}
