import { hideCredentials } from './names/url.js';

/** Masking shorter values would garble a log, and show where they occur. */
const SHORTEST = 6;

export function looksSecret(name: string): boolean {
  return /token|secret|passw|credential|auth(?!or|_sock)|key/i.test(name);
}

/** Masks these values, and the passwords in URLs, in one line at a time. */
export function redactor(values: readonly (string | undefined)[]): (line: string) => string {
  const secrets = values
    .flatMap((value) => value?.split('\n') ?? [])
    .map((line) => line.trim())
    .filter((line) => line.length >= SHORTEST)
    .sort((left, right) => right.length - left.length);
  return (line) =>
    secrets.reduce(
      (text, secret) => text.replaceAll(secret, '***'),
      line.includes('://') ? hideCredentials(line) : line,
    );
}
