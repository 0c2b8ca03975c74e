import path from 'node:path';

/** The steps of a COPY source or a bind mount, which cannot lead out of the context. */
export function splitPattern(pattern: string): string[] {
  return path.posix.normalize(`/${pattern}`).split('/').filter(Boolean);
}

export function hasWildcard(segment: string): boolean {
  return /[*?[\\]/.test(segment);
}

/** Matches at least what Go's `filepath.Match` does: from a class or an escape onwards, anything fits. */
export function wildcard(segment: string): (name: string) => boolean {
  const [first = '', ...parts] = segment.replace(/[[\\].*/s, '*').split(/[*?]+/);
  const last = parts.pop() ?? '';
  return (name) => {
    let at = first.length;
    for (const part of parts) at = at < 0 || !name.includes(part, at) ? -1 : name.indexOf(part, at) + part.length;
    return name.startsWith(first) && name.endsWith(last) && at >= 0 && at <= name.length - last.length;
  };
}

/** Whether the pattern names the file, or a folder that holds it. */
export function coversFile(segments: readonly string[], file: string): boolean {
  const names = file.split('/');
  for (const [index, segment] of segments.entries()) {
    const name = names[index];
    if (name === undefined) return false;
    if (segment.includes('**')) return true;
    if (!(hasWildcard(segment) ? wildcard(segment)(name) : segment === name)) return false;
  }
  return true;
}
