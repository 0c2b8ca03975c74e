import type { DockerfileStage } from '../../config/dockerfile/dockerfile.js';
import type { Instruction } from '../../config/dockerfile/instructions.js';
import { namesIn } from '../../config/dockerfile/words.js';
import type { Dependencies } from './dependencies.js';
import { parseAssignments, type Scope } from './scope.js';

/** BuildKit expands no variable in these while it builds. */
const NOT_EXPANDED = ['CMD', 'ENTRYPOINT', 'HEALTHCHECK', 'MAINTAINER', 'ONBUILD', 'SHELL'];

/**
 * A stage passes its args on to the stages that are built on it, but an image does not. Gives the args of the mealkit
 * that the needed stages can see, and that they would lose by starting from the mealkit's image.
 */
export function findInheritedArgs(dependencies: Dependencies, mealkit: DockerfileStage): string[] {
  const { scope, everything } = dependencies;
  const held = new Set<string>();
  for (const instruction of dependencies.findChain(mealkit).stages.flatMap(({ instructions }) => instructions)) {
    for (const name of listNamesSet(instruction, scope)) {
      // The image keeps the value of an ENV.
      if (instruction.keyword === 'ARG') held.add(name);
      else held.delete(name);
    }
  }
  if (everything) return [...held];
  const seen = new Set<string>();
  for (const above of listStagesAbove(dependencies, mealkit)) {
    const visible = new Set(held);
    for (const instruction of above.flatMap(({ instructions }) => instructions)) {
      const { keyword, rest, heredocs } = instruction;
      const named = NOT_EXPANDED.includes(keyword) ? [] : namesIn([rest, ...heredocs].join('\n'));
      // A command has every arg in its environment.
      for (const name of keyword === 'RUN' ? visible : named) if (visible.has(name)) seen.add(name);
      for (const name of listNamesSet(instruction, scope)) visible.delete(name);
    }
  }
  return [...seen];
}

/** For each needed stage that is built on the mealkit: the stages from just above the mealkit up to it. */
export function listStagesAbove({ stages, findChain }: Dependencies, mealkit: DockerfileStage): DockerfileStage[][] {
  return [...stages.keys()].flatMap((stage) => {
    const chain = findChain(stage).stages;
    return chain.includes(mealkit) ? [chain.slice(chain.indexOf(mealkit) + 1)] : [];
  });
}

/** The ARG lines of the stages, and the ENV lines that decide what those args are in the end, in their order. */
export function listArgInstructions(stages: readonly DockerfileStage[], { escape }: Scope): Instruction[] {
  const all = stages.flatMap(({ instructions }) => instructions).filter(({ keyword }) => /^(ARG|ENV)$/.test(keyword));
  const listNames = (instruction: Instruction): string[] => parseAssignments(instruction, escape).map(([name]) => name);
  const kept = new Set(all.filter(({ keyword }) => keyword === 'ARG'));
  const names = new Set<string>();
  // A set's loop also visits what is added during it.
  for (const instruction of kept) {
    for (const name of [...listNames(instruction), ...namesIn(instruction.rest)]) {
      if (names.has(name)) continue;
      names.add(name);
      for (const other of all) if (other.keyword === 'ENV' && listNames(other).includes(name)) kept.add(other);
    }
  }
  return all.filter((instruction) => kept.has(instruction));
}

/** An ARG with no default sets nothing, unless a build arg or a global arg gives it a value. */
export function listNamesSet(instruction: Instruction, { args, globals, escape }: Scope): string[] {
  if (instruction.keyword !== 'ARG' && instruction.keyword !== 'ENV') return [];
  return parseAssignments(instruction, escape)
    .filter(([name, value]) => value !== undefined || Object.hasOwn(args, name) || globals.lookup(name) !== null)
    .map(([name]) => name);
}
