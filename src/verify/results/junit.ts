import { XmlElement } from '@rgrove/parse-xml';
import type { TestCase } from '../../catalog/verdicts/verdict.js';
import { parseReport, plainText } from './xml.js';

const MAX_DEPTH = 32;
const SUITE = /^testsuites?$/;
const FAILED = /^(fail|error)/i;
const FLAKY = /^flaky(Failure|Error)$/;
const NOT_RUN = /^(notrun|skipped|disabled|suppressed|ignored)$/i;

/** Undefined for XML of another kind, such as a coverage report. Throws what is wrong with a damaged file. */
export function readJunit(text: string): TestCase[] | undefined {
  const root = parseReport(text);
  return root && SUITE.test(root.name) ? casesUnder(root, 0) : undefined;
}

function casesUnder(suite: XmlElement, depth: number): TestCase[] {
  if (depth > MAX_DEPTH) throw new Error(`suites nest deeper than ${MAX_DEPTH} levels`);
  const cases = childElements(suite).flatMap((child) =>
    child.name === 'testcase' ? [toTestCase(child)] : SUITE.test(child.name) ? casesUnder(child, depth + 1) : [],
  );
  const claimed = Number(suite.attributes.failures ?? 0) + Number(suite.attributes.errors ?? 0);
  const hasOwnError = childElements(suite).some(({ name }) => name === 'error' || name === 'failure');
  if (!cases.some(({ status }) => status === 'failed') && (hasOwnError || claimed > countFlakyRuns(suite))) {
    return [
      ...cases,
      {
        name: plainText(suite.attributes.name ?? suite.name),
        status: 'failed',
        message: 'the suite reports an error outside its cases',
      },
    ];
  }
  return cases;
}

/** Surefire's totals may include the failed runs of a test that passed on a rerun. */
function countFlakyRuns(parent: XmlElement): number {
  return childElements(parent).reduce((sum, child) => {
    if (parent.name === 'testcase') return sum + Number(FLAKY.test(child.name));
    return sum + (child.name === 'testcase' || SUITE.test(child.name) ? countFlakyRuns(child) : 0);
  }, 0);
}

function toTestCase(element: XmlElement): TestCase {
  const { name = '', classname, time, status = '', result = '' } = element.attributes;
  const children = childElements(element);
  const fault = children.find((child) => child.name === 'failure' || child.name === 'error');
  const says = (word: RegExp): boolean => word.test(status) || word.test(result);
  const isSkipped = children.some((child) => child.name === 'skipped') || says(NOT_RUN);
  return {
    name: plainText(classname ? `${classname}::${name}` : name),
    status: fault || says(FAILED) ? 'failed' : isSkipped ? 'skipped' : 'passed',
    seconds: (Number.isFinite(Number(time)) && Number(time)) || undefined,
    message: fault && plainText(fault.attributes.message ?? fault.text),
  };
}

function childElements({ children }: XmlElement): XmlElement[] {
  return children.filter((child) => child instanceof XmlElement);
}
