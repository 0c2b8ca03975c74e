import { DockerfileParser, type Instruction as ParsedInstruction } from 'dockerfile-ast';
import { usageError } from '../../base/errors.js';
import { readText } from '../../base/files/read.js';

const MAX_BYTES = 1_000_000;

export interface Instruction {
  /** In capitals. */
  readonly keyword: string;
  /** What follows the keyword, with continued lines joined and heredoc bodies left out. */
  readonly rest: string;
  /** As written, heredocs and all. */
  readonly source: string;
  readonly line: number;
}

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
  /** `syntax`, `escape`, `check`. */
  readonly directives: Readonly<Record<string, string>>;
  /** The ARG lines before the first FROM. */
  readonly preamble: readonly Instruction[];
  readonly stages: readonly [DockerfileStage, ...DockerfileStage[]];
}

/** Undefined when the file does not exist. */
export async function readDockerfile(file: string, name: string): Promise<Dockerfile | undefined> {
  const text = await readText(file, { maxBytes: MAX_BYTES, shownAs: name });
  return text === undefined ? undefined : parseDockerfile(text, name);
}

export function parseDockerfile(text: string, name: string): Dockerfile {
  const parsed = DockerfileParser.parse(text);
  const lines = text.split(/\r\n|\r|\n/);
  const preamble: Instruction[] = [];
  const stages: (DockerfileStage & { instructions: Instruction[] })[] = [];
  for (const node of parsed.getInstructions()) {
    const instruction = instructionOf(node, lines, parsed.getEscapeCharacter());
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
  const directives = parsed.getDirectives().map((entry) => [entry.getName().toLowerCase(), entry.getValue()] as const);
  return { name, text, directives: Object.fromEntries(directives), preamble, stages: [first, ...others] };
}

function instructionOf(node: ParsedInstruction, lines: readonly string[], escape: string): Instruction {
  const { start, end } = node.getRange();
  const [first = '', ...following] = lines.slice(start.line, end.line + 1);
  const continues = (line: string): boolean => line.trimEnd().endsWith(escape);
  let [joined, last] = ['', first];
  for (const line of following) {
    if (!continues(last)) break;
    if (/^\s*(#|$)/.test(line)) continue;
    [joined, last] = [joined + last.trimEnd().slice(0, -1), line];
  }
  const rest = (joined + last).trim().replace(/^\S+\s*/, '');
  return { keyword: node.getKeyword(), rest, source: node.getTextContent(), line: start.line + 1 };
}

export function findStage({ stages }: Dockerfile, name: string): DockerfileStage | undefined {
  return stages.findLast((stage) => stage.name === name.toLowerCase());
}

/** The stage named `final`, else the last one. */
export function finalStage(dockerfile: Dockerfile): DockerfileStage {
  return findStage(dockerfile, 'final') ?? dockerfile.stages.at(-1) ?? dockerfile.stages[0];
}
