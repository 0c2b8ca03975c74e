import path from 'node:path';
import { hashJson } from '../base/canonical-json.js';
import { warningAbout } from '../base/events.js';
import { hashContent } from '../base/names/digest.js';
import { formatRepository } from '../base/names/reference.js';
import { hideCredentials } from '../base/names/url.js';
import { isFolderContext } from '../config/project/contexts.js';
import { firstStage } from '../config/project/graph.js';
import { DEFAULT_BASE_ARG, projectPath } from '../config/project/recipes.js';
import { expandDefaults, readsEnvironment } from '../config/project/variables.js';
import { summarisePins } from '../config/sources/pins.js';
import { OCI_PREFIX } from '../config/tags/labels.js';
import { stageLabel, type Dependencies } from './dockerfile/dependencies.js';
import type { Contexts } from './fingerprint/contexts.js';
import { formatPeriod, type Inputs } from './fingerprint/inputs.js';
import { listPublishedOverrides } from './arg-overrides.js';
import { EPOCH_ARG, IMPLICIT_ARG, LOCAL_BASE } from './build-args.js';
import { describeCompression } from './compression.js';
import type { DockerfileEdits } from './dockerfile-edits.js';
import type { BuildSpec } from './build-spec.js';
import type { Job } from './jobs.js';
import type { ResolvedImage } from './external-images.js';
import type { BuildContext } from './build-context.js';

/** A job with everything that it stands on resolved to digests. */
export interface Resolved {
  readonly job: Job;
  readonly spec: BuildSpec;
  readonly dependencies: Dependencies;
  /** Absent for scratch. */
  readonly base?: ResolvedImage;
  readonly mealkit?: ResolvedImage;
  readonly others: ReadonlyMap<string, ResolvedImage>;
  readonly edits: DockerfileEdits;
  /** The labels that the Dockerfile sets, in place of imgbuild's defaults. */
  readonly ownLabels: readonly string[];
}

export function baseImageArg({ base }: Resolved): string {
  if (!base) return 'scratch';
  const { repository } = base.store;
  return `${repository.kind === 'layout' ? LOCAL_BASE : formatRepository(repository)}@${base.digest}`;
}

export async function collectInputs(
  resolved: Resolved,
  run: BuildContext,
  contexts: Contexts,
): Promise<{ inputs: Inputs; reads: Record<string, string> }> {
  const { job, spec, base, mealkit, others } = resolved;
  const { flavor, stage } = job;
  const inputs = new Map([['product', job.name]]);
  // A mealkit's digest already stands for the base.
  if (mealkit) inputs.set('mealkit', mealkit.digest);
  else inputs.set(job.parent ? 'parent' : 'base', base?.digest ?? 'scratch');
  for (const [name, { digest }] of others) {
    const sibling = job.siblings.get(name);
    if (sibling) inputs.set(`sibling ${sibling.flavor.name} ${name}`, digest);
    else if (spec.baseNames.includes(name)) inputs.set(`base-as ${name}`, digest);
    else inputs.set(`image ${name}`, digest);
  }
  for (const [name, { url, commit, version, patches }] of Object.entries(summarisePins(spec.pins))) {
    inputs.set(`source ${name}`, commit ?? version ?? '');
    inputs.set(`source-entry ${name}`, hashJson([url, version, spec.pins.find((pin) => pin.name === name)?.mode]));
    if (patches) inputs.set(`patches of ${name}`, hashJson(patches));
  }
  for (const { name, as, release } of spec.pins) {
    if (as !== name) inputs.set(`name of ${name}`, as);
    if (release) inputs.set(`release ${name}`, release);
  }
  // pins.json lists them in the flavor's order.
  if (spec.pins.length > 1 && resolved.dependencies.paths.has('sources'))
    inputs.set('order of sources', spec.pins.map(({ name }) => name).join(' '));
  // A step may do one thing with a secret and another without.
  if ([...resolved.dependencies.stages.values()].flat().some((line) => /\btype=secret\b/i.test(line)))
    for (const id of Object.keys(flavor.secrets)) inputs.set(`secret ${id}`, 'given');
  const period = flavor.refresh[stage ?? firstStage(flavor)];
  if (period !== 'never') inputs.set('refresh', formatPeriod(period, run.date));
  if (stage)
    for (const [name, value] of Object.entries(spec.labels))
      inputs.set(`label ${name}`, run.secrets.occurIn(value) ? hashContent(`${name}=${value}`) : value);
  const compression = describeCompression(run.compression);
  if (stage && compression) inputs.set('compression', compression);
  if (stage && run.provenance) inputs.set('provenance', run.provenance);
  addDockerfile(inputs, resolved);
  addArgs(inputs, resolved, run);
  const reads = await addFiles(inputs, resolved, run, contexts);
  return { inputs: Object.fromEntries(inputs), reads };
}

