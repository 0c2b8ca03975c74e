import type { Command } from 'commander';
import { ARCHITECTURES, toArch } from '../base/names/platform.js';
import { FLAVORS_OR_ALL } from './several.js';

/**
 * A list flag takes every word up to the next flag, and so would swallow the flavor in `--arch amd64 jax`.
 * This ends the list of architectures at the first word that is none, and leaves a command its one required name.
 */
export function withListsClosed(args: readonly string[], program: Command): string[] {
  // What follows "--" is another program's command line.
  const own = args.indexOf('--');
  if (own >= 0) return [...withListsClosed(args.slice(0, own), program), ...args.slice(own)];
  const words = [...args];
  for (let start = words.indexOf('--arch'); start >= 0; start = words.indexOf('--arch', start + 1)) {
    let end = start + 2;
    while (isArchList(words[end])) end++;
    if (isValue(words[start + 1])) words.splice(start, end - start, `--arch=${words.slice(start + 1, end).join(',')}`);
  }
  const place = words.findIndex((word, index) => isValue(word) && words[index - 1] !== '-C');
  const command = program.commands.find((candidate) => candidate.name() === words[place]);
  const lists = command?.options.filter(({ variadic }) => variadic).map(({ long }) => long) ?? [];
  const start = words.findLastIndex((word, index) => lists.includes(word) && isValue(words[index + 2]));
  if (start < 0 || !command || !needsName(command, words) || hasOperand(words.slice(place + 1), command)) return words;
  const length = [...words, '-'].slice(start + 1).findIndex((word) => !isValue(word));
  return words.toSpliced(start + length, 1).toSpliced(place + 1, 0, words[start + length] ?? '');
}

function needsName({ registeredArguments: [first] }: Command, words: readonly string[]): boolean {
  return first?.variadic && first.name() === FLAVORS_OR_ALL ? !words.includes('--all') : first?.required === true;
}

function hasOperand(words: readonly string[], { options }: Command): boolean {
  let open: 'one' | 'many' | undefined;
  for (const word of words) {
    const option = options.find(({ long, short }) => word === long || word === short);
    if (!isValue(word)) open = option?.variadic ? 'many' : option?.required || word === '-C' ? 'one' : undefined;
    else if (open === undefined) return true;
    else if (open === 'one') open = undefined;
  }
  return false;
}

function isValue(word: string | undefined): word is string {
  return word !== undefined && !word.startsWith('-');
}

function isArchList(word: string | undefined): boolean {
  const [architecture = '', variant] = (word ?? '').replace(/^linux\/|[\s,].*/gi, '').split('/');
  return architecture === 'native' || ARCHITECTURES.includes(toArch({ architecture, variant }));
}
