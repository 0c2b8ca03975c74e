import { unique } from '../../base/collections.js';
import type { Dockerfile } from '../../config/dockerfile/dockerfile.js';
import { escapeCharacter, type Instruction } from '../../config/dockerfile/instructions.js';
import { splitWords } from '../../config/dockerfile/words.js';
import { applyEdits } from '../dockerfile/rewrite.js';
import { listDeclaredArgs } from '../dockerfile/scope.js';

const ARG_LABEL = 'dev.imgbuild.arg.';
const STAGE_NAME = 'imgbuild-failed';

export interface CutDockerfile {
  readonly text: string;
  /** The stage that now ends just before the step. */
  readonly target: string;
  readonly step: Instruction;
  /** The step's `--mount` flags. */
  readonly mounts: readonly string[];
  /** From the step's `--network` flag. */
  readonly network?: string;
}

/**
 * Ends a stage just before the instruction on this line. Undefined for a FROM line, which has nothing before it.
 * An image does not keep its args, so the builder is made to write their values at that point into labels.
 */
export function cutBefore(dockerfile: Dockerfile, line: number): CutDockerfile | undefined {
  const stage = dockerfile.stages.findLast(({ from }) => from.line <= line);
  const step = stage?.instructions.findLast((instruction) => instruction.line <= line);
  if (!stage || !step) return undefined;
  const labels = unique(listDeclaredArgs(dockerfile))
    .filter((name) => /^[A-Za-z_]\w*$/.test(name))
    .map((name) => `LABEL ${ARG_LABEL}${name}="\${${name}+=}\${${name}}"`);
  const next = dockerfile.stages[stage.index + 1]?.from.line ?? dockerfile.text.split('\n').length + 1;
  const text = applyEdits(dockerfile, [
    { line: step.line, lastLine: next - 1, text: labels },
    ...(stage.name ? [] : [{ ...stage.from, text: [`FROM ${stage.from.rest} AS ${STAGE_NAME}`] }]),
  ]);
  const words = splitWords(step.rest, escapeCharacter(dockerfile));
  const flags = words.slice(
    0,
    [...words, ''].findIndex((word) => !word.startsWith('--')),
  );
  return {
    text,
    target: stage.name ?? STAGE_NAME,
    step,
    mounts: flags.filter((flag) => flag.startsWith('--mount=')),
    network: flags.find((flag) => flag.startsWith('--network='))?.slice('--network='.length),
  };
}

/** The args that were set, from the labels of the cut Dockerfile's image. */
export function readArgLabels(labels: Readonly<Record<string, string>>): Record<string, string> {
  const set = Object.entries(labels).filter(([key, value]) => key.startsWith(ARG_LABEL) && value.startsWith('='));
  return Object.fromEntries(set.map(([key, value]) => [key.slice(ARG_LABEL.length), value.slice(1)]));
}