function addDockerfile(inputs: Map<string, string>, { job, dependencies, edits, ownLabels }: Resolved): void {
  const { name, directives, text } = job.recipe.dockerfile;
  for (const [stage, instructions] of dependencies.stages) {
    // Two stages may share a name.
    const key = `stage ${name} ${stageLabel(stage)}`;
    inputs.set(key, hashJson([inputs.get(key), instructions]));
  }
  const head = [
    stageLabel(job.target),
    directives.syntax,
    directives.escape,
    dependencies.globalArgs,
    dependencies.everything && text,
  ];
  inputs.set(`stage ${name} (head)`, hashJson(head));
  // These follow from the text, but staging may hold images of that same text which were built without them.
  const kept = {
    'inherited-args': edits.inheritedArgs,
    'own-labels': ownLabels.map((key) => key.slice(OCI_PREFIX.length)),
    'kept-stages': [...edits.aliases.keys()],
  };
  for (const [key, names] of Object.entries(kept)) if (names.length > 0) inputs.set(key, names.toSorted().join(' '));
}

function addArgs(inputs: Map<string, string>, resolved: Resolved, { context, secrets }: BuildContext): void {
  const { job, dependencies, spec } = resolved;
  const globals = new Set(dependencies.globalArgs.map(([name]) => name));
  const published = listPublishedOverrides(job, context);
  for (const [name, setting] of Object.entries(job.recipe.args)) {
    const isRead = dependencies.stageArgs.has(name) || globals.has(name) || IMPLICIT_ARG.test(name);
    if (!isRead && !published.includes(name)) continue;
    const value = spec.args[name] ?? '';
    // A variable that repeats its default must give the same fingerprint as one that is not set.
    const isFromEnvironment = readsEnvironment(setting, context.env) && value !== expandDefaults(setting);
    const mayBeSecret = isFromEnvironment || hideCredentials(value) !== value || secrets.occurIn(value);
    inputs.set(`arg ${name}`, mayBeSecret ? hashContent(`${name}=${value}`) : value);
  }
  const epoch = spec.args[EPOCH_ARG];
  if (epoch && !(EPOCH_ARG in job.recipe.args) && !(EPOCH_ARG in job.recipe.volatileArgs))
    inputs.set(`arg ${EPOCH_ARG}`, epoch);
  const { baseArg, namesOwnBase } = job.recipe;
  if (namesOwnBase) return;
  if (baseArg !== DEFAULT_BASE_ARG) inputs.set('baseArg', baseArg);
  if (dependencies.stageArgs.has(baseArg)) inputs.set(`arg ${baseArg}`, baseImageArg(resolved));
}

async function addFiles(
  inputs: Map<string, string>,
  { job, dependencies, others }: Resolved,
  run: BuildContext,
  contexts: Contexts,
): Promise<Record<string, string>> {
  const { flavor, recipe } = job;
  const { root, manifest } = run.project;
  const reads: Record<string, string> = {};
  for (const [name, patterns] of dependencies.paths) {
    const value =
      name === '' ? flavor.context : Object.hasOwn(flavor.contexts, name) ? flavor.contexts[name] : undefined;
    if (value === undefined || others.has(name)) continue;
    const folder = isFolderContext(value) ? projectPath(root, value) : undefined;
    inputs.set(name ? `context ${name}` : 'context', folder ? path.relative(root, folder) : hideCredentials(value));
    if (folder === undefined) continue;
    const found = await contexts.read(folder, patterns, name === '' ? job : undefined);
    for (const [file, summary] of found.files) inputs.set(`file ${file}${name && ` (context ${name})`}`, summary);
    Object.assign(reads, found.byPattern);

    const copier = recipe.dockerfile.name;
    if (found.includesState)
      run.warn(`a Dockerfile copies .imgbuild, which imgbuild leaves out of the build: add it to .dockerignore`);
    if (found.files.has(path.relative(root, manifest.file))) {
      const topic = `copies the whole source manifest, so every bump rebuilds it: read pins.json from the context "sources" instead`;
      run.warn(warningAbout(copier, topic, `${copier} ${topic}`));
    }
  }
  return reads;
}
