import { usageError } from '../../base/errors.js';
import { decodeText, readBytes } from '../../base/files/read.js';
import { parseDirectives, escapeCharacter, parseInstructions, type Instruction } from './instructions.js';

const MAX_BYTES = 1_000_000;

export interface DockerfileStage {
  readonly index: number;
  /** In lowercase, as BuildKit compares it. */
  readonly name?: string;
  /** The image or stage after FROM, before its variables are expanded. */
  readonly base: string;
  readonly from: Instruction;
  readonly instructions: readonly Instruction[];
}

export interface Dockerfile {
  /** Its path within the project, for messages. */
  readonly name: string;
  readonly text: string;
  /** What `text` was decoded from, if it came from a file. */
  readonly bytes?: Uint8Array;
  /** `syntax`, `escape`, `check`. */
  readonly directives: Readonly<Record<string, string>>;
  /** The ARG lines before the first FROM. */
  readonly preamble: readonly Instruction[];
  readonly stages: readonly [DockerfileStage, ...DockerfileStage[]];
}

/** Undefined when the file does not exist. */
export async function readDockerfile(file: string, name: string): Promise<Dockerfile | undefined> {
  const bytes = await readBytes(file, { maxBytes: MAX_BYTES, shownAs: name });
  return bytes && { ...parseDockerfile(decodeText(bytes), name), bytes };
}

export function parseDockerfile(text: string, name: string): Dockerfile {
  const directives = parseDirectives(text);
  const preamble: Instruction[] = [];
  const stages: (DockerfileStage & { instructions: Instruction[] })[] = [];
  for (const instruction of parseInstructions(text, escapeCharacter({ directives }))) {
    if (instruction.keyword === 'FROM') {
      const [base = '', , stageName] = instruction.rest.replace(/^(--\S+\s+)*/, '').split(/\s+/);
      stages.push({ index: stages.length, name: stageName?.toLowerCase(), base, from: instruction, instructions: [] });
    } else {
      (stages.at(-1)?.instructions ?? preamble).push(instruction);
    }
  }
  const [first, ...others] = stages;
  if (!first) {
    const hint = 'Start it with "ARG BASE_IMAGE" and "FROM ${BASE_IMAGE}".';
    throw usageError('invalid-file', 'has no FROM line', { hint, location: { file: name } });
  }
  return { name, text, directives, preamble, stages: [first, ...others] };
}

export function findStage({ stages }: Dockerfile, name: string): DockerfileStage | undefined {
  return stages.findLast((stage) => stage.name === name.toLowerCase());
}

/** The flavor's `target`, else the stage named `final`, else the last one. */
export function finalStage(dockerfile: Dockerfile, target = 'final'): DockerfileStage {
  return findStage(dockerfile, target) ?? dockerfile.stages.at(-1) ?? dockerfile.stages[0];
}
