import { linuxPlatform, type Arch } from '../../base/names/platform.js';

export type BuildOutputTarget =
  | { readonly type: 'registry'; readonly name: string; readonly plainHttp: boolean }
  | { readonly type: 'engine'; readonly name: string }
  /** Into the engine from any builder. `engine` needs the engine's own. */
  | { readonly type: 'load'; readonly name: string }
  | { readonly type: 'layout' | 'files'; readonly folder: string };

export interface CacheLocation {
  readonly name: string;
  readonly plainHttp: boolean;
}

export interface Compression {
  readonly type: 'gzip' | 'zstd';
  readonly level?: number;
}

export type Provenance = 'min' | 'max' | 'false';

/** One call of `docker buildx build`. */
export interface BuildRequest {
  /** A private folder, where buildx runs and its other files go. Docker from a snap cannot see ours in /tmp. */
  readonly folder: string;
  readonly dockerfile: string;
  readonly context: string;
  readonly arch: Arch;
  /** Default: the last stage. */
  readonly target?: string;
  readonly builder?: string;
  readonly network?: string;
  readonly noCache: boolean;
  /** Default: the builder's. */
  readonly provenance?: Provenance;
  readonly compression: Compression;
  /** Also compress anew the layers that the builder already has in another form. */
  readonly convertLayers: boolean;
  readonly args: Readonly<Record<string, string>>;
  readonly labels: Readonly<Record<string, string>>;
  readonly contexts: Readonly<Record<string, string>>;
  readonly secrets: Readonly<Record<string, { readonly env?: string; readonly file?: string }>>;
  /** Further variables for buildx, which `secrets` can name. */
  readonly env?: Readonly<Record<string, string>>;
  readonly ssh: readonly string[];
  readonly cacheFrom: readonly CacheLocation[];
  readonly cacheTo?: CacheLocation;
  readonly output: BuildOutputTarget;
}

export function buildArguments(request: BuildRequest, metadataFile?: string): string[] {
  const pairs = (flag: string, record: Readonly<Record<string, string>>): string[] =>
    Object.entries(record).map(([key, value]) => `--${flag}=${key}=${value}`);
  const optional = (flag: string, value: string | undefined): string[] => (value ? [`--${flag}=${value}`] : []);
  const { cacheTo, network, provenance } = request;
  return [
    'build',
    '--progress=plain',
    `--platform=${linuxPlatform(request.arch)}`,
    `--file=${request.dockerfile}`,
    ...optional('builder', request.builder),
    ...optional('target', request.target),
    ...optional('network', network),
    ...(network === 'host' ? ['--allow=network.host'] : []),
    ...(request.noCache ? ['--no-cache'] : []),
    ...optional('provenance', provenance === 'false' ? provenance : provenance && `mode=${provenance}`),
    ...pairs('build-arg', request.args),
    ...pairs('label', request.labels),
    ...pairs('build-context', request.contexts),
    ...Object.entries(request.secrets).map(([id, { env, file }]) => `--secret=${csv({ id, env, src: file })}`),
    ...request.ssh.map((agent) => `--ssh=${agent}`),
    ...request.cacheFrom.map((cache) => `--cache-from=${csv(cacheFields(cache))}`),
    // The image matters more than its cache. ECR takes a cache only as an image manifest.
    ...optional(
      'cache-to',
      cacheTo &&
        csv({
          ...cacheFields(cacheTo),
          ...compressionFields(request.compression),
          mode: 'max',
          'image-manifest': 'true',
          'oci-mediatypes': 'true',
          'ignore-error': 'true',
        }),
    ),
    `--output=${csv(outputFields(request))}`,
    ...optional('metadata-file', metadataFile),
    request.context,
  ];
}

type Fields = Readonly<Record<string, string | undefined>>;

function cacheFields({ name, plainHttp }: CacheLocation): Fields {
  return { type: 'registry', ref: name, 'registry.insecure': plainHttp ? 'true' : undefined };
}

function compressionFields({ type, level }: Compression): Fields {
  // Docker's own media types have none for zstd.
  return {
    compression: type,
    'compression-level': level?.toString(),
    'oci-mediatypes': type === 'zstd' ? 'true' : undefined,
  };
}

function outputFields({ output, compression, convertLayers }: BuildRequest): Fields {
  if (output.type === 'files') return { type: 'local', dest: output.folder };
  if (output.type === 'load') return { type: 'docker', name: output.name };
  if (output.type === 'engine') return { type: 'image', name: output.name };
  const layers = { ...compressionFields(compression), 'force-compression': convertLayers ? 'true' : undefined };
  if (output.type !== 'registry') return { type: 'oci', tar: 'false', dest: output.folder, ...layers };
  // Nothing runs the image from the engine's store, and unpacking it there can take longer than the push.
  // "store=false" would stop that on older engines too, but buildx 0.13 then pushes whatever had the name before.
  return {
    type: 'image',
    name: output.name,
    push: 'true',
    unpack: 'false',
    'registry.insecure': output.plainHttp ? 'true' : undefined,
    ...layers,
  };
}

export function csv(fields: Fields): string {
  return Object.entries(fields)
    .flatMap(([key, value]) => (value === undefined ? [] : [`${key}=${value}`]))
    .map((field) => (/[",\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field))
    .join(',');
}
