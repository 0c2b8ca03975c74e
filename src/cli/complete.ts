import { homedir } from 'node:os';
import path from 'node:path';
import type { Command, Option } from 'commander';
import { unique } from '../base/collections.js';
import { STAGES } from '../base/names/image.js';
import { ARCHITECTURES } from '../base/names/platform.js';
import type { Flavor } from '../config/project/project.js';

/** The names that commands give to an argument that takes flavors. */
const FLAVOR_ARGUMENTS = ['flavor', 'names', 'flavors', 'flavor-or-ref'];

/** How far a command line has come. */
interface Position {
  command: Command;
  readonly operands: string[];
  /** The flag that is waiting for a value. */
  option?: Option;
  /** A list flag that has a value and may take more. */
  list?: Option;
  cwd: string;
}

/** What the last word could become. It is empty when the cursor follows a space. */
export async function complete(program: Command, words: readonly string[]): Promise<string[]> {
  const before = words.slice(0, -1);
  if (before.includes('--')) return [];
  // bash gives "--arch=a" as three words, and zsh as one.
  const last = words.at(-1) ?? '';
  const typed = last === '=' ? '' : last;
  const [, flag, kept = '', start = ''] = /^(?:(--[\w-]+)=)?(.*,)?(.*)$/s.exec(typed) ?? [];
  const position = follow(program, [...before.filter((word) => word !== '='), ...(flag ? [flag] : [])]);
  const candidates = start.startsWith('-') ? listFlags(position.command) : await listValues(position);
  const prefix = (flag ? `${flag}=` : '') + kept;
  return unique(candidates.filter((each) => each.startsWith(start))).map((each) => prefix + each);
}

function follow(program: Command, words: readonly string[]): Position {
  const at: Position = { command: program, operands: [], cwd: '.' };
  for (const word of words) {
    const below = at.command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
    if (at.option) {
      if (at.option.short === '-C') at.cwd = word.replace(/^~(?=\/|$)/, homedir);
      [at.list, at.option] = [at.option.variadic ? at.option : undefined, undefined];
    } else if (word.startsWith('-')) {
      const options = [...at.command.options, ...program.options];
      [at.list, at.option] = [
        undefined,
        options.find(({ long, short, required }) => required && [long, short].includes(word)),
      ];
    } else if (below) at.command = below;
    else if (word !== 'help' && !isValueOf(at.list, word)) at.operands.push(word);
  }
  return at;
}

function isValueOf(list: Option | undefined, word: string): boolean {
  return list !== undefined && (list.long !== '--arch' || ARCHITECTURES.includes(word));
}

function listFlags(command: Command): string[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)].flatMap(
    ({ long, short }) => long ?? short ?? [],
  );
}

async function listValues({ command, operands, option, cwd }: Position): Promise<readonly string[]> {
  if (option?.long === '--arch') return ['native', ...ARCHITECTURES];
  if (option?.long === '--stage') return STAGES;
  if (option?.long === '--flavor') return nameFlavors(await readFlavors(cwd));
  if (option?.long === '--suite') {
    const flavors = await readFlavors(cwd);
    const named = flavors.filter(({ name, group }) => operands.includes(name) || operands.includes(group));
    return (named.length > 0 ? named : flavors).flatMap(({ tests }) => tests.map(({ name }) => name));
  }
  if (option) return option.argChoices ?? [];
  if (command.commands.length > 0) return command.commands.flatMap((each) => [each.name(), ...each.aliases()]);
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  if (!FLAVOR_ARGUMENTS.includes(argument?.name() ?? '')) return argument?.argChoices ?? [];
  const flavors = await readFlavors(cwd);
  // A file's name selects all of its variants, so it fits only where several flavors do.
  const groups = argument?.variadic ? flavors.map(({ group }) => group) : [];
  return [...groups, ...nameFlavors(flavors)].filter((name) => !operands.includes(name));
}

function nameFlavors(flavors: readonly Flavor[]): string[] {
  return flavors.map(({ name }) => name);
}

/** A Tab press is no time for an error, so a broken project has no flavors. */
async function readFlavors(cwd: string): Promise<Flavor[]> {
  try {
    const { findProjectFile } = await import('../config/project/find.js');
    const { loadProject } = await import('../config/project/load.js');
    const file = await findProjectFile(path.resolve(cwd));
    return file === undefined ? [] : [...(await loadProject(file, process.env)).flavors.values()];
  } catch {
    return [];
  }
}
