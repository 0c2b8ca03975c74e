import { existsSync } from 'node:fs';
import path from 'node:path';
import { usageError } from '../../base/errors.js';
import { hideCredentials } from '../../base/names/url.js';
import {
  FILE_SCHEME,
  findSource,
  patchFile,
  sourceKey,
  type Patch,
  type Source,
  type SourceManifest,
} from './manifest.js';

/** What the flags change about one source. */
export interface Override {
  readonly origin?: { readonly url: string; readonly ref: string };
  readonly patches?: readonly Patch[];
}

export interface OverrideOptions {
  /** `NAME=URL#REF`, with commas or spaces between several. `NAME=#REF` keeps the manifest's URL. */
  readonly sourceOverrides?: readonly string[];
  /** `NAME=patch,patch` replaces a source's patches, and `NAME=,` removes them. */
  readonly patches?: readonly string[];
}

/** A name reaches each of the `used` sources that Dockerfiles know by it. An entry's own name wins over its `as`. */
export function parseOverrides(
  manifest: SourceManifest,
  used: readonly Source[],
  options: OverrideOptions,
  cwd: string,
): Map<Source, Override> {
  const byOwnName = new Map<Source, Override>();
  const byAs = new Map<Source, Override>();
  const add = (flag: string, entry: string, form: string, parse: (source: Source, value: string) => Override): void => {
    const [, name, value = ''] = /^([\w.-]+)=(.*)$/s.exec(entry) ?? [];
    if (name === undefined)
      throw usageError('invalid-option', `${flag}: cannot read "${hideCredentials(entry)}"`, {
        hint: `Write ${form}.`,
      });
    const isNamed = (candidate: string): boolean => sourceKey(candidate) === sourceKey(name);
    const reached = used.filter((source) => isNamed(source.name) || isNamed(source.as));
    for (const source of reached.length > 0 ? reached : [findSource(manifest, name)]) {
      if (source.url === undefined) throw usageError('invalid-option', `${flag}: ${source.name} is not a git source`);
      const overrides = isNamed(source.name) ? byOwnName : byAs;
      overrides.set(source, { ...overrides.get(source), ...parse(source, value) });
    }
  };
  const tidy = (text: string): string => text.replace(/\s*=\s*(?![\w.-]+=)/g, '=');
  for (const entry of (options.sourceOverrides ?? []).flatMap((text) => tidy(text).split(/[\s,]+/)).filter(Boolean)) {
    add('--source-overrides', entry, 'NAME=URL#REF', (source, value) => ({ origin: parseOrigin(source, value, cwd) }));
  }
  for (const entry of (options.patches ?? [])
    .flatMap((text) => tidy(text).split(/[\s;,](?=[\w.-]+=)/))
    .map((text) => text.replace(/^[\s;]+|[\s;]+$/g, ''))
    .filter(Boolean)) {
    // A workflow passes an empty input on as `NAME=`.
    add('--patches', entry, 'NAME=patch,patch, or NAME=, for none', (source, value) =>
      value === ''
        ? {}
        : {
            patches: value
              .split(/[\s,]+/)
              .filter(Boolean)
              .map((key) => findPatch(manifest, source, key, cwd)),
          },
    );
  }
  const overrides = new Map(byAs);
  for (const [source, own] of byOwnName) overrides.set(source, { ...byAs.get(source), ...own });
  return new Map([...overrides].filter(([, { origin, patches }]) => origin ?? patches));
}

function parseOrigin(source: Source, value: string, cwd: string): Override['origin'] {
  const [, url = '', ref = ''] = /^([^#]*)#?(.*)$/s.exec(value) ?? [];
  if (value === '' || url.startsWith('-') || ref.startsWith('-') || (url !== '' && !/[/:]/.test(url))) {
    const hint = `Write ${source.name}=URL#REF, or ${source.name}=#REF for the manifest's URL.`;
    throw usageError('invalid-option', `--source-overrides: "${hideCredentials(value)}" is not URL#REF`, { hint });
  }
  return { url: url.startsWith('.') ? path.resolve(cwd, url) : url || (source.url ?? ''), ref: ref || 'HEAD' };
}

/** One of the manifest's own, a file, or a ref to freeze. */
function findPatch(manifest: SourceManifest, source: Source, key: string, cwd: string): Patch {
  const own = source.patches.find((patch) => patch.key === key);
  if (own) return own;
  const isFile = key.startsWith(FILE_SCHEME);
  if (!isFile && !/\.(patch|diff|mbox)$/.test(key)) return { key };
  const file =
    isFile && !key.startsWith(`${FILE_SCHEME}/`)
      ? patchFile(manifest.file, key, '')
      : path.resolve(cwd, key.replace(FILE_SCHEME, ''));
  if (file && existsSync(file)) return { key: FILE_SCHEME + key.replace(FILE_SCHEME, ''), file };
  throw usageError('missing-file', `--patches: ${file ?? key} does not exist`);
}
