import path from 'node:path';
import { usageError } from '../../base/errors.js';
import { listFolder } from '../../base/files/read.js';
import { readAs } from '../../base/files/schema.js';
import { readYaml } from '../../base/files/yaml.js';
import type { Problems } from '../../base/problems.js';
import { suggest } from '../../base/suggest.js';
import { flavorSchema, type FlavorKeys } from './flavor-file.js';
import type { Flavor } from './project.js';

const MAX_FLAVORS = 5000;
// A name must fit into a repository's path, and into a tag beside a fingerprint.
const NAME = /^(?=.{1,48}$)[a-z0-9]+(?:[._-][a-z0-9]+)*$/;

export interface FlavorFile {
  readonly name: string;
  readonly keys: FlavorKeys;
  readonly locate: Flavor['locate'];
}

/** The flavors whose files and ancestors' files are sound, parents first. */
export async function readFlavorFiles(root: string, problems: Problems): Promise<FlavorFile[]> {
  const entries = (await listFolder(path.join(root, 'flavors'))).filter((entry) => /^[^.].*\.ya?ml$/i.test(entry));
  if (entries.length > MAX_FLAVORS) {
    throw usageError('too-many-flavors', `flavors/ holds ${entries.length} files, and the limit is ${MAX_FLAVORS}`);
  }
  const files = new Map<string, FlavorFile | undefined>();
  for (const entry of entries) {
    const name = entry.replace(/\.ya?ml$/i, '').toLowerCase();
    const location = { file: `flavors/${entry}` };
    if (!NAME.test(name)) {
      const hint = 'Name the file with at most 48 letters and digits, joined by ".", "_" or "-".';
      problems.add({ message: `"${name}" cannot be a flavor's name`, hint, location });
    } else if (files.has(name)) {
      problems.add({ message: `another file also defines the flavor ${name}`, hint: 'Remove one.', location });
    } else {
      files.set(name, await problems.settle(readFlavorFile(root, location.file, name)));
    }
  }
  return parentsFirst(files, problems);
}

async function readFlavorFile(root: string, file: string, name: string): Promise<FlavorFile> {
  const yaml = await readYaml(path.join(root, file), file);
  if (!yaml) throw usageError('invalid-file', 'is a link to a file that does not exist', { location: { file } });
  const keys = readAs(flavorSchema, yaml);
  if ((keys.parent === undefined) === (keys.image === undefined)) {
    throw usageError('invalid-file', `${name} has ${keys.parent ? 'both parent and' : 'neither parent nor'} image`, {
      hint: 'Give exactly one: "image: <base image>" for a root flavor, or "parent: <flavor>" for any other.',
      location: yaml.locate(['image']),
    });
  }
  return { name, keys: { ...keys, parent: keys.parent?.toLowerCase() }, locate: (...steps) => yaml.locate(steps) };
}

function parentsFirst(files: ReadonlyMap<string, FlavorFile | undefined>, problems: Problems): FlavorFile[] {
  const ordered = new Map<string, FlavorFile>();
  const seen = new Set<FlavorFile>();
  for (const start of files.values()) {
    const chain: FlavorFile[] = [];
    let file = start;
    for (; file && !seen.has(file); file = files.get(file.keys.parent ?? '')) {
      seen.add(file);
      chain.push(file);
      const { parent } = file.keys;
      if (parent === undefined || files.has(parent)) continue;
      const others = [...files.keys()].filter((name) => name !== chain.at(-1)?.name);
      problems.add({
        message: `unknown flavor "${parent}"`,
        hint: suggest(parent, others),
        location: file.locate('parent'),
      });
    }
    if (file && chain.includes(file)) {
      const cycle = [...chain.slice(chain.indexOf(file)), file].map(({ name }) => name).join(' → ');
      const hint = 'Give one of them an image instead of a parent.';
      problems.add({ message: `the parents form a cycle: ${cycle}`, hint, location: file.locate('parent') });
    }
    for (const link of chain.reverse()) {
      if (link.keys.parent === undefined || ordered.has(link.keys.parent)) ordered.set(link.name, link);
    }
  }
  return [...ordered.values()];
}
