import type { Dockerfile, DockerfileStage } from '../../config/dockerfile/dockerfile.js';
import { atLine, expandWord } from '../../config/dockerfile/words.js';
import type { Scope } from './scope.js';

/** A stage, and the stages that its FROM lines lead down to. */
export interface StageChain {
  /** The lowest one first. Empty if a named context replaces the stage itself. */
  readonly stages: readonly DockerfileStage[];
  /** What the lowest one starts from: a named context, an image or `scratch`. Undefined if that cannot be worked out. */
  readonly base?: string;
}

/** What a stage's FROM line names: its text, and the earlier stage of that name if there is one. */
export function resolveFrom(
  dockerfile: Dockerfile,
  stage: DockerfileStage,
  { globals, escape }: Scope,
): { name?: string; earlier?: DockerfileStage } {
  const name = atLine(dockerfile, stage.from, () => expandWord(stage.base, globals.lookup, escape));
  const earlier = dockerfile.stages.slice(0, stage.index).findLast((each) => name && each.name === name.toLowerCase());
  return { name, earlier };
}

/** Each of the `contexts` replaces the stage or image of its name. */
export function findChain(
  dockerfile: Dockerfile,
  top: DockerfileStage,
  scope: Scope,
  contexts: readonly string[],
): StageChain {
  const stages: DockerfileStage[] = [];
  for (let stage = top; ;) {
    const context = findContext(contexts, stage.name);
    if (context !== undefined) return { stages: stages.reverse(), base: context };
    stages.push(stage);
    const { name, earlier } = resolveFrom(dockerfile, stage, scope);
    if (!earlier) return { stages: stages.reverse(), base: findContext(contexts, name) ?? name };
    stage = earlier;
  }
}

/** The `--platform` of a stage's FROM line, as written. */
export function platformFlag({ from }: DockerfileStage): string | undefined {
  return /(?:^|\s)--platform=(\S+)/.exec(from.rest)?.[1];
}

export function findContext(contexts: readonly string[], name: string | undefined): string | undefined {
  return name === undefined ? undefined : contexts.find((each) => shortName(each) === shortName(name));
}

/** BuildKit matches a context's name against an image's shortest spelling. */
export function shortName(name: string): string {
  return name.replace(/^((index\.)?docker\.io\/)?(library\/(?=[^/]+$))?|:latest$/g, '');
}
