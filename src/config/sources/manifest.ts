import path from 'node:path';
import * as z from 'zod';
import { usageError, type Location } from '../../base/errors.js';
import { choice, flag, keys, mapOf, matching, parsed, readAs, scalar, word } from '../../base/files/schema.js';
import { readYaml, type YamlFile } from '../../base/files/yaml.js';
import { Problems } from '../../base/problems.js';
import { suggest } from '../../base/suggest.js';

export interface Patch {
  /** Where it comes from: `pull/46/head`, `mirror/<branch>`, `file://…`. */
  readonly key: string;
  /** The absolute path of its frozen copy, once it has one. */
  readonly file?: string;
  /** Stands in for that file, while it is not written yet. */
  readonly content?: Buffer;
}

/** One entry of the source manifest. */
export interface Source {
  readonly name: string;
  /** The name that Dockerfiles know it by. It differs from `name` for a second pin of one upstream. */
  readonly as: string;
  readonly mode: 'git-clone' | 'pip-vcs' | 'pip-constraint';
  readonly url?: string;
  readonly trackingRef?: string;
  readonly commit?: string;
  readonly mirrorUrl?: string;
  readonly extraDir?: string;
  readonly version?: string;
  /** `bump` leaves it alone unless it is named. */
  readonly frozen: boolean;
  /** The commit that has released packages. */
  readonly release?: { readonly version: string; readonly commit?: string };
  /** In the order in which they apply. */
  readonly patches: readonly Patch[];
  readonly location: Location;
}

export interface SourceManifest {
  readonly file: string;
  /** By `sourceKey`, in the file's order. */
  readonly sources: ReadonlyMap<string, Source>;
  /** Undefined when the file does not exist. */
  readonly yaml?: YamlFile;
}

export const COMMIT = /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/i;
export const FILE_SCHEME = 'file://';

// Git would take a leading dash for an option.
const gitUrl = matching(/^[^-\s#][^#\n]*$/, 'a git URL', 'Give the URL or path alone, without "#ref".');
const commit = parsed((text) => {
  if (COMMIT.test(text) || text === '') return text.toLowerCase() || undefined;
  throw usageError('invalid-file', `"${text}" is not a full commit id`, { hint: 'Give all 40 hex digits.' });
}).meta({ type: ['string', 'number'] });

const sourceName = matching(/^[a-z0-9][\w.-]{0,99}$/i, 'a source name', 'Use letters, digits, ".", "_" and "-".');

export const manifestSchema = mapOf(
  sourceName,
  keys({
    mode: choice('mode', ['git-clone', 'pip-vcs', 'pip-constraint']).optional().describe('Default: git-clone.'),
    url: gitUrl.optional().describe('The upstream git repository.'),
    tracking_ref: matching(/^[^-\s]\S*$/, 'a branch or tag')
      .meta({ type: ['string', 'number'] })
      .optional()
      .describe('The branch or tag to follow.'),
    latest_verified_commit: commit.optional().describe('The pinned commit.'),
    mirror_url: gitUrl.optional().describe('A fork that holds patch branches.'),
    extra_dir: word.optional().describe('A local clone that holds patch branches.'),
    patches: mapOf(matching(/./s, 'the ref of a patch'), z.string().nullish())
      .optional()
      .describe('From the ref of each patch to its file:// path.'),
    version: scalar.optional().describe('The version of a pip-constraint.'),
    frozen: flag.optional().describe('If true, "imgbuild bump" skips this entry unless you name it.'),
    release: keys({ version: word, commit })
      .optional()
      .describe(
        'A released version and its commit. While the pin is that commit and has no patches, the build arg RELEASE_<NAME> holds the version.',
      ),
    as: sourceName
      .optional()
      .describe('The name that Dockerfiles and overrides use for this entry. Default: the name of the entry.'),
  }),
);

/** `transformer-engine` and `Transformer_Engine` are one source, as they are one build arg. */
export function sourceKey(name: string): string {
  return name.trim().toUpperCase().replace(/[-.]/g, '_');
}

export function findSource({ sources }: SourceManifest, name: string): Source {
  const source = sources.get(sourceKey(name));
  if (source) return source;
  const known = [...sources.values()].map((candidate) => candidate.name);
  const hint = suggest(name, known) ?? 'Add it to the source manifest.';
  throw usageError('unknown-source', `unknown source "${name}"`, { hint });
}

export async function readSourceManifest(file: string, shownAs: string): Promise<SourceManifest> {
  const yaml = await readYaml(file, shownAs);
  return yaml ? parseSourceManifest(yaml, file) : { file, sources: new Map() };
}

export function parseSourceManifest(yaml: YamlFile, file: string): SourceManifest {
  const sources = new Map<string, Source>();
  const problems = new Problems();
  for (const [name, entry] of Object.entries(readAs(manifestSchema, yaml))) {
    const location = yaml.locate([name]);
    const { mode = 'git-clone', url } = entry;
    const twin = sources.get(sourceKey(name));
    if (twin) {
      const message = `the sources "${twin.name}" and "${name}" would both become URLREF_${sourceKey(name)}`;
      problems.add({ message, hint: 'Rename one.', location });
    }
    if (mode !== 'pip-constraint' && url === undefined) {
      problems.add({ message: `${name} has no url`, hint: 'Give the URL of its git repository.', location });
    }
    const patches = Object.entries(entry.patches ?? {}).map(([key, value]) => ({
      key,
      file: problems.attempt(() => patchFile(file, key, value ?? ''), yaml.locate([name, 'patches', key])),
    }));
    sources.set(sourceKey(name), {
      name,
      as: entry.as ?? name,
      mode,
      url,
      patches,
      location,
      version: entry.version,
      frozen: entry.frozen ?? false,
      release: entry.release,
      mirrorUrl: entry.mirror_url,
      trackingRef: entry.tracking_ref,
      commit: entry.latest_verified_commit,
      extraDir: entry.extra_dir && path.resolve(path.dirname(file), entry.extra_dir),
    });
  }
  problems.throwIfAny();
  return { file, sources, yaml };
}

export function patchFile(manifestFile: string, key: string, value: string): string | undefined {
  const text = value.trim() || (key.startsWith(FILE_SCHEME) ? key : '');
  if (text === '') return undefined;
  const relative = path.normalize(text.slice(FILE_SCHEME.length));
  if (text.startsWith(FILE_SCHEME) && !path.isAbsolute(relative) && relative.split(path.sep)[0] !== '..') {
    return path.resolve(path.dirname(manifestFile), relative);
  }
  throw usageError('invalid-file', `"${text}" is not a file inside the manifest's folder`, {
    hint: 'Write it as file://patches/<source>/<name>.patch.',
  });
}
