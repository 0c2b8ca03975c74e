import { unique } from '../../base/collections.js';
import type { Location } from '../../base/errors.js';
import type { YamlFile } from '../../base/files/yaml.js';
import type { Stage } from '../../base/names/image.js';
import { closestArch, type Arch } from '../../base/names/platform.js';
import { sameRepository, type Repository } from '../../base/names/reference.js';
import type { Once } from '../../base/once.js';
import type { Problems } from '../../base/problems.js';
import { suggest } from '../../base/suggest.js';
import type { Dockerfile } from '../dockerfile/dockerfile.js';
import { findSource, sourceKey, type Source, type SourceManifest } from '../sources/manifest.js';
import { sourceArgNames } from '../sources/pins.js';
import { parseReleaseRules, parseRules } from '../tags/rule.js';
import { parseTagFlavor } from '../tags/tag-flavor.js';
import type { Channel, FlavorChannel } from './channels.js';
import { checkValueNames } from './flavor-values.js';
import type { FlavorFile } from './flavor-files.js';
import type { ProjectKeys } from './project-file.js';
import type { Flavor, Recipe, Target } from './project.js';
import { projectPath, readRecipe, findStages } from './recipes.js';
import type { TargetKeys } from './shared-keys.js';
import { resolveSuite } from './suite.js';
import { defaultRepository, expandTargets, type RepositoryContext } from './targets.js';

const DEFAULT_ARCH = ['amd64', 'arm64'];
const DEFAULT_PRIORITY = 900;
const DEFAULT_RULES = parseRules(['{{flavor}}-{{date}}', '{{flavor}}', 'latest'].map((tag) => `type=raw,value=${tag}`));
const VERIFIED_RULES = parseRules(['type=raw,value={{flavor}}-latest-verified', 'type=raw,value=latest-verified']);
const RELEASE_RULES = parseReleaseRules(['{{flavor}}-{{release}}']);

/** What a flavor inherits from its project. */
export interface ProjectDefaults extends RepositoryContext {
  readonly root: string;
  readonly keys: ProjectKeys;
  readonly locate: YamlFile['locate'];
  readonly staging: Repository;
  readonly channels: ReadonlyMap<string, Channel>;
  /** Undefined when it has mistakes of its own. */
  readonly manifest?: SourceManifest;
  readonly dockerfiles: Once<Dockerfile | undefined>;
  readonly problems: Problems;
}

/** Fills in the defaults and checks the flavor against its parent and the disk. Mistakes go to `family.problems`. */
export async function resolveFlavor(
  file: FlavorFile,
  earlier: ReadonlyMap<string, Flavor>,
  defaults: ProjectDefaults,
): Promise<Flavor> {
  const { name, group, matrix, keys, contexts, locate } = file;
  const parent = earlier.get(keys.parent ?? '');
  const { root, env, problems } = defaults;
  const arch = keys.arch ?? parent?.arch ?? defaults.keys.arch ?? DEFAULT_ARCH;
  const recipes = new Map<Arch, Recipe>();
  for (const each of arch) {
    if (parent && !closestArch(each, parent.arch)) {
      const hint = `Add the architecture to ${parent.name}, or remove it here.`;
      problems.add({ message: `the parent ${parent.name} is not built for ${each}`, hint, location: locate('arch') });
    }
    const recipe = await problems.settle(readRecipe(file, each, root, defaults.dockerfiles));
    if (recipe) recipes.set(each, recipe);
  }
  checkSlowStages(file, [...recipes.values()], defaults);
  const untested = keys.untested ?? [];
  const suites = Object.entries(keys.tests ?? {}).flatMap(
    ([suite, suiteKeys]) =>
      problems.attempt(() => resolveSuite(suite, suiteKeys, { env, arch, untested, locate })) ?? [],
  );
  const [own, shared] = [keys.tags, defaults.keys.tags];
  const flavor: Flavor = {
    name,
    group,
    matrix,
    definedIn: unique([
      ...file.definedIn,
      ...(parent && Object.keys(parent.matrix).length > 0 ? parent.definedIn : []),
    ]),
    locate,
    parent,
    arch,
    recipes,
    tests: suites.filter(({ isEnabled }) => isEnabled),
    declaredTests: suites,
    untested,
    image: keys.image === undefined ? undefined : { text: keys.image, location: locate('image') },
    stages: problems.attempt(() => findStages(file, [...recipes.values()])) ?? [],
    priority: keys.priority ?? DEFAULT_PRIORITY,
    context: projectPath(root, keys.context ?? 'dockerfiles'),
    sources: findSources(file, defaults),
    refresh: { mealkit: keys.refresh?.mealkit ?? 'never', final: keys.refresh?.final ?? 'never' },
    contexts: contexts.plain,
    parentContexts: contexts.parent,
    siblings: findSiblings(file, arch, earlier, defaults),
    secrets: keys.secrets ?? {},
    harmless: keys.harmless ?? [],
    ssh: keys.ssh ?? [],
    labels: keys.labels ?? {},
    annotations: keys.annotations ?? {},
    facts: { ...parent?.facts, ...keys.facts },
    ownFacts: Object.keys(keys.facts ?? {}),
    artifacts: keys.artifacts ?? {},
    timeout: keys.timeout,
    slowUnderEmulation: keys.slowUnderEmulation ?? false,
    runner: keys.runner,
    experimental: keys.experimental ?? false,
    targets: { mealkit: stageTargets(file, 'mealkit', defaults), final: stageTargets(file, 'final', defaults) },
    channels: resolveChannels(name, defaults),
    tags: {
      final: own?.final ?? shared?.final ?? DEFAULT_RULES,
      mealkit: own?.mealkit ?? shared?.mealkit ?? own?.final ?? shared?.final ?? DEFAULT_RULES,
      verified: own?.verified ?? shared?.verified ?? VERIFIED_RULES,
      release: own?.release ?? shared?.release ?? RELEASE_RULES,
      tagFlavor: own?.tagFlavor ?? shared?.tagFlavor ?? parseTagFlavor([]),
    },
  };
  if (recipes.size > 0) {
    const locateRules = (key: Stage | 'verified' | 'release'): Location =>
      own?.[key] ? locate('tags', key) : defaults.locate(['tags', key]);
    checkValueNames(flavor, locateRules, (channel) => defaults.locate(['channels', channel, 'tags']), problems);
  }
  return flavor;
}

