import path from 'node:path';
import { usageError, type ImgbuildError } from '../errors.js';
import { isDigest, type Digest } from './digest.js';

export interface RegistryRepository {
  readonly kind: 'registry';
  /** With its port, if any. Docker Hub is `docker.io`. */
  readonly host: string;
  readonly path: string;
}

export interface LayoutRepository {
  readonly kind: 'layout';
  /** The absolute path of an OCI layout. */
  readonly path: string;
}

export type Repository = RegistryRepository | LayoutRepository;

export interface Reference {
  readonly repository: Repository;
  readonly tag?: string;
  /** Wins over the tag. */
  readonly digest?: Digest;
}

export const MAX_TAG_LENGTH = 128;
const MAX_NAME_LENGTH = 255;
const LAYOUT_PREFIX = 'oci:';
const TAG = /^\w[\w.-]{0,127}$/;
const PATH_SEGMENT = /^[a-z0-9]+(?:(?:\.|_{1,2}|-+)[a-z0-9]+)*$/;
const HOST = /^(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::\d{1,5})?$/;

export function isTag(text: string): boolean {
  return TAG.test(text);
}

export function isHost(text: string): boolean {
  return HOST.test(text);
}

/** `[host/]name[:tag][@digest]`, or `oci:<folder>[:tag][@digest]` with the folder relative to `baseDir`. */
export function parseReference(input: string, baseDir = '.'): Reference {
  const text = input.trim();
  if (/^[a-z]+:\/\//i.test(text)) throw invalid(text, 'it has a URL scheme', 'Leave out the part up to "://".');
  const isLayout = text.startsWith(LAYOUT_PREFIX);
  const body = isLayout ? text.slice(LAYOUT_PREFIX.length) : text;

  const [, named = '', digest] = /^(.*?)(?:@([^@/]*))?$/s.exec(body) ?? [];
  if (digest !== undefined && !isDigest(digest))
    throw invalid(text, 'a digest is "sha256:" and 64 lowercase hex digits');
  const [, name = '', tag] = /^(.*?)(?::([^:/\\]*))?$/s.exec(named) ?? [];
  if (tag !== undefined && !isTag(tag)) {
    throw invalid(
      text,
      `a tag is 1 to ${MAX_TAG_LENGTH} letters, digits, "_", "." or "-", and cannot start with "." or "-"`,
    );
  }
  if (name === '') throw invalid(text, 'the name is empty');
  const repository: Repository = isLayout
    ? { kind: 'layout', path: path.resolve(baseDir, name) }
    : parseName(name, text);
  return { repository, ...(tag === undefined ? {} : { tag }), ...(digest === undefined ? {} : { digest }) };
}

export function parseRepository(text: string, baseDir = '.'): Repository {
  const { repository, tag, digest } = parseReference(text, baseDir);
  if (tag === undefined && digest === undefined) return repository;
  throw usageError('invalid-reference', `"${text}" names an image, not a repository`, {
    hint: 'Leave out the tag or digest.',
  });
}

function parseName(name: string, text: string): RegistryRepository {
  if (name.length > MAX_NAME_LENGTH) throw invalid(text, `the name is longer than ${MAX_NAME_LENGTH} characters`);
  const [first = '', ...rest] = name.split('/');
  const hasHost = rest.length > 0 && (/[.:]/.test(first) || first.toLowerCase() === 'localhost');
  const host = hasHost ? first.toLowerCase().replace(/^index\.docker\.io$/, 'docker.io') : 'docker.io';
  const segments = hasHost ? rest : [first, ...rest];
  if (!isHost(host)) throw invalid(text, `"${host}" is not a host name`);
  const bad = segments.find((segment) => !PATH_SEGMENT.test(segment));
  if (bad !== undefined) {
    throw invalid(text, `"${bad}" must be lowercase letters and digits, joined by ".", "_" or "-"`);
  }
  if (host === 'docker.io' && segments.length === 1) segments.unshift('library');
  return { kind: 'registry', host, path: segments.join('/') };
}

function invalid(text: string, reason: string, hint?: string): ImgbuildError {
  // A pasted URL may carry a password.
  const shown = text.replace(/^((?:[a-z]+:\/\/)?)[^/@]*:[^/@]*@(?!sha\d)/i, '$1***@').slice(0, 300);
  return usageError('invalid-reference', `"${shown}" is not an image reference: ${reason}`, { hint });
}

/** A layout inside `baseDir` is written relative to it, so that the text still holds when the folder is moved. */
export function formatRepository(repository: Repository, baseDir?: string): string {
  if (repository.kind === 'registry') return `${repository.host}/${repository.path}`;
  const relative = baseDir === undefined ? '..' : path.relative(baseDir, repository.path) || '.';
  return LAYOUT_PREFIX + (relative.split(path.sep)[0] === '..' ? repository.path : relative);
}

export function formatReference({ repository, tag, digest }: Reference, baseDir?: string): string {
  return `${formatRepository(repository, baseDir)}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}

export function sameRepository(left: Repository, right: Repository): boolean {
  return formatRepository(left) === formatRepository(right);
}

/** What to ask a store for. */
export function tagOrDigest({ tag, digest }: Reference): string {
  return digest ?? tag ?? 'latest';
}

/** The repository that a mock run writes in place of this one. `pattern` replaces the last part of a path in a registry. */
export function mockRepository(repository: Repository, pattern?: string): Repository {
  const own = (repository.kind === 'registry' ? pattern : undefined) ?? 'mock-{{name}}';
  return { ...repository, path: repository.path.replace(/[^/\\]+$/, (name) => own.replace('{{name}}', () => name)) };
}

/** A pattern for `mockRepository`. It gives each repository a valid name that is not its own, and no two the same. */
export function parseMockPattern(text: string): string {
  const pattern = text.replace(/\{\{\s*name\s*\}\}/g, '{{name}}');
  const hint =
    'Write what replaces the last part of each path, in lowercase and with {{name}} once, such as "{{name}}/mock".';
  const segments = pattern.replace('{{name}}', 'x').split('/');
  if (pattern === '{{name}}') throw usageError('invalid-file', 'mock runs would write the real repositories', { hint });
  if (pattern.includes('{{name}}') && segments.every((segment) => PATH_SEGMENT.test(segment))) return pattern;
  throw usageError('invalid-file', `"${text}" is not a pattern for the names of mock repositories`, { hint });
}
