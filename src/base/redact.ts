import { hideCredentials } from './names/url.js';

/** Masking shorter values would garble a log, and show where they occur. */
export const SHORTEST_SECRET = 6;
/** A pattern has a size limit, so a longer line is masked in pieces. */
const PIECE = /.{1,500}(?:.{1,5}$)?/gsu;
const XML_NAMES: Readonly<Record<string, string>> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

/** Gives the text without its secrets. With `keepLength`, nothing in it moves, as a binary file needs. */
export type Redact = (text: string, keepLength?: boolean) => string;

/** A narrow guess, for decisions that stop a command: `HF_TOKEN` and `GH_PAT`, but not `TOKENIZER` or `KEY_FILE`. */
export function namesSecret(name: string): boolean {
  return /(token|secret|passw(or)?d|passphrase|credentials?|apikey|(^|[_.-])(key|pat|pass|auth))(_?\d+)?$/i.test(name);
}

/** A wide guess, for masking, where a wrong one costs little. */
export function looksSecret(name: string): boolean {
  return namesSecret(name) || /token|secret|passw|credential|auth(?!or|_sock)|key|(^|_)pat_/i.test(name);
}

/** Masks these values and the passwords in URLs. The text may also be a file's bytes, read as Latin-1. */
export function redactor(values: readonly (string | undefined)[]): Redact {
  const lines = values.flatMap((value) => value?.split('\n') ?? []).map((line) => line.trim());
  const secrets = [...new Set(lines)]
    .filter((line) => line.length >= SHORTEST_SECRET)
    .sort((left, right) => right.length - left.length)
    .flatMap((line) => line.match(PIECE) ?? [])
    .map(toMatcher);
  return (text, keepLength = false) => {
    const mask = (found: string): string => '*'.repeat(keepLength ? found.length : 3);
    let masked = text;
    if (masked.includes('://'))
      masked = keepLength
        ? masked.replace(/(?<=:\/\/)[!-.0-~]{1,2000}(?=@)/g, (login) => (login === 'git' ? login : mask(login)))
        : hideCredentials(masked);
    for (const { plainPart, pattern, utf16 } of secrets) {
      if (masked.includes(plainPart)) masked = masked.replace(pattern(), mask);
      masked = masked.replaceAll(utf16, (found) => '*\0'.repeat(found.length / 2));
    }
    return masked;
  };
}

interface Matcher {
  /** The longest part that no escaping changes. Looking for it first is much faster than the pattern. */
  readonly plainPart: string;
  readonly pattern: () => RegExp;
  readonly utf16: string;
}

function toMatcher(secret: string): Matcher {
  let pattern: RegExp | undefined;
  return {
    plainPart: secret.split(/[^a-z0-9]+/i).reduce((longest, part) => (part.length > longest.length ? part : longest)),
    pattern: () => (pattern ??= new RegExp(secret.replace(/[^a-zA-Z0-9]/gu, anySpelling), 'g')),
    utf16: Buffer.from(secret, 'utf16le').toString('latin1'),
  };
}

/** A pattern for the character as it is, and as XML, JSON, a shell or a URL writes it. */
function anySpelling(character: string): string {
  const hex = (code: number, width: number): string => code.toString(16).padStart(width, '0');
  const anyCase = (digits: string): string => digits.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
  const code = character.codePointAt(0) ?? 0;
  const units = character.split('').map((unit) => hex(unit.charCodeAt(0), 4));
  const bytes = [...Buffer.from(character)].map((byte) => hex(byte, 2));
  const spellings = [
    ...(XML_NAMES[character] ? [`&${XML_NAMES[character]};`] : []),
    `&#0*${code};`,
    `&#[xX]0*${anyCase(hex(code, 1))};`,
    bytes.map((byte) => `%${anyCase(byte)}`).join(''),
    units.map((unit) => `\\\\u${anyCase(unit)}`).join(''),
    ...(character === ' ' ? ['\\+'] : character === '\t' ? ['\\\\t'] : []),
    ...(code > 0x7f ? [bytes.map((byte) => `\\x${byte}`).join('')] : []),
    units.map((unit) => `\\u${unit}`).join(''),
  ];
  return `\\\\?(?:${spellings.join('|')})`;
}
