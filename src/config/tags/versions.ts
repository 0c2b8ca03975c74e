export interface ParsedVersion {
  /** The values of `{{raw}}`, `{{version}}`, `{{major}}`, `{{minor}}` and `{{patch}}`. */
  readonly parts: Readonly<Record<string, string>>;
  readonly stable: boolean;
}

export async function readSemver(raw: string): Promise<ParsedVersion | undefined> {
  const { default: parse } = await import('semver/functions/parse.js');
  const parsed = parse(raw);
  if (!parsed) return undefined;
  return {
    parts: nameParts(raw, parsed.version, [parsed.major, parsed.minor, parsed.patch]),
    stable: parsed.prerelease.length === 0,
  };
}

export async function readPep440(raw: string): Promise<ParsedVersion | undefined> {
  const { clean, explain } = await import('@renovatebot/pep440');
  const parsed = explain(raw);
  if (!parsed) return undefined;
  const stable = !parsed.is_prerelease && !parsed.is_postrelease && !parsed.is_devrelease;
  return { parts: nameParts(raw, clean(raw) ?? raw, parsed.release), stable };
}

function nameParts(
  raw: string,
  version: string,
  [major = 0, minor = 0, patch = 0]: readonly number[],
): ParsedVersion['parts'] {
  return { raw, version, major: String(major), minor: String(minor), patch: String(patch) };
}
