import type { DockerfileStage } from '../../config/dockerfile/dockerfile.js';
import { keywordAndRest, type Instruction } from '../../config/dockerfile/instructions.js';
import { expandWord } from '../../config/dockerfile/words.js';
import { applyAssignments, parseAssignments, type Scope, type StageVariables } from './scope.js';

/** Those of the keys that a chain of stages sets with LABEL. `triggers` are the ONBUILD lines of the image below it. */
export function findOwnLabels(
  keys: readonly string[],
  stages: readonly DockerfileStage[],
  triggers: readonly string[],
  scope: Scope,
): string[] {
  const listTriggers = ({ instructions }: DockerfileStage): string[] =>
    instructions.filter(({ keyword }) => keyword === 'ONBUILD').map(({ rest }) => rest);
  const instructions = stages.flatMap(({ from, instructions: own }, index): Instruction[] => {
    const below = stages[index - 1];
    return [...(below ? listTriggers(below) : triggers).map((text) => ({ ...from, ...keywordAndRest(text) })), ...own];
  });
  const variables: StageVariables = new Map();
  const found = new Set<string>();
  for (const instruction of instructions) {
    if (instruction.keyword === 'ARG' || instruction.keyword === 'ENV') applyAssignments(instruction, variables, scope);
    if (instruction.keyword !== 'LABEL') continue;
    for (const [written] of parseAssignments(instruction, scope.escape)) {
      const key = expandWord(written, (name) => variables.get(name) ?? undefined, scope.escape);
      // If a variable of the base image starts the key, its end is all that there is to go by.
      const ending = key === undefined ? /\.[a-z.]+(?=["']?$)/.exec(written)?.[0] : undefined;
      for (const each of keys) if (each === key || (ending && each.endsWith(ending))) found.add(each);
    }
  }
  return keys.filter((key) => found.has(key));
}
