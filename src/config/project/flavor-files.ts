import path from 'node:path';
import { mapValues } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';
import { listFolder } from '../../base/files/read.js';
import { readYaml, type YamlFile } from '../../base/files/yaml.js';
import { Problems } from '../../base/problems.js';
import { ContextReader, type NamedContexts } from './contexts.js';
import {
  applyDefaults,
  listDropped,
  listReplacedArgs,
  omitKeys,
  readDefaults,
  refuseUnknownDrops,
} from './defaults.js';
import type { FlavorKeys } from './flavor-file.js';
import { orderFlavors } from './flavor-order.js';
import { flatten } from './matrix.js';
import type { Flavor } from './project.js';
import { expand } from './variables.js';
import type { Variant } from './variant-group.js';
import { mayNameVariant, VariantNames } from './variant-names.js';
import type { VariantProblems } from './variant-problems.js';
import { isFlavorName, MAX_FLAVORS, NAME_RULE, type FileOutline } from './variants.js';
import { readWrittenKeys, type WrittenKeys } from './written-keys.js';

const MAX_EXPANDED_MB = 50;

/** One flavor's keys, with its variant's values filled in and the project's defaults applied. */
export interface FlavorFile extends Pick<Flavor, 'name' | 'group' | 'matrix' | 'definedIn' | 'locate'> {
  /** `parent` is the name of one flavor. */
  readonly keys: FlavorKeys;
  readonly contexts: NamedContexts;
}

export interface FlavorFolder {
  readonly root: string;
  readonly env: Environment;
  readonly problems: Problems;
  readonly variantProblems: VariantProblems;
}

/** The files in flavors/, by name. One that has mistakes is undefined. */
export async function readFlavorFiles(root: string, problems: Problems): Promise<Map<string, WrittenKeys | undefined>> {
  const entries = (await listFolder(path.join(root, 'flavors'))).filter((entry) => /^[^.].*\.ya?ml$/i.test(entry));
  if (entries.length > MAX_FLAVORS) {
    throw usageError('too-many-flavors', `flavors/ holds ${entries.length} files, and the limit is ${MAX_FLAVORS}`);
  }
  const files = new Map<string, WrittenKeys | undefined>();
  for (const entry of entries) {
    const name = entry.replace(/\.ya?ml$/i, '').toLowerCase();
    const location = { file: `flavors/${entry}` };
    if (!isFlavorName(name)) {
      problems.add({
        message: `"${name}" cannot be a flavor's name`,
        hint: `Name the file with ${NAME_RULE}.`,
        location,
      });
    } else if (files.has(name)) {
      problems.add({ message: `another file also defines the flavor ${name}`, hint: 'Remove one.', location });
    } else {
      files.set(name, await problems.settle(readFlavorFile(root, location.file)));
    }
  }
  return files;
}

async function readFlavorFile(root: string, file: string): Promise<WrittenKeys> {
  const yaml = await readYaml(path.join(root, file), file);
  if (!yaml) throw usageError('invalid-file', 'is a link to a file that does not exist', { location: { file } });
  return readWrittenKeys(yaml);
}

/** Reports what is wrong with names and parents, when the project file and so its defaults cannot be read. */
export function checkParents(
  files: ReadonlyMap<string, WrittenKeys | undefined>,
  env: Environment,
  problems: Problems,
): void {
  const outlines = [...files].map(
    ([group, file]) => [group, file && { group, keys: file.outline, locate: file.locate }] as const,
  );
  new VariantNames(new Map(outlines), env, problems);
}

