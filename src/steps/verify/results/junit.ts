import { parseXml, XmlElement } from '@rgrove/parse-xml';
import type { TestCase } from '../../../state/verdicts/verdict.js';

const MAX_DEPTH = 32;

/** Undefined for XML of another kind, such as a coverage report. Throws what is wrong with a damaged file. */
export function readJunit(text: string): TestCase[] | undefined {
  // Test runners copy terminal escapes into their reports, although XML forbids them.
  const legal = text.trimStart().replace(/[^\P{Cc}\t\r\n]|&#(x0*1[\da-f]|0*27);/giu, '');
  const { root } = parseXml(legal);
  return root && ['testsuites', 'testsuite'].includes(root.name) ? casesUnder(root, 0) : undefined;
}

function casesUnder(suite: XmlElement, depth: number): TestCase[] {
  if (depth > MAX_DEPTH) throw new Error(`suites nest deeper than ${MAX_DEPTH} levels`);
  const cases = elementsOf(suite).flatMap((child) =>
    child.name === 'testcase' ? [caseOf(child)] : child.name === 'testsuite' ? casesUnder(child, depth + 1) : [],
  );
  const claimed = Number(suite.attributes.failures ?? 0) + Number(suite.attributes.errors ?? 0);
  const hasOwnError = elementsOf(suite).some(({ name }) => name === 'error' || name === 'failure');
  if ((claimed > 0 || hasOwnError) && !cases.some(({ status }) => status === 'failed')) {
    return [
      ...cases,
      {
        name: suite.attributes.name ?? suite.name,
        status: 'failed',
        message: 'the suite reports an error outside its cases',
      },
    ];
  }
  return cases;
}

function caseOf(element: XmlElement): TestCase {
  const { name = '', classname, time, status, result } = element.attributes;
  const children = elementsOf(element);
  const fault = children.find((child) => child.name === 'failure' || child.name === 'error');
  const isSkipped =
    children.some((child) => child.name === 'skipped') ||
    status === 'notrun' ||
    result === 'skipped' ||
    result === 'suppressed';
  return {
    name: classname ? `${classname}::${name}` : name,
    status: (fault ?? /^(fail|error)/i.test(status ?? '')) ? 'failed' : isSkipped ? 'skipped' : 'passed',
    seconds: Number(time) || undefined,
    message: fault && (fault.attributes.message ?? fault.text),
  };
}

function elementsOf({ children }: XmlElement): XmlElement[] {
  return children.filter((child) => child instanceof XmlElement);
}
