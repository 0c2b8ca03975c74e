import type { Arch } from '../../base/names/platform.js';
import type { Dockerfile } from '../../config/dockerfile/dockerfile.js';
import { escapeCharacter, type Instruction } from '../../config/dockerfile/instructions.js';
import { atLine, expandWord, namesIn, splitWords, type Lookup } from '../../config/dockerfile/words.js';

/** Undefined for a value that cannot be known, null for an ARG without one. */
export type StageVariables = Map<string, string | null | undefined>;
export type BuildArgs = Readonly<Record<string, string>>;

const BUILDER_ARGS = ['BUILDPLATFORM', 'BUILDOS', 'BUILDOSVERSION', 'BUILDARCH', 'BUILDVARIANT', 'TARGETSTAGE'];

/** What decides the values of a stage's args, besides its own lines. */
export interface Scope {
  readonly args: BuildArgs;
  readonly globals: GlobalScope;
  readonly escape: string;
}

/** The `name=value` pairs of an ARG, ENV or LABEL line, unexpanded. */
export function parseAssignments({ keyword, rest }: Instruction, escape: string): [name: string, value?: string][] {
  const [, legacyName, legacyValue] = /^([^\s=]+)\s+(.*)$/s.exec(rest) ?? [];
  if (keyword !== 'ARG' && legacyName !== undefined) return [[legacyName, legacyValue]];
  return splitWords(rest, escape).map((word) => {
    const [, name = word, value] = /^([^=]*)=(.*)$/s.exec(word) ?? [];
    return [name, value];
  });
}

/** The args before the first FROM. */
export class GlobalScope {
  readonly #values: StageVariables;
  readonly #defaults = new Map<string, string[]>();

  constructor(dockerfile: Dockerfile, args: BuildArgs, arch: Arch) {
    const [architecture, variant = ''] = arch.split('/');
    const target = {
      TARGETPLATFORM: `linux/${arch}`,
      TARGETOS: 'linux',
      TARGETARCH: architecture,
      TARGETVARIANT: variant,
    };
    this.#values = new Map([...BUILDER_ARGS.map((name) => [name, undefined] as const), ...Object.entries(target)]);
    for (const name of this.#values.keys()) if (Object.hasOwn(args, name)) this.#values.set(name, args[name]);
    const escape = escapeCharacter(dockerfile);
    const declared = dockerfile.preamble.flatMap((line) =>
      parseAssignments(line, escape).map((pair) => [line, ...pair] as const),
    );
    for (const [line, name, fallback] of declared) {
      if (Object.hasOwn(args, name)) this.#values.set(name, args[name]);
      else if (fallback !== undefined)
        this.#values.set(
          name,
          atLine(dockerfile, line, () => expandWord(fallback, this.lookup, escape)),
        );
      // Builders differ on whether declaring it again clears it.
      else if (this.#values.has(name) && this.#defaults.has(name)) this.#values.set(name, undefined);
      const isUsed = fallback !== undefined && !Object.hasOwn(args, name);
      this.#defaults.set(name, [...(this.#defaults.get(name) ?? []), isUsed ? fallback : '']);
    }
  }

  readonly lookup: Lookup = (name) => (this.#values.has(name) ? this.#values.get(name) : null);

  /** The declarations that give these names their values, in order, with those that their defaults draw on. */
  listDeclarations(names: Iterable<string>): [name: string, defaults: string[]][] {
    const wanted = new Set(names);
    for (const name of wanted) for (const other of this.#defaults.get(name)?.flatMap(namesIn) ?? []) wanted.add(other);
    return [...this.#defaults].filter(([name]) => wanted.has(name));
  }
}

/** Follows one ARG or ENV line. A name that is absent afterwards may still come from the base image. */
export function applyAssignments(
  instruction: Instruction,
  variables: StageVariables,
  { args, globals, escape }: Scope,
): void {
  const before = new Map(variables);
  for (const [name, written] of parseAssignments(instruction, escape)) {
    const expanded = (): string | undefined =>
      expandWord(written ?? '', (other) => before.get(other) ?? undefined, escape);
    if (/[$"']/.test(name)) {
      // Any variable may have been set.
      for (const known of variables.keys()) variables.set(known, undefined);
    } else if (instruction.keyword === 'ENV') {
      variables.set(name, expanded());
    } else {
      const value = Object.hasOwn(args, name) ? args[name] : written === undefined ? globals.lookup(name) : expanded();
      // Builders differ on whether an ARG replaces a value that is already there.
      if (value !== null) variables.set(name, variables.has(name) && variables.get(name) !== value ? undefined : value);
      // They also differ on whether the rest of the line sees it.
      before.set(name, undefined);
    }
  }
}

/** The name of every arg that the Dockerfile declares, in any stage. */
export function listDeclaredArgs(dockerfile: Dockerfile): string[] {
  return [...dockerfile.preamble, ...dockerfile.stages.flatMap(({ instructions }) => instructions)]
    .filter(({ keyword }) => keyword === 'ARG')
    .flatMap((line) => parseAssignments(line, escapeCharacter(dockerfile)).map(([name]) => name));
}
