import { copyFile, realpath, writeFile } from 'node:fs/promises';
import path from 'node:path';
import type { BuildRequest } from '../../adapters/docker/build-request.js';
import { runBuild } from '../../adapters/docker/buildx.js';
import { ClassicStore } from '../../adapters/docker/classic-store.js';
import type { Engine } from '../../adapters/docker/engine.js';
import { mapValues } from '../../base/collections.js';
import { failure, usageError } from '../../base/errors.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { hostArch, parseArchFlag } from '../../base/names/platform.js';
import { listUrlSecrets } from '../../base/names/url.js';
import type { Redact } from '../../base/redact.js';
import type { Product } from '../../catalog/staged-images.js';
import { readDockerfile } from '../../config/dockerfile/dockerfile.js';
import { withNeededFlavors } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { ProjectSecrets } from '../../config/project/secrets.js';
import { expand } from '../../config/project/variables.js';
import { requireManifest } from '../../oci/content.js';
import { findImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';
import { PROXY_ARG } from '../build-args.js';
import { BuilderLogins } from '../builder-logins.js';
import { BuildError } from '../builders.js';
import { expandContext } from '../context-images.js';
import { toGitSecrets, withoutGitLogin } from '../git-logins.js';
import { LAYOUT_CONTEXT } from '../image-contexts.js';
import { readFailedStep, type FailedStep } from '../repeat/failed-step.js';
import { resolveSecrets, resolveSsh } from '../settings.js';
import { cutBefore, readArgLabels, type CutDockerfile } from './cut-dockerfile.js';

export interface Failure {
  readonly flavor: Flavor;
  readonly product: Product;
  readonly step: FailedStep;
  readonly cut: CutDockerfile;
}

/** The step that failed in this flavor's last build, or else in that of a flavor that it needs. */
export async function findFailure(
  { project }: Run,
  named: Flavor,
  options: { readonly arch?: string; readonly stage?: string },
): Promise<Failure> {
  for (const flavor of [named, ...withNeededFlavors(named).filter((other) => other !== named)]) {
    const archs = options.arch === undefined ? [hostArch(), ...flavor.arch] : [parseArchFlag(options.arch)];
    const all = [...flavor.stages, ...Object.keys(flavor.artifacts).map((name) => `artifact-${name}`)];
    const stages = all.filter((stage) => (options.stage ?? stage) === stage);
    for (const product of archs.flatMap((arch) => stages.map((stage) => ({ flavor: flavor.name, stage, arch })))) {
      const step = await readFailedStep(project, product);
      const dockerfile = step && (await readDockerfile(path.join(step.folder, step.dockerfile), step.dockerfile));
      const cut = dockerfile && cutBefore(dockerfile, step.line);
      if (cut) return { flavor, product, step, cut };
    }
  }
  throw usageError('no-failed-step', `no step failed in the last build of ${named.name} on this machine`, {
    hint: `If that build failed at a FROM line or outside the Dockerfile, see "imgbuild logs ${named.name}".`,
  });
}

/** Builds the state before the step into the engine, under `name`. Gives the args that the step had. */
export async function buildBeforeFailure(
  run: Run,
  engine: Engine,
  found: Failure,
  name: string,
): Promise<{ env: Record<string, string>; redact: Redact }> {
  const { project, context } = run;
  const { flavor, product, step, cut } = found;
  const args = mapValues(step.args, (value, key) => value ?? findSecretArg(key, found, run));
  const hidden = Object.keys(args).flatMap((key) => (step.args[key] === null ? (args[key] ?? []) : []));
  const redact = (await ProjectSecrets.read(project, context.env)).redactor([
    ...hidden,
    ...hidden.flatMap(listUrlSecrets),
  ]);
  const task = `${product.flavor} ${product.stage} ${product.arch}`;
  const classic = step.classic ? new ClassicStore(engine, context) : undefined;
  const git = toGitSecrets(flavor, flavor.sources, context.emit);
  context.emit({ type: 'task-start', task, message: 'the steps before the one that failed' });
  await inTemporaryFolder(async (folder) => {
    const dockerfile = path.join(folder, path.basename(step.dockerfile));
    await writeFile(dockerfile, cut.text);
    await copyFile(path.join(step.folder, `${step.dockerfile}.dockerignore`), `${dockerfile}.dockerignore`);
    const request: BuildRequest = {
      folder: step.folder,
      dockerfile,
      context: step.context,
      arch: product.arch,
      target: cut.target,
      builder: step.builder,
      network: step.network,
      noCache: false,
      provenance: 'false',
      compression: { type: 'gzip' },
      convertLayers: false,
      args,
      labels: {},
      contexts: await openContexts(found, classic, run),
      secrets: { ...git.secrets, ...resolveSecrets(flavor, project) },
      env: git.env,
      ssh: resolveSsh(flavor, project),
      cacheFrom: step.cacheFrom,
      output: { type: 'load', name },
    };
    const watcher = {
      redact,
      onStep: (message: string) => context.emit({ type: 'task-step', task, message }),
      onLine: (line: string) => context.emit({ type: 'task-output', task, line }),
    };
    const logins = await new BuilderLogins({ others: new Map() }, {}, run).current();
    const outcome = await runBuild(request, logins, watcher, context);
    if (!outcome.failure) return;
    const { details } = outcome.failure;
    context.emit({ type: 'task-end', task, outcome: 'failed', message: 'the earlier steps failed', details });
    throw new BuildError(outcome.failure, `Run "imgbuild flavor ${flavor.name}" again.`);
  }, step.folder).finally(() => classic?.close());
  context.emit({ type: 'task-end', task, outcome: 'done', message: 'built as far as the step that failed' });

  const { Config } = await engine.client.getImage(name).inspect();
  const proxies = Object.entries(args).filter(([key]) => PROXY_ARG.test(key));
  return { env: { ...Object.fromEntries(proxies), ...readArgLabels({ ...Config.Labels }) }, redact };
}

function findSecretArg(name: string, { flavor, product }: Failure, { context }: Run): string {
  const recipe = flavor.recipes.get(product.arch);
  const setting = recipe?.args[name] ?? recipe?.volatileArgs[name];
  const value = setting ? expand(setting, context.env) : context.env[name];
  if (value !== undefined) return value;
  throw usageError('unset-variable', `the arg ${name} seemed to hold a secret, so its value was not kept`, {
    hint: `Set the environment variable ${name}.`,
  });
}

async function openContexts(
  { flavor, product, step }: Failure,
  classic: ClassicStore | undefined,
  { registries, context }: Run,
): Promise<Record<string, string>> {
  const contexts = mapValues(
    step.contexts,
    (value, name) => value ?? withoutGitLogin(expandContext(flavor, name, context.env)),
  );
  for (const [name, value] of Object.entries(contexts)) {
    const [, link, digest] = LAYOUT_CONTEXT.exec(value) ?? [];
    if (!classic || !link || !digest) continue;
    const store = registries.open({ kind: 'layout', path: await realpath(path.join(step.folder, link)) });
    const root = await requireManifest(store, digest);
    const image = (await findImage(store, root, product.arch)) ?? (await findImage(store, root, hostArch()));
    if (!image) throw failure('platform-missing', `${name} has no image for ${product.arch}`);
    contexts[name] = `docker-image://${await classic.copyIn(image)}`;
  }
  return contexts;
}
