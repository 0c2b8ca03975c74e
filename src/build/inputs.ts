import path from 'node:path';
import { digestOfJson } from '../base/canonical-json.js';
import { mapValues } from '../base/collections.js';
import { digestOf } from '../base/names/digest.js';
import { formatRepository } from '../base/names/reference.js';
import { hideCredentials } from '../base/names/url.js';
import { isFolderContext } from '../config/project/flavor.js';
import { firstStage } from '../config/project/graph.js';
import { projectPath } from '../config/project/recipes.js';
import { expand, readsEnvironment } from '../config/project/variables.js';
import { summarisePins } from '../config/sources/pins.js';
import { stageLabel, type Reach } from './dockerfile/dependencies.js';
import type { Contexts } from './fingerprint/contexts.js';
import { periodOf, type Inputs } from './fingerprint/inputs.js';
import { LOCAL_BASE } from './build-args.js';
import { describeCompression } from './compression.js';
import type { Ingredients } from './build-spec.js';
import type { Job } from './jobs.js';
import type { Foundation } from './external-images.js';
import type { Run } from './build-context.js';

/** BuildKit heeds these without an ARG line. */
const IMPLICIT_ARG =
  /^(BUILDKIT_\w+|SOURCE_DATE_EPOCH|(TARGET|BUILD)(PLATFORM|OS|ARCH|VARIANT)|(HTTPS?|FTP|NO|ALL)_PROXY)$/i;

/** A job with everything that it stands on resolved to digests. */
export interface Resolved {
  readonly job: Job;
  readonly ingredients: Ingredients;
  readonly reach: Reach;
  /** Absent for scratch. */
  readonly base?: Foundation;
  readonly mealkit?: Foundation;
  readonly others: ReadonlyMap<string, Foundation>;
}

export function baseImageArg({ base }: Resolved): string {
  if (!base) return 'scratch';
  const { repository } = base.store;
  return `${repository.kind === 'layout' ? LOCAL_BASE : formatRepository(repository)}@${base.digest}`;
}

export async function inputsOf(
  resolved: Resolved,
  run: Run,
  contexts: Contexts,
): Promise<{ inputs: Inputs; reads: Record<string, string> }> {
  const { job, ingredients, base, mealkit, others } = resolved;
  const { flavor, stage } = job;
  const inputs = new Map([['product', job.name]]);
  // A mealkit's digest already stands for the base.
  if (mealkit) inputs.set('mealkit', mealkit.digest);
  else inputs.set(job.parent ? 'parent' : 'base', base?.digest ?? 'scratch');
  for (const [name, { digest }] of others) inputs.set(`image ${name}`, digest);
  for (const [name, { url, commit, version, patches }] of Object.entries(summarisePins(ingredients.pins))) {
    inputs.set(`source ${name}`, commit ?? version ?? '');
    inputs.set(
      `source-entry ${name}`,
      digestOfJson([url, version, ingredients.pins.find((pin) => pin.name === name)?.mode]),
    );
    if (patches) inputs.set(`patches of ${name}`, digestOfJson(patches));
  }
  for (const { name, as, release } of ingredients.pins) {
    if (as !== name) inputs.set(`name of ${name}`, as);
    if (release) inputs.set(`release ${name}`, release);
  }
  // pins.json lists them in the flavor's order.
  if (ingredients.pins.length > 1 && resolved.reach.paths.has('sources'))
    inputs.set('order of sources', ingredients.pins.map(({ name }) => name).join(' '));
  // A step may do one thing with a secret and another without.
  if ([...resolved.reach.stages.values()].flat().some((line) => /\btype=secret\b/i.test(line)))
    for (const id of Object.keys(flavor.secrets)) inputs.set(`secret ${id}`, 'given');
  const period = flavor.refresh[stage ?? firstStage(flavor)];
  if (period !== 'never') inputs.set('refresh', periodOf(period, run.date));
  if (stage) for (const [name, value] of Object.entries(flavor.labels)) inputs.set(`label ${name}`, value);
  const compression = describeCompression(run.compression);
  if (stage && compression) inputs.set('compression', compression);
  addDockerfile(inputs, resolved);
  addArgs(inputs, resolved, run);
  const reads = await addFiles(inputs, resolved, run, contexts);
  return { inputs: Object.fromEntries(inputs), reads };
}

function addDockerfile(inputs: Map<string, string>, { job, reach }: Resolved): void {
  const { name, directives, text } = job.recipe.dockerfile;
  for (const [stage, instructions] of reach.stages) {
    // Two stages may share a name.
    const key = `stage ${name} ${stageLabel(stage)}`;
    inputs.set(key, digestOfJson([inputs.get(key), instructions]));
  }
  const head = [
    stageLabel(job.target),
    directives.syntax,
    directives.escape,
    reach.globalArgs,
    reach.everything && text,
  ];
  inputs.set(`stage ${name} (head)`, digestOfJson(head));
}

function addArgs(inputs: Map<string, string>, resolved: Resolved, { context }: Run): void {
  const { job, reach, ingredients } = resolved;
  const globals = new Set(reach.globalArgs.map(([name]) => name));
  for (const [name, setting] of Object.entries(job.recipe.args)) {
    if (!reach.stageArgs.has(name) && !globals.has(name) && !IMPLICIT_ARG.test(name)) continue;
    const value = ingredients.args[name] ?? '';
    // A variable that repeats its default must give the same fingerprint as one that is not set.
    const isDefault = (): boolean =>
      value ===
      expand(
        setting,
        mapValues(context.env, () => ''),
      );
    const mayBeSecret = (readsEnvironment(setting, context.env) && !isDefault()) || hideCredentials(value) !== value;
    inputs.set(`arg ${name}`, mayBeSecret ? digestOf(`${name}=${value}`) : value);
  }
  if (reach.stageArgs.has('BASE_IMAGE')) inputs.set('arg BASE_IMAGE', baseImageArg(resolved));
}

async function addFiles(
  inputs: Map<string, string>,
  { job, reach, others }: Resolved,
  run: Run,
  contexts: Contexts,
): Promise<Record<string, string>> {
  const { flavor, recipe } = job;
  const { root, manifest } = run.project;
  const reads: Record<string, string> = {};
  for (const [name, patterns] of reach.paths) {
    const value =
      name === '' ? flavor.context : Object.hasOwn(flavor.contexts, name) ? flavor.contexts[name] : undefined;
    if (value === undefined || others.has(name)) continue;
    const folder = isFolderContext(value) ? projectPath(root, value) : undefined;
    inputs.set(name ? `context ${name}` : 'context', folder ? path.relative(root, folder) : hideCredentials(value));
    if (folder === undefined) continue;
    const found = await contexts.read(folder, patterns, name === '' ? recipe.dockerfilePath : undefined);
    for (const [file, summary] of found.files) inputs.set(`file ${file}${name && ` (context ${name})`}`, summary);
    Object.assign(reads, found.byPattern);

    const copier = recipe.dockerfile.name;
    if (found.includesState)
      run.warn(`a Dockerfile copies .imgbuild, which no fingerprint covers: add it to .dockerignore`);
    if (found.files.has(path.relative(root, manifest.file))) {
      run.warn(
        `${copier} copies the whole source manifest, so every bump rebuilds it: read pins.json from the context "sources" instead`,
      );
    }
  }
  return reads;
}
