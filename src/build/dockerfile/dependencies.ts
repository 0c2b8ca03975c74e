import type { Arch } from '../../base/names/platform.js';
import { findStage, type Dockerfile, type DockerfileStage } from '../../config/dockerfile/dockerfile.js';
import { listReads, UNKNOWN, type Read } from './instruction-reads.js';
import { escapeCharacter, keywordAndRest, type Instruction } from '../../config/dockerfile/instructions.js';
import {
  applyAssignments,
  parseAssignments,
  GlobalScope,
  type BuildArgs,
  type Scope,
  type StageVariables,
} from './scope.js';
import { findChain, findContext, resolveFrom, type StageChain } from './chains.js';
import { atLine, expandWord, namesIn } from '../../config/dockerfile/words.js';

export interface DependencyQuery {
  readonly dockerfile: Dockerfile;
  readonly target: DockerfileStage;
  readonly args: BuildArgs;
  readonly arch: Arch;
  /** The named contexts. Each replaces the stage or image of its name. */
  readonly contexts: readonly string[];
  /** The ONBUILD triggers of the images that it starts from. With any, every stage, arg and file counts. */
  readonly triggers?: readonly string[];
}

export interface UnpinnedInput {
  readonly line: number;
  readonly message: string;
}

/** All that building one target takes in, or more where that cannot be worked out. */
export interface Dependencies {
  /** Each stage's instructions, and what their references resolved to. */
  readonly stages: Map<DockerfileStage, string[]>;
  /** Declared in those stages, so that their steps can see them. */
  readonly stageArgs: Set<string>;
  /** The global args that are drawn on, with their defaults. */
  readonly globalArgs: [name: string, defaults: string[]][];
  readonly images: Set<string>;
  /** Paths and patterns, by named context. The main context's name is empty. */
  readonly paths: Map<string, Set<string>>;
  /** Inputs that can change without notice. */
  readonly unpinned: UnpinnedInput[];
  readonly everything: boolean;
  readonly scope: Scope;
  /** It leads through the mealkit's stage, also where the mealkit's image stands in for that. */
  readonly findChain: (stage: DockerfileStage) => StageChain;
}

