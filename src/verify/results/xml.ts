import { parseXml, type XmlElement } from '@rgrove/parse-xml';

/** Stands for a character that XML forbids. Leaving one out could join its neighbours into `]]>`. */
const FORBIDDEN = '\ufdd0';
/** One emoji makes the parser index every character, which a large report has too many for. So it gets their codes. */
const CODED = /\ufdd1([\da-f]{4})([\da-f]{4})/g;
const SECTION_ENDS: Readonly<Record<string, string>> = { '<![CDATA[': ']]>', '<!--': '-->' };

/** The root of a report, without its captured output. Test runners copy into reports much that XML forbids. */
export function parseReport(text: string): XmlElement | null {
  const legal = withoutOutput(text)
    .replace(/[^\P{Cc}\t\r\n]|[\ufffe\uffff]/gu, FORBIDDEN)
    .replace(
      /[\u{10000}-\u{10ffff}]/gu,
      (pair) => `\ufdd1${pair.charCodeAt(0).toString(16)}${pair.charCodeAt(1).toString(16)}`,
    )
    .replace(/&#(x[\da-f]+|\d+);/gi, (reference, code: string) =>
      isLegal(Number(`0${code}`)) ? reference : FORBIDDEN,
    );
  let end = legal.length;
  while (/[\s\ufdd0]/.test(legal.charAt(end - 1))) end--;
  return parseXml(legal.slice(0, end).replace(/^[\s\ufdd0]+/, ''), { ignoreUndefinedEntities: true }).root;
}

/** A name or a message from `parseReport`, without the characters that XML forbids. */
export function plainText(text: string): string {
  return text
    .replaceAll(FORBIDDEN, '')
    .replace(CODED, (_, high: string, low: string) => String.fromCharCode(parseInt(high, 16), parseInt(low, 16)));
}

function isLegal(code: number): boolean {
  if (code < 0x20) return [0x9, 0xa, 0xd].includes(code);
  return code < 0xd800 || (code >= 0xe000 && code <= 0xfffd) || (code >= 0x10000 && code <= 0x10ffff);
}

/** Empties `system-out` and `system-err`, and escapes a stray `]]>`. What is not closed is left for the parser to refuse. */
function withoutOutput(text: string): string {
  const marks = /<!\[CDATA\[|<!--|\]\]>|<\/?system-(?:out|err)>/g;
  const parts: string[] = [];
  let copiedTo = 0;
  let outputStart: number | undefined;
  const replace = (start: number, end: number, replacement: string): void => {
    parts.push(text.slice(copiedTo, start), replacement);
    copiedTo = end;
  };
  for (let found; (found = marks.exec(text));) {
    const [mark] = found;
    const sectionEnd = SECTION_ENDS[mark];
    if (sectionEnd !== undefined) {
      const end = text.indexOf(sectionEnd, marks.lastIndex);
      if (end < 0) break;
      marks.lastIndex = end + sectionEnd.length;
    } else if (mark === ']]>') {
      if (outputStart === undefined) replace(found.index, marks.lastIndex, ']]&gt;');
    } else if (!mark.startsWith('</')) {
      outputStart = marks.lastIndex;
    } else if (outputStart !== undefined) {
      // The line ends stay, so that the parser's errors name the right line.
      replace(outputStart, found.index, text.slice(outputStart, found.index).replace(/[^\n]+/g, ''));
      outputStart = undefined;
    }
  }
  return parts.join('') + text.slice(copiedTo);
}
