import type * as z from 'zod';
import { usageError } from '../../base/errors.js';
import { flag, keys, listOf, parsed, word } from '../../base/files/schema.js';
import type { YamlFile } from '../../base/files/yaml.js';
import type { Setting } from './variables.js';

/** imgbuild sets these itself, or cannot attach what cosign makes with them. */
const RESERVED_FLAG = /^--(key|upload|bundle|recursive|new-bundle-format|registry-password|registry-token)(?==|$)/;

const argument = parsed((text) => {
  const reserved = RESERVED_FLAG.exec(text)?.[0];
  if (reserved === undefined) return text;
  throw usageError('invalid-file', `sign.args cannot hold ${reserved}`, {
    hint: 'Remove it. imgbuild gives cosign the key and the login, and attaches each Sigstore bundle itself.',
  });
}).meta({ type: ['string', 'number', 'boolean'] });

export const signSchema = keys({
  key: word.optional().describe("The private key: a file, or one of cosign's URIs such as env://NAME or awskms://…."),
  keyless: flag.optional().describe("If true, sign with the CI job's identity instead of a key."),
  args: listOf(argument).optional().describe('More arguments for "cosign sign".'),
}).check((context) => {
  const { key, keyless = false } = context.value;
  if ((key !== undefined) === keyless)
    context.issues.push({ code: 'custom', input: context.value, message: 'give either "key" or "keyless: true"' });
});

export interface SignSettings {
  /** Without one, signing is keyless. */
  readonly key?: Setting;
  readonly args: readonly Setting[];
  /** What relative paths start from. */
  readonly root: string;
}

export function resolveSign(
  sign: z.output<typeof signSchema> | undefined,
  root: string,
  locate: YamlFile['locate'],
): SignSettings | undefined {
  return (
    sign && {
      root,
      key: sign.key === undefined ? undefined : { text: sign.key, location: locate(['sign', 'key']) },
      args: (sign.args ?? []).map((text, index) => ({ text, location: locate(['sign', 'args', index]) })),
    }
  );
}