const REMOTE = /^(https?:\/\/|git:\/\/|ssh:\/\/|[\w.-]+@[\w.-]+:)/;
const PINNED_GIT = /(#|[?&](checksum|commit)=)[0-9a-f]{40}/;

export function isMovableUrl(url: string): boolean {
  return REMOTE.test(url) && !PINNED_GIT.test(url);
}

export function findDependencies(query: DependencyQuery): Dependencies {
  const { dockerfile, args, contexts } = query;
  const escape = escapeCharacter(dockerfile);
  const globals = new GlobalScope(dockerfile, args, query.arch);
  const scope = { args, globals, escape };
  const stages = new Map<DockerfileStage, string[]>();
  const scopes = new Map<DockerfileStage, StageVariables>();
  const [stageArgs, globalNames, images] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const paths = new Map<string, Set<string>>();
  const unpinned: UnpinnedInput[] = [];
  const frontend = args.BUILDKIT_SYNTAX ?? dockerfile.directives.syntax;
  const state = { everything: false };
  if (frontend && !/^(docker\.io\/)?docker\/dockerfile(-upstream)?([:@]|$)/.test(frontend)) {
    state.everything = true;
    if (!frontend.includes('@'))
      unpinned.push({ line: 1, message: `the frontend ${frontend} is not pinned to a digest` });
  }

  const addPath = (context: string, path: string): void =>
    void paths.set(context, (paths.get(context) ?? new Set<string>()).add(path));

  /** Gives the stage, if the name is one that gets built. */
  const follow = (name: string, stage: DockerfileStage | undefined, path: string): DockerfileStage | undefined => {
    const context = findContext(contexts, stage?.name ?? name);
    if (context !== undefined) addPath(context, path);
    else if (stage) visit(stage);
    else if (name !== 'scratch' && name !== '') images.add(name);
    return context === undefined ? stage : undefined;
  };

  const giveUp = ({ line }: Instruction): void => {
    state.everything = true;
    unpinned.push({
      line,
      message: 'the image or stage named here cannot be worked out, so a change to such an image goes unnoticed',
    });
  };

  const take = ({ from, path, written = '', hasChecksum }: Read, instruction: Instruction, text: string[]): void => {
    const known = path === UNKNOWN ? '.' : path;
    if (from === UNKNOWN) return giveUp(instruction);
    if (from !== undefined) {
      const stage = /^\d+$/.test(from) ? dockerfile.stages[Number(from)] : findStage(dockerfile, from);
      text.push(`from ${stage ? stageLabel(stage) : ''}`);
      follow(from, stage, known);
      return;
    }
    const isAdd = instruction.keyword === 'ADD';
    if (!isAdd || !REMOTE.test(path === UNKNOWN ? written : path)) addPath('', known);
    if (isAdd && !hasChecksum && (path === UNKNOWN || isMovableUrl(path))) {
      unpinned.push({
        line: instruction.line,
        message: 'this ADD can change without notice: give it --checksum, or a full commit',
      });
    }
  };

  const fire = (trigger: string, line: number): void => {
    state.everything = true;
    const instruction = { ...keywordAndRest(trigger.split('\n', 1)[0] ?? ''), heredocs: [], line, lastLine: line };
    const expand = (word: string): string | undefined => expandWord(word, () => undefined, escape);
    for (const read of listReads(instruction, expand, escape)) take(read, instruction, []);
  };

  const visit = (stage: DockerfileStage): void => {
    if (stages.has(stage)) return;
    const text = [`FROM ${stage.from.rest}`];
    stages.set(stage, text);
    for (const name of namesIn(stage.from.rest)) globalNames.add(name);
    const { name: base, earlier } = resolveFrom(dockerfile, stage, scope);
    if (base === undefined) giveUp(stage.from);
    const parent = base === undefined ? undefined : follow(base, earlier, '.');
    if (earlier && base !== undefined) text.push(`from ${stageLabel(earlier)}`);
    for (const { keyword, rest, line } of parent?.instructions ?? []) if (keyword === 'ONBUILD') fire(rest, line);

    const variables: StageVariables = new Map(parent && scopes.get(parent));
    const expand = (word: string): string | undefined =>
      expandWord(word, (name) => variables.get(name) ?? undefined, escape);
    for (const instruction of stage.instructions) {
      const { keyword, rest, heredocs } = instruction;
      text.push(`${keyword} ${rest}`, ...heredocs);
      const reads = atLine(dockerfile, instruction, () => {
        if (keyword === 'ARG' || keyword === 'ENV') applyAssignments(instruction, variables, scope);
        return listReads(instruction, expand, escape);
      });
      if (keyword === 'ARG') for (const [name] of parseAssignments(instruction, escape)) stageArgs.add(name);
      for (const read of reads) take(read, instruction, text);
    }
    scopes.set(stage, variables);
  };

  follow(query.target.name ?? '', query.target, '.');
  for (const trigger of query.triggers ?? []) fire(trigger, query.target.from.line);
  // An arg whose name is computed may be any of them.
  if (state.everything || [...stageArgs].some((name) => /[$"']/.test(name))) {
    state.everything = true;
    for (const stage of dockerfile.stages) follow(stage.name ?? '', stage, '.');
    for (const context of ['', ...contexts]) addPath(context, '.');
    for (const name of Object.keys(args)) stageArgs.add(name);
    for (const line of dockerfile.preamble) for (const [name] of parseAssignments(line, escape)) globalNames.add(name);
  }
  const globalArgs = globals.listDeclarations([...globalNames, ...stageArgs]);
  const outside = contexts.filter((name) => name !== 'mealkit');
  return {
    stages,
    stageArgs,
    globalArgs,
    images,
    paths,
    unpinned,
    everything: state.everything,
    scope,
    findChain: (stage) => findChain(dockerfile, stage, scope, outside),
  };
}

/** Whether it reads the image or the named context. */
export function readsName({ images, paths }: Dependencies, name: string): boolean {
  return images.has(name) || paths.has(name);
}

export function stageLabel({ name, index }: DockerfileStage): string {
  return name ?? `#${index}`;
}
