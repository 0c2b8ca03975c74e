import { failure } from '../../base/errors.js';
import { findStage, type Dockerfile, type DockerfileStage } from '../../config/dockerfile/dockerfile.js';
import type { Instruction } from '../../config/dockerfile/instructions.js';
import { namesIn } from '../../config/dockerfile/words.js';
import { resolveFrom, shortName } from './chains.js';
import type { Dependencies } from './dependencies.js';
import { listArgInstructions, listNamesSet } from './inherited-args.js';
import type { Scope } from './scope.js';

// A named context replaces a whole stage, args and all, and any stage that has an image's name. Where that would change
// the image, the builder gets an edited copy of the Dockerfile. Edits keep the line numbers where they can.

/** The named context that the mealkit's image has when its stage is kept. */
export const MEALKIT_IMAGE = 'imgbuild.local/mealkit';
const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
const FLAGS = /^(--\S+\s+)*/;

/** New text for the lines from `line` to `lastLine`. */
export interface Edit extends Pick<Instruction, 'line' | 'lastLine'> {
  readonly text: readonly string[];
}

export function applyEdits({ text }: Dockerfile, edits: readonly Edit[]): string {
  const lines = text.split('\n');
  for (const { line, lastLine, text: own } of edits.toSorted((left, right) => right.line - left.line)) {
    const length = lastLine - line + 1;
    lines.splice(line - 1, length, ...own, ...Array<string>(Math.max(0, length - own.length)).fill(''));
  }
  return lines.join('\n');
}

/** The images whose pinning would replace a needed stage, each with another name that it can go by. */
export function findImageAliases(dockerfile: Dockerfile, { images, stages, scope }: Dependencies): Map<string, string> {
  const clashing = [...images].filter((image) =>
    [...stages.keys()].some((stage) => {
      if (stage.name !== shortName(image)) return false;
      const { name = '', earlier } = resolveFrom(dockerfile, stage, scope);
      // A stage that adds nothing to that very image loses nothing.
      return stage.instructions.length > 0 || earlier !== undefined || shortName(name) !== stage.name;
    }),
  );
  return new Map(clashing.map((image, index) => [image, `imgbuild.local/image-${index}`]));
}

export function renameImages(
  dockerfile: Dockerfile,
  { stages, scope }: Dependencies,
  aliases: ReadonlyMap<string, string>,
): Edit[] {
  const edit = (instruction: Instruction, rest: string): Edit[] =>
    rest === instruction.rest ? [] : [{ ...instruction, text: [`${instruction.keyword} ${rest}`] }];
  const renameSource = (whole: string, name: string): string =>
    findStage(dockerfile, name) || !aliases.has(name) ? whole : `from=${aliases.get(name) ?? ''}`;
  return [...stages.keys()].flatMap((stage) => {
    const { from, base, instructions } = stage;
    const { name = '', earlier } = resolveFrom(dockerfile, stage, scope);
    const alias = earlier ? undefined : aliases.get(name);
    const flags = FLAGS.exec(from.rest)?.[0] ?? '';
    return [
      ...(alias ? edit(from, flags + alias + from.rest.slice(flags.length + base.length)) : []),
      ...instructions.flatMap((instruction) =>
        edit(
          instruction,
          instruction.rest.replace(FLAGS, (own) => own.replace(/\bfrom=["']?([^\s,"']+)["']?/g, renameSource)),
        ),
      ),
    ];
  });
}

/**
 * Starts the mealkit's stage from its image, and repeats the lines that give its args their values, so that BuildKit
 * works them out as it did before. `baseEnv` is the environment of the image that the mealkit was built on.
 */
export function repeatArgs(
  dockerfile: Dockerfile,
  { findChain, scope }: Dependencies,
  mealkit: DockerfileStage,
  baseEnv: readonly string[] | undefined,
): Edit {
  const refuse = ({ line }: Instruction, cause: string): Error =>
    failure(
      'args-not-inherited',
      `the mealkit's args cannot be passed on to the stages on top of it, because ${cause}`,
      {
        hint: 'Set them with ENV in the mealkit, or repeat each ARG with its default after "FROM mealkit".',
        location: { file: dockerfile.name, line },
      },
    );
  const trigger = mealkit.instructions.find(({ keyword }) => keyword === 'ONBUILD');
  if (trigger) throw refuse(trigger, 'its ONBUILD lines would run without them');
  const repeated = listArgInstructions(findChain(mealkit).stages, scope);
  const resets = listChangedReads(repeated, scope).map(({ name, reader }) => {
    const value = baseEnv?.findLast((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
    const before = value ?? (name === 'PATH' ? DEFAULT_PATH : '');
    // ENV can make a variable empty, but cannot unset it.
    const tellsUnset = value === undefined && new RegExp(`\\$\\{${name}[-+?]`).test(reader.rest);
    if (!baseEnv || tellsUnset || before.includes('\n')) throw refuse(reader, `${name} changes after this line`);
    return `${name}="${before.replace(/["$`\\]/g, (char) => (`"$${scope.escape}`.includes(char) ? scope.escape + char : char))}"`;
  });
  return {
    ...findLines(dockerfile, mealkit),
    text: [
      `FROM ${MEALKIT_IMAGE} AS mealkit`,
      ...(resets.length > 0 ? [`ENV ${resets.join(' ')}`] : []),
      ...repeated.map(({ keyword, rest }) => `${keyword} ${rest}`),
    ],
  };
}

/** BuildKit looks up what a stage reads even when a named context replaces that stage, and takes a missing context for an image. */
export function emptyStage(dockerfile: Dockerfile, stage: DockerfileStage): Edit {
  const flags = FLAGS.exec(stage.from.rest)?.[0] ?? '';
  return { ...findLines(dockerfile, stage), text: [`FROM ${flags}scratch AS ${stage.name ?? ''}`] };
}

function findLines({ stages, text }: Dockerfile, { from, index }: DockerfileStage): Omit<Edit, 'text'> {
  const next = stages[index + 1]?.from.line;
  return { line: from.line, lastLine: next === undefined ? text.split('\n').length : next - 1 };
}

/** The variables that a line reads from the base image, and that an ENV line has changed in the mealkit's image. */
function listChangedReads(lines: readonly Instruction[], scope: Scope): { name: string; reader: Instruction }[] {
  const changed = new Set(
    lines.filter(({ keyword }) => keyword === 'ENV').flatMap((line) => listNamesSet(line, scope)),
  );
  return lines.flatMap((reader) => {
    const read = namesIn(reader.rest).filter((name) => changed.delete(name));
    for (const name of listNamesSet(reader, scope)) changed.delete(name);
    return read.map((name) => ({ name, reader }));
  });
}