/** The variants that are sound, and need only sound ones. Each comes after those that it needs. */
export async function expandFlavorFiles(
  files: ReadonlyMap<string, WrittenKeys | undefined>,
  written: Pick<YamlFile, 'value' | 'locate'>,
  { root, env, problems, variantProblems }: FlavorFolder,
): Promise<FlavorFile[]> {
  const defaults = problems.attempt(() => readDefaults(written.value, written.locate));
  if (!defaults) return [];
  const outlines = new Map<string, FileOutline | undefined>();
  const defaultParent = findDefaultParentFile(files, defaults, env);
  for (const [group, file] of files) {
    if (file) problems.attempt(() => refuseUnknownDrops(file, written.value));
    outlines.set(group, file && outlineFile(group, file, defaults, defaultParent));
  }
  const names = new VariantNames(outlines, env, problems);
  const contexts = new ContextReader(root, names);
  const flavors = new Map<string, FlavorFile>();
  let length = 0;
  for (const [group, file] of files) {
    if (!file) continue;
    const variants = names.get(group)?.variants ?? [];
    length += variants.length * (file.templatedLength + defaults.templatedLength);
    if (length > MAX_EXPANDED_MB * 1e6) {
      const message = `the variants' keys add up to more than the limit of ${MAX_EXPANDED_MB} MB`;
      throw usageError('too-many-flavors', message, { hint: 'Use fewer variants.', location: file.locate('matrix') });
    }
    for (const variant of variants) {
      const own = variantProblems.about(variant);
      const flavor = own.attempt(() => readVariant(variant, file, defaults));
      if (flavor) flavors.set(variant.name, { ...flavor, contexts: await contexts.read(variant, flavor, own) });
    }
  }
  return orderFlavors(flavors, (file, problem) => variantProblems.about(file).add(problem));
}

/** The default parent may be one variant of a file. Its mistakes are reported for the flavors that take it. */
function findDefaultParentFile(
  files: ReadonlyMap<string, WrittenKeys | undefined>,
  { outline, locate }: WrittenKeys,
  env: Environment,
): string | undefined {
  const { parent: text } = outline;
  const name =
    text &&
    new Problems().attempt(() =>
      expand({ text, location: locate('parent') }, env)
        .trim()
        .toLowerCase(),
    );
  if (!name || files.has(name)) return name;
  const owners = [...files].filter(([group, file]) => mayNameVariant(name, group, file?.outline.name));
  return owners.map(([group]) => group).sort((left, right) => right.length - left.length)[0];
}

function outlineFile(
  group: string,
  { outline, locate }: WrittenKeys,
  defaults: WrittenKeys,
  defaultParent: string | undefined,
): FileOutline {
  const { without = [] } = outline;
  const own = { keys: outline, locate };
  const shared = { keys: defaults.outline, locate: defaults.locate };
  const needsNoParent = outline.image !== undefined || defaultParent === group;
  const dropped = needsNoParent ? [...without, 'parent'] : without;
  const isRoot = applyDefaults(own, shared, dropped).keys.parent === undefined;
  return { group, ...applyDefaults(own, shared, listDropped(dropped, isRoot)) };
}

function readVariant(variant: Variant, file: WrittenKeys, defaults: WrittenKeys): Omit<FlavorFile, 'contexts'> {
  const { name, group, values, parent } = variant;
  const own = { keys: file.read(values), locate: file.locate };
  if (parent !== undefined && own.keys.image !== undefined) {
    throw usageError('invalid-file', `${group} has both parent and image`, {
      hint: 'Give only one: "image: <base image>" for a root flavor, or "parent: <flavor>" for any other.',
      location: file.locate('image'),
    });
  }
  const dropped = [...listDropped(file.outline.without ?? [], parent === undefined), ...listReplacedArgs(own.keys)];
  const shared = defaults.read(values, (written) => omitKeys(written, dropped));
  const { keys, locate } = applyDefaults(own, { keys: shared, locate: defaults.locate }, dropped);
  const takesDefaults = Object.keys(omitKeys(shared, dropped)).length > 0;
  const definedIn = [file, ...(takesDefaults ? [defaults] : [])].map((each) => each.locate().file);
  return {
    name,
    group,
    definedIn,
    matrix: flatten(values),
    keys: { ...keys, ...namePaths(keys, name), parent },
    locate,
  };
}

/** With `{{flavor}}`, one default can give each flavor its own folder. */
function namePaths({ context, dockerfile }: FlavorKeys, name: string): Pick<FlavorKeys, 'context' | 'dockerfile'> {
  const fill = (text: string): string => text.replace(/\{\{\s*flavor\s*\}\}/g, name);
  return {
    context: context && fill(context),
    dockerfile: typeof dockerfile === 'object' ? mapValues(dockerfile, fill) : dockerfile && fill(dockerfile),
  };
}
