import type { Readable } from 'node:stream';
import type { Redact } from './redact.js';

const LONGEST_LINE = 1_000_000;
/** So much of a long line waits for what follows, so that a secret that has only half arrived is not given out. */
const HELD_BACK = 64_000;

/**
 * Gives a stream's text line by line. A string's length has a limit, so a very long line comes in pieces.
 * A secret that lay across two pieces could not be found in either, so `redact` masks such a line before it is cut.
 */
export function readLines(stream: Readable, onLine: (line: string) => void, redact: Redact = (text) => text): void {
  let [line, endedWithReturn] = ['', false];
  const add = (text: string): void => {
    line += text;
    if (line.length <= LONGEST_LINE + HELD_BACK) return;
    line = redact(line);
    while (line.length > LONGEST_LINE + HELD_BACK) {
      const splitsCharacter = (line.codePointAt(LONGEST_LINE - 1) ?? 0) > 0xffff;
      const end = LONGEST_LINE - (splitsCharacter ? 1 : 0);
      onLine(line.slice(0, end));
      line = line.slice(end);
    }
  };
  const endLine = (): void => {
    onLine(line);
    line = '';
  };
  const finish = (): void => {
    if (line !== '') endLine();
  };
  stream.setEncoding('utf8').on('data', (text: string) => {
    const parts = text.slice(endedWithReturn && text.startsWith('\n') ? 1 : 0).split(/\r\n?|\n/);
    endedWithReturn = text.endsWith('\r');
    for (const [index, part] of parts.entries()) {
      if (index > 0) endLine();
      add(part);
    }
  });
  stream.once('end', finish).once('close', finish);
}
