import path from 'node:path';
import type { Host } from '../../adapters/registries.js';
import { mapValues } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { readAs } from '../../base/files/schema.js';
import { readYaml, type YamlFile } from '../../base/files/yaml.js';
import type { Repository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { Problems } from '../../base/problems.js';
import { readSourceManifest } from '../sources/manifest.js';
import { checkChannelTags } from './channel-tags.js';
import { listChannelTargets, readChannels } from './channels.js';
import { checkParents, expandFlavorFiles, readFlavorFiles } from './flavor-files.js';
import { checkVariantFields } from './flavor-values.js';
import { resolveFlavor, type ProjectDefaults } from './flavor.js';
import { projectSchema, type ProjectKeys } from './project-file.js';
import type { Flavor, Project } from './project.js';
import { projectPath } from './recipes.js';
import { resolveSign } from './sign-keys.js';
import { checkMockNames, defaultRepository, expandRepository, type RepositoryContext } from './targets.js';
import type { Setting } from './variables.js';
import { VariantProblems } from './variant-problems.js';

interface ProjectFile {
  readonly root: string;
  readonly keys: ProjectKeys;
  readonly locate: YamlFile['locate'];
}

export async function readProjectFile(file: string): Promise<ProjectFile> {
  const yaml = await readYaml(file, path.basename(file));
  if (!yaml) throw usageError('no-project', `${file} does not exist`);
  return { root: path.dirname(file), keys: readAs(projectSchema, yaml), locate: yaml.locate };
}

/** What a command takes from the project's file even if it needs no flavors. */
export type AccessSettings = Pick<Project, 'hosts' | 'mockPattern' | 'sign' | 'sbom'>;

export async function readAccessSettings(file: string): Promise<AccessSettings> {
  return resolveAccessSettings(await readProjectFile(file));
}

function resolveAccessSettings(file: ProjectFile): AccessSettings {
  const { root, keys, locate } = file;
  const sign = resolveSign(keys.sign, root, locate);
  return { hosts: resolveHosts(file), mockPattern: keys.repositories?.mock, sign, sbom: keys.sbom };
}

function resolveHosts({ root, keys }: ProjectFile): Record<string, Host> {
  return mapValues(keys.hosts ?? {}, (host) => ({ ...host, caFile: host.caFile && projectPath(root, host.caFile) }));
}

export function resolveStaging({ keys, locate }: ProjectFile, context: RepositoryContext): Repository {
  const setting = { text: keys.repositories?.staging ?? '', location: locate(['repositories', 'staging']) };
  return expandRepository(setting, context) ?? defaultRepository('staging', context);
}

/** Reads and checks every file of the project, and reports all mistakes at once. */
export async function loadProject(file: string, env: Environment, home = path.dirname(file)): Promise<Project> {
  const root = path.dirname(file);
  const problems = new Problems();
  const projectFile = await problems.settle(readProjectFile(file));
  const flavorFiles = await readFlavorFiles(root, problems);
  if (!projectFile) {
    checkParents(flavorFiles, env, problems);
    problems.throwIfAny();
  }
  const { keys, locate } = projectFile ?? (await readProjectFile(file));
  const setting = (text: string, ...steps: string[]): Setting => ({ text, location: locate(steps) });

  const manifestFile = projectPath(root, keys.manifest ?? 'manifest.yaml');
  const manifest = await problems.settle(readSourceManifest(manifestFile, path.relative(root, manifestFile)));
  if (manifest && !manifest.yaml && keys.manifest !== undefined) {
    const message = `the manifest ${keys.manifest} does not exist`;
    problems.add({ message, hint: 'Create it, or remove the key.', location: locate(['manifest']) });
  }
  const staging =
    problems.attempt(() => resolveStaging({ root, keys, locate }, { env, home })) ??
    defaultRepository('staging', { env, home });

  const channels = readChannels(keys, locate, problems);
  const family: ProjectDefaults = {
    channels,
    root,
    home,
    env,
    keys,
    locate,
    staging,
    manifest,
    problems,
    dockerfiles: new Once(),
  };
  const flavors = new Map<string, Flavor>();
  const variantProblems = new VariantProblems();
  const defaults = { value: keys.defaults, locate };
  for (const each of await expandFlavorFiles(flavorFiles, defaults, { root, env, problems, variantProblems })) {
    flavors.set(each.name, await resolveFlavor(each, flavors, { ...family, problems: variantProblems.about(each) }));
  }
  variantProblems.reportTo(problems);
  checkVariantFields([...flavors.values()], problems);
  checkChannelTags([...flavors.values()], locate, problems);
  const mockPattern = keys.repositories?.mock;
  const targets = [...flavors.values()].flatMap((flavor) => [
    ...Object.values(flavor.targets).flat(),
    ...listChannelTargets(flavor),
  ]);
  const repositories = [staging, ...targets.map(({ repository }) => repository)];
  if (mockPattern) problems.attempt(() => checkMockNames(repositories, setting(mockPattern, 'repositories', 'mock')));
  problems.throwIfAny();

  const { builders = {}, ...build } = keys.build ?? {};
  return {
    root,
    home,
    staging,
    flavors,
    manifest: manifest ?? { file: manifestFile, sources: new Map() },
    timezone: keys.timezone ?? 'UTC',
    promote: { afterParent: keys.promote?.afterParent ?? false },
    channels,
    retention: keys.retention ?? {},
    secretEnv: keys.secretEnv ?? [],
    ci: keys.ci ?? {},
    ...resolveAccessSettings({ root, keys, locate }),
    build: {
      // A key with nothing after it is undefined.
      ...mapValues<string | undefined, Setting | undefined>(build, (text, key) =>
        text === undefined ? undefined : setting(text, 'build', key),
      ),
      builders: mapValues(builders, (builder, arch) => setting(builder, 'build', 'builders', arch)),
    },
  };
}
