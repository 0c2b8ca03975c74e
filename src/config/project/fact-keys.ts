import * as z from 'zod';
import { describeError, usageError } from '../../base/errors.js';
import { keys, mapOf, matching, parsed } from '../../base/files/schema.js';
import { parseTemplate } from '../tags/template.js';
import { duration } from './shared-keys.js';
import { command } from './suite-keys.js';

/** An annotation holds only what the image itself says, so that an unchanged image keeps its index. */
const ANNOTATION_NAMES = ['flavor', 'stage', 'date', 'sha'];

const expression = parsed((text) => {
  try {
    new RegExp(text, 'm');
  } catch (error) {
    throw usageError('invalid-file', describeError(error).replace(/^I/, 'i'));
  }
  return text;
});

const fact = keys({
  run: command.optional().describe('A command that prints the fact. It runs in the image, with no network.'),
  env: matching(/^[^\s=$]+$/, 'the name of a variable', 'Write the name alone, such as PYTHON_VERSION.')
    .optional()
    .describe("A variable of the image's environment. Reading it needs no engine."),
  match: expression
    .optional()
    .describe('A regular expression. The fact is its first group, or the whole match. Default: all of the text.'),
  timeout: duration.optional().describe('The time limit for the command. Default: 1m.'),
}).refine(({ run, env }) => (run === undefined) !== (env === undefined), 'give either run or env');

/** How to read one value from a built image. */
export type Fact = z.output<typeof fact>;

/** The variable that the fact names, from an image's `Env`. */
export function readVariable({ env }: Fact, variables?: readonly string[] | null): string | undefined {
  return variables?.findLast((entry) => entry.startsWith(`${env ?? ''}=`))?.replace(/^[^=]*=/, '');
}

/** Empty if the text does not match. */
export function matchFact({ match }: Fact, text: string): string {
  if (match === undefined) return text.trim();
  const found = new RegExp(match, 'm').exec(text) ?? [];
  return (found[found.length > 1 ? 1 : 0] ?? '').trim();
}

export const facts = mapOf(
  matching(/^[a-z][\w-]{0,63}$/i, 'the name of a fact', 'Use at most 64 letters, digits, "_" and "-".'),
  fact,
);

export const annotations = mapOf(
  matching(/^[^\s=]+$/, 'the name of an annotation'),
  z
    .string()
    .default('')
    .pipe(
      parsed((text) => parseTemplate(text, ANNOTATION_NAMES)) as z.ZodType<ReturnType<typeof parseTemplate>, string>,
    )
    .meta({ type: ['string', 'number', 'boolean'] }),
);
