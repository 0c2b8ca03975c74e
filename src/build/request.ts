import { mapValues } from '../base/collections.js';
import { archSlug } from '../base/names/platform.js';
import { formatReference, type RegistryRepository } from '../base/names/reference.js';
import { isFolderContext } from '../config/project/flavor.js';
import { projectPath } from '../config/project/recipes.js';
import { readableStaging } from '../catalog/staging.js';
import { writable } from '../run/workspace.js';
import { summarisePins } from '../config/sources/pins.js';
import type { Checkout } from '../config/tags/git-context.js';
import { OCI_PREFIX, standardLabels } from '../config/tags/labels.js';
import type { BuildRequest, CacheLocation } from '../adapters/docker/build-request.js';
import { labelsOf } from '../oci/image.js';
import type { Login } from '../oci/store.js';
import { Label, originLabels, pinsIn } from '../catalog/labels.js';
import { type Assessment } from './fingerprint-build.js';
import { LOCAL_BASE } from './build-args.js';
import { mustConvertLayers } from './compression.js';
import { baseImageArg } from './inputs.js';
import { contextOf, type Foundation } from './external-images.js';
import type { Run } from './build-context.js';
import { secretsOf, sshOf, type BuildSettings } from './settings.js';

export interface RequestParts {
  readonly settings: BuildSettings;
  readonly checkout: Checkout;
  /** The folder of the named context `sources`. */
  readonly sources: string;
}

export async function buildRequest(
  assessment: Assessment,
  { settings, checkout, sources }: RequestParts,
  run: Run,
): Promise<Omit<BuildRequest, 'output'>> {
  const { job, ingredients, base, mealkit, others } = assessment;
  const { flavor, recipe, arch } = job;
  const { project } = run;
  const baseArg = baseImageArg(assessment);
  const cacheAt = async (repository: RegistryRepository): Promise<CacheLocation> => ({
    name: formatReference({ repository, tag: `${flavor.name}-${job.product.stage}-${archSlug(arch)}-cache` }),
    plainHttp: await needsInsecure(repository, run),
  });
  const ownCache = settings.cache && (await cacheAt({ ...settings.cache, path: writable(run, settings.cache).path }));
  const realCache = settings.cache && run.mock ? await cacheAt(settings.cache) : undefined;
  return {
    ...{ arch, dockerfile: recipe.dockerfilePath, context: flavor.context, target: job.target.name },
    builder: settings.builders.get(arch),
    network: settings.network,
    compression: run.compression,
    convertLayers: mustConvertLayers(run.compression, base?.image, project),
    noCache: (run.force && job.named) || assessment.inputs.refresh !== undefined,
    args: { ...ingredients.args, BASE_IMAGE: baseArg },
    labels: job.stage ? imageLabels(assessment, checkout, run) : {},
    contexts: {
      ...mapValues(flavor.contexts, (value) => (isFolderContext(value) ? projectPath(project.root, value) : value)),
      ...mapValues(Object.fromEntries(others), contextOf),
      ...(base?.store.repository.kind === 'layout' ? { [baseArg]: contextOf(base) } : {}),
      ...(mealkit ? { mealkit: contextOf(mealkit) } : {}),
      sources,
    },
    secrets: secretsOf(flavor, project),
    ssh: sshOf(flavor, project),
    cacheFrom: [ownCache, realCache].filter((cache) => cache !== undefined),
    cacheTo: ownCache,
  };
}

/** BuildKit speaks plain HTTP to a loopback registry by itself. */
export async function needsInsecure({ host }: RegistryRepository, { hosts, stores }: Run): Promise<boolean> {
  return hosts[host]?.plainHttp === true && (await stores.isPlainHttp(host));
}

/** Fresh logins for the ECR registries that the builder will talk to. */
export async function vendorLogins(
  { base, others }: Assessment,
  { cache }: BuildSettings,
  run: Run,
): Promise<Map<string, Login>> {
  const repositories = [
    cache,
    base?.store.repository,
    ...[...others.values(), ...readableStaging(run).map((store) => ({ store }))].map(({ store }) => store.repository),
  ];
  const logins = new Map<string, Login>();
  for (const host of new Set(
    repositories.flatMap((repository) => (repository?.kind === 'registry' ? [repository.host] : [])),
  )) {
    const login = await run.ecr.login(host);
    if (login) logins.set(host, login);
  }
  return logins;
}

function imageLabels(
  { job, ingredients, fingerprint, base, mealkit }: Assessment,
  checkout: Checkout,
  { date, time }: Run,
): Record<string, string> {
  const inherited = base?.image ? labelsOf(base.image) : {};
  // A path on this machine means nothing elsewhere.
  const nameOf = ({ store, name }: Foundation): string =>
    store.repository.kind === 'layout' ? LOCAL_BASE : name.replace(/@.*/, '');
  return {
    ...standardLabels(checkout, time ?? `${date}T00:00:00Z`, date),
    [`${OCI_PREFIX}title`]: job.flavor.name,
    [`${OCI_PREFIX}base.name`]: base ? nameOf(base) : '',
    [`${OCI_PREFIX}base.digest`]: base?.digest ?? '',
    ...job.flavor.labels,
    ...originLabels({
      ...{ flavor: job.flavor.name, stage: job.product.stage, fingerprint, date },
      base: (job.flavor.parent && inherited[Label.base]) ?? (base ? `${nameOf(base)}@${base.digest}` : 'scratch'),
      parent: base?.digest,
      mealkit: mealkit?.digest,
      pins: { ...pinsIn(inherited), ...summarisePins(ingredients.pins) },
    }),
  };
}
