import type { BuildRequest, CacheLocation } from '../adapters/docker/build-request.js';
import { mapValues } from '../base/collections.js';
import { archSlug } from '../base/names/platform.js';
import { formatReference, type RegistryRepository } from '../base/names/reference.js';
import { exposureLabel } from '../catalog/exposures.js';
import { uncommittedLabel } from '../catalog/uncommitted.js';
import type { GitContext } from '../config/tags/git-context.js';
import { routeRepository } from '../run/access.js';
import type { BuildContext } from './build-context.js';
import type { ChosenBuilder } from './builder-choice.js';
import { mustConvertLayers } from './compression.js';
import { takesSources } from './build-spec.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import { toGitSecrets, withoutGitLogin } from './git-logins.js';
import { givenContexts, imageContexts } from './image-contexts.js';
import { baseImageArg } from './inputs.js';
import { buildLabels } from './labels.js';
import { resolveSecrets, resolveSsh, type BuildSettings } from './settings.js';
import type { BuilderFiles } from './snapshot/snapshots.js';

export interface RequestParts {
  readonly settings: BuildSettings;
  readonly checkout: GitContext;
  readonly files: BuilderFiles;
  readonly builder: ChosenBuilder;
  /** The job's own. */
  readonly folder: string;
}

export async function buildRequest(
  fingerprinted: FingerprintedBuild,
  { settings, checkout, files, builder, folder }: RequestParts,
  run: BuildContext,
): Promise<Omit<BuildRequest, 'output'>> {
  const { job, spec, base } = fingerprinted;
  const { flavor, recipe, arch } = job;
  const { project } = run;
  const git = toGitSecrets(flavor, spec.pins, run.warn);
  const sha = checkout.sha && files.uncommitted.size > 0 ? `${checkout.sha}-dirty` : checkout.sha;
  const baseArg = baseImageArg(fingerprinted);
  const cacheAt = async (repository: RegistryRepository): Promise<CacheLocation> => ({
    name: formatReference({ repository, tag: `${flavor.name}-${job.product.stage}-${archSlug(arch)}-cache` }),
    plainHttp: await needsInsecure(repository, run),
  });
  const ownCache =
    settings.cache && (await cacheAt({ ...settings.cache, path: routeRepository(run, settings.cache).path }));
  const realCache = settings.cache && run.mock ? await cacheAt(settings.cache) : undefined;
  return {
    folder,
    arch,
    dockerfile: files.dockerfile,
    context: files.context,
    target: job.target.name,
    builder: builder.name,
    network: settings.network,
    compression: run.compression,
    convertLayers: mustConvertLayers(run.compression, base?.image, project),
    noCache: (run.force && job.named) || fingerprinted.inputs.refresh !== undefined,
    provenance: job.stage && run.provenance,
    args: recipe.namesOwnBase ? spec.args : { ...spec.args, [recipe.baseArg]: baseArg },
    labels: job.stage
      ? {
          ...buildLabels(fingerprinted, { ...checkout, sha }, run),
          ...exposureLabel(fingerprinted.exposures),
          ...uncommittedLabel(files.uncommitted),
        }
      : {},
    contexts: {
      ...mapValues(givenContexts(fingerprinted, run), withoutGitLogin),
      ...files.folders,
      ...(await imageContexts(fingerprinted, folder, builder.classic)),
      ...(takesSources(job) ? { sources: files.sources } : {}),
    },
    secrets: { ...git.secrets, ...resolveSecrets(flavor, project) },
    env: git.env,
    ssh: resolveSsh(flavor, project),
    cacheFrom: [ownCache, realCache].filter((cache) => cache !== undefined),
    cacheTo: builder.classic ? undefined : ownCache,
  };
}

/** BuildKit speaks plain HTTP to a loopback registry by itself. */
export async function needsInsecure({ host }: RegistryRepository, { registries }: BuildContext): Promise<boolean> {
  return registries.hosts[host]?.plainHttp === true && (await registries.isPlainHttp(host));
}
