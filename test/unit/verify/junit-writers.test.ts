import { expect, test } from 'vitest';
import { readJunit } from '../../../src/verify/results/junit.js';
import { readReportLog } from '../../../src/verify/results/pytest.js';

const read = (text: string) => readJunit(text)!.map(({ name, status }) => `${name} ${status}`);
const suite = (totals: string, inside: string) =>
  `<testsuites ${totals}><testsuite name="s" ${totals}><testcase name="a">${inside}</testcase></testsuite></testsuites>`;
const flaky = (kind: string) =>
  `<flaky${kind} message="no"><stackTrace>at A</stackTrace><system-out><![CDATA[x]]></system-out></flaky${kind}>`;

test.each([
  ['passed on a rerun', 'failures="1"', flaky('Failure'), ['a passed']],
  ['passed on the second rerun', 'failures="1" errors="1"', flaky('Failure') + flaky('Error'), ['a passed']],
  ['failed on every run', 'failures="1"', '<failure/><rerunFailure/>', ['a failed']],
  ['explains only one of two failures', 'failures="2"', flaky('Failure'), ['a passed', 's failed']],
])('a Surefire test that %s', (_, totals, inside, cases) => {
  expect(read(suite(totals, inside))).toEqual(cases);
});

const PRINTED = [
  ['a report', '<![CDATA[<testcase name="b"><failure/></testcase></system-out><system-out>]]>'],
  ['an escape inside the end of a section', '<![CDATA[a[b[0]]\x1b> 1 ]]&#27;> <b]]>'],
  ["the end of a section, in gtest's way", '<![CDATA[a]]>]]&gt;<![CDATA[b]]>'],
  ["the end of a section, in Go's way", '<![CDATA[a]]]]><![CDATA[>b]]>'],
  ['the end of a section, unescaped', 'a[b[0]]> 1'],
  ['bytes that are no characters', '\0\x07\ufffe\uffff'],
  ['references that XML forbids', '&#0;&#xFFFE;&#55357;&#56832;&#x110000;&nbsp;'],
];

test.each(PRINTED)('a test may print %s', (_, text) => {
  expect(read(suite('', `<system-out>${text}</system-out><system-err>${text}</system-err>`))).toEqual(['a passed']);
  expect(read(suite('', `<skipped>${text}</skipped>`))).toEqual(['a skipped']);
  expect(read(suite('', `<system-out>${text}</system-out><failure>${text}</failure>`))).toEqual(['a failed']);
});

test('output need not be escaped, but output that is never closed hides no case', () => {
  expect(read(suite('', '<system-out>a < b && <c></system-out>'))).toEqual(['a passed']);
  const next = '</testcase><testcase name="b"><failure/><system-out></system-out>';
  expect(() => read(suite('', `<system-out>${next}`))).toThrow('end tag');
});

test('a time that JSON cannot hold is left out', () => {
  expect(readJunit('<testsuite><testcase name="a" time="Infinity"/></testsuite>')![0]!.seconds).toBeUndefined();
  const line = '{"$report_type":"TestReport","nodeid":"a","when":"call","outcome":"passed","duration":1e999}';
  expect(readReportLog(line)).toEqual([{ name: 'a', status: 'passed' }]);
});

test('names and messages keep their emoji', () => {
  const [found] = readJunit('<testsuite><testcase name="😀"><error><![CDATA[🔥1]]></error></testcase></testsuite>')!;
  expect(found).toMatchObject({ name: '😀', message: '🔥1' });
});
