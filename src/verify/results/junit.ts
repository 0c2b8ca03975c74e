import { parseXml, XmlElement } from '@rgrove/parse-xml';
import type { TestCase } from '../../catalog/verdicts/verdict.js';

const MAX_DEPTH = 32;
const SUITE = /^testsuites?$/;
const FAILED = /^(fail|error)/i;
const NOT_RUN = /^(notrun|skipped|disabled|suppressed|ignored)$/i;

/** Undefined for XML of another kind, such as a coverage report. Throws what is wrong with a damaged file. */
export function readJunit(text: string): TestCase[] | undefined {
  // Test runners copy terminal escapes into their reports, although XML forbids them.
  const legal = text
    .trimStart()
    .replace(/[^\P{Cc}\t\r\n]|&#(x0*(1[\da-f]|[0-8bcef])|0*([0-8]|1[124-9]|2\d|3[01]));/giu, '');
  const { root } = parseXml(legal);
  return root && SUITE.test(root.name) ? casesUnder(root, 0) : undefined;
}

function casesUnder(suite: XmlElement, depth: number): TestCase[] {
  if (depth > MAX_DEPTH) throw new Error(`suites nest deeper than ${MAX_DEPTH} levels`);
  const cases = childElements(suite).flatMap((child) =>
    child.name === 'testcase' ? [toTestCase(child)] : SUITE.test(child.name) ? casesUnder(child, depth + 1) : [],
  );
  const claimed = Number(suite.attributes.failures ?? 0) + Number(suite.attributes.errors ?? 0);
  const hasOwnError = childElements(suite).some(({ name }) => name === 'error' || name === 'failure');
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

function toTestCase(element: XmlElement): TestCase {
  const { name = '', classname, time, status = '', result = '' } = element.attributes;
  const children = childElements(element);
  const fault = children.find((child) => child.name === 'failure' || child.name === 'error');
  const says = (word: RegExp): boolean => word.test(status) || word.test(result);
  const isSkipped = children.some((child) => child.name === 'skipped') || says(NOT_RUN);
  return {
    name: classname ? `${classname}::${name}` : name,
    status: fault || says(FAILED) ? 'failed' : isSkipped ? 'skipped' : 'passed',
    seconds: Number(time) || undefined,
    message: fault && (fault.attributes.message ?? fault.text),
  };
}

function childElements({ children }: XmlElement): XmlElement[] {
  return children.filter((child) => child instanceof XmlElement);
}