function findSiblings(
  { contexts, locate }: FlavorFile,
  archs: readonly Arch[],
  earlier: ReadonlyMap<string, Flavor>,
  { problems }: ProjectDefaults,
): Record<string, Flavor> {
  const siblings = Object.entries(contexts.siblings).flatMap(([context, name]) => {
    const sibling = earlier.get(name);
    if (!sibling) return [];
    const missing = archs.filter((arch) => !closestArch(arch, sibling.arch));
    if (missing.length > 0) {
      problems.add({
        message: `the flavor ${name} is not built for ${missing.join(', ')}`,
        hint: `Add the architecture to ${sibling.group}, or remove it from this flavor's "arch".`,
        location: locate('contexts', context),
      });
    }
    return [[context, sibling] as const];
  });
  return Object.fromEntries(siblings);
}

function findSources({ keys, locate }: FlavorFile, { manifest, problems }: ProjectDefaults): Source[] {
  if (!manifest) return [];
  const found = (keys.sources ?? []).map((name, index) =>
    problems.attempt(() => findSource(manifest, name), locate('sources', index)),
  );
  const sources = [...new Set(found)].filter((source) => source !== undefined);
  for (const source of sources) {
    const twin = sources.find(({ as }) => sourceKey(as) === sourceKey(source.as));
    if (twin === source) continue;
    const message = `the sources ${twin?.name ?? ''} and ${source.name} would both have the name "${source.as}" in the Dockerfile`;
    problems.add({ message, hint: 'List only one of them.', location: locate('sources') });
  }
  const reserved = sources.flatMap((source) => {
    const { urlRef, release } = sourceArgNames(source);
    return source.release ? [urlRef, release] : [urlRef];
  });
  for (const kind of ['args', 'volatileArgs'] as const) {
    for (const arg of reserved) {
      if (!Object.hasOwn(keys[kind] ?? {}, arg)) continue;
      const hint = 'Change the pin in the source manifest.';
      problems.add({ message: `imgbuild sets ${arg} itself`, hint, location: locate(kind, arg) });
    }
  }
  return sources;
}

function checkSlowStages(
  { keys, locate }: FlavorFile,
  recipes: readonly Recipe[],
  { problems }: ProjectDefaults,
): void {
  if (typeof keys.slowUnderEmulation !== 'object' || recipes.length === 0) return;
  const known = recipes.flatMap(({ dockerfile }) => dockerfile.stages.flatMap(({ name }) => name ?? []));
  for (const [index, stage] of keys.slowUnderEmulation.stages.entries()) {
    if (known.includes(stage.toLowerCase())) continue;
    const location = locate('slowUnderEmulation', 'stages', index);
    problems.add({ message: `its Dockerfile has no stage "${stage}"`, hint: suggest(stage, known), location });
  }
}

function stageTargets({ name, keys, locate }: FlavorFile, stage: Stage, defaults: ProjectDefaults): Target[] {
  const own = keys.repositories?.[stage];
  const at = (index: number): Location =>
    own ? locate('repositories', stage, index) : defaults.locate(['repositories', stage, index]);
  const targets = resolveTargets(own ?? defaults.keys.repositories?.[stage] ?? [], at, name, stage, defaults);
  if (targets.length > 0) return targets;
  return [{ repository: defaultRepository(stage, defaults), attestations: true, mediaTypes: 'keep' }];
}

function resolveChannels(flavor: string, defaults: ProjectDefaults): Map<string, FlavorChannel> {
  const resolve = (channel: Channel): FlavorChannel => {
    const entries = defaults.keys.channels?.[channel.name]?.repositories;
    if (!entries) return { ...channel, targets: [] };
    const at = (index: number): Location => defaults.locate(['channels', channel.name, 'repositories', index]);
    const targets = resolveTargets(entries, at, flavor, `${channel.name} channel's`, defaults);
    // As with the other repositories, names that expand to nothing leave the on-disk store.
    const repository = defaultRepository(`channel-${channel.name}`, defaults);
    return {
      ...channel,
      targets: targets.length > 0 ? targets : [{ repository, attestations: true, mediaTypes: 'keep' }],
    };
  };
  return new Map([...defaults.channels].map(([name, channel]) => [name, resolve(channel)]));
}

function resolveTargets(
  entries: readonly TargetKeys[],
  at: (index: number) => Location,
  flavor: string,
  noun: string,
  defaults: ProjectDefaults,
): Target[] {
  const targets = defaults.problems.attempt(() => expandTargets(entries, at, defaults, flavor)) ?? [];
  if (targets.some(({ repository }) => sameRepository(repository, defaults.staging))) {
    const hint = 'Use a separate repository for staging, because imgbuild writes its own working tags there.';
    defaults.problems.add({ message: `the ${noun} repository is also the staging repository`, hint, location: at(0) });
  }
  return targets;
}
