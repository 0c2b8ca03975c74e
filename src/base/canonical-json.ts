import { hashContent, type Digest } from './names/digest.js';
import { compareText } from './text.js';

/** JSON with sorted keys, so that equal values give equal bytes. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, content: unknown) =>
    typeof content === 'object' && content !== null && !Array.isArray(content)
      ? Object.fromEntries(Object.entries(content).sort(([left], [right]) => compareText(left, right)))
      : content,
  );
}

export function hashJson(value: unknown): Digest {
  return hashContent(canonicalJson(value));
}
