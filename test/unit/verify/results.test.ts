import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkGates } from '../../../src/verify/gates.js';
import { judge } from '../../../src/verify/judge.js';
import { filesIn } from '../../../src/verify/kept-files.js';
import { collectResults } from '../../../src/verify/results/collect.js';
import { Folder, type Files } from '../../support/project.js';

async function read(files: Files) {
  using folder = new Folder(files);
  const { cases, faults, metrics } = await collectResults(await filesIn(folder.path));
  return { cases: cases.map(({ name, status }) => `${name} ${status}`), faults, metrics };
}

const lines = (...reports: object[]) => reports.map((report) => JSON.stringify(report)).join('\n');
const report = (nodeid: string, when: string, outcome: string) => ({
  $report_type: 'TestReport',
  nodeid,
  when,
  outcome,
});

const JUNIT = `<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="s" failures="1" errors="1"><testsuite>
  <testcase classname="m" name="a" time="0.5"><system-out>\x1b[31mred &#x1B;[0m</system-out></testcase>
  <testcase classname="m" name="b"><failure message="no"/></testcase>
  <testcase name="c"><error/></testcase><testcase name="d"><skipped/></testcase>
</testsuite></testsuite></testsuites>`;

describe('results', () => {
  test.each([
    ['plain', JUNIT],
    ['with a BOM, a blank line and CRLF', `\ufeff\r\n${JUNIT.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\ufeff${JUNIT}`, 'utf16le')],
  ])('JUnit XML, %s', async (_, content) => {
    expect((await read({ 'TEST-x.XML': content, 'coverage.xml': '<coverage/>' })).cases).toEqual([
      'm::a passed',
      'm::b failed',
      'c failed',
      'd skipped',
    ]);
  });

  test('a JUnit suite that failed outside its cases has failed', async () => {
    expect((await read({ 'a.xml': '<testsuite name="s" errors="1"><testcase name="a"/></testsuite>' })).cases).toEqual([
      'a passed',
      's failed',
    ]);
  });

  test('a JUnit case goes by its attributes too, in suites of any depth', async () => {
    const cases = '<testcase name="a&#8;" status="disabled"/><testcase name="b" result="failed"/>';
    const { cases: found } = await read({ 'a.xml': `<testsuites><testsuites>${cases}</testsuites></testsuites>` });
    expect(found).toEqual(['a skipped', 'b failed']);
  });

  test('a pytest session that failed outside its cases has failed', async () => {
    const log = lines(report('a', 'call', 'passed'), { $report_type: 'SessionFinish', exitstatus: 1 });
    expect((await read({ 'report.jsonl': log })).cases).toEqual(['a passed', 'pytest failed']);
  });

  test("pytest's report log counts a fault in any phase", async () => {
    const log = lines(
      ...[
        report('a', 'setup', 'passed'),
        report('a', 'call', 'rerun'),
        report('a', 'call', 'passed'),
        report('b', 'setup', 'failed'),
      ],
      ...[report('c', 'call', 'passed'), report('c', 'teardown', 'failed'), report('d', 'setup', 'skipped')],
      { $report_type: 'CollectReport', nodeid: 'e.py', outcome: 'failed' },
    );
    expect((await read({ 'report.jsonl': log })).cases).toEqual([
      'a passed',
      'b failed',
      'c failed',
      'd skipped',
      'e.py failed',
    ]);
  });

  test.each([
    ['{"state":"COMPLETED","exitcode":"0"}', 'passed'],
    ['{"state":"COMPLETED","exitcode":0}', 'passed'],
    ['{"State":" completed ","ExitCode":"0:0"}', 'passed'],
    ['{"state":"COMPLETED","exitcode":"0:9"}', 'failed'],
    ['{"state":"COMPLETED","exitcode":""}', 'failed'],
    ['{"state":"CANCELLED by 1000","exitcode":"0:0"}', 'failed'],
  ])('the status %s has %s', async (content, status) => {
    expect((await read({ '8G2N-status.json': content })).cases).toEqual([`8G2N ${status}`]);
  });

  test('a report that was cut short anywhere is a fault', async () => {
    const whole = {
      'junit.xml': JUNIT,
      'a-status.json': '{"state":"COMPLETED","exitcode":"0"}',
      'report.jsonl': lines({ $report_type: 'SessionStart' }, report('a', 'call', 'passed'), {
        $report_type: 'SessionFinish',
        exitstatus: 0,
      }),
    };
    const cut = fc.tuple(fc.constantFrom(...Object.entries(whole)), fc.nat());
    const isFault = fc.asyncProperty(
      cut,
      async ([[name, text], at]) => (await read({ [name]: text.slice(0, at % text.length) })).faults.length === 1,
    );
    await fc.assert(isFault, { seed: 5, numRuns: 200 });
  });

  test("metrics take Python's NaN and quoted numbers", async () => {
    const { metrics } = await read({ 'a_metrics.json': '{"loss": [1, NaN], "note": "NaN", "seconds": "12.5"}' });
    expect(metrics).toEqual({ a: { loss: [1, null], seconds: 12.5 } });
  });
});

test.each([
  [{ within: 0.1 }, 1.1, 1, undefined],
  [{ within: 0.1 }, 0.89, 1, 'more than 10% below'],
  [{ within: 0.1 }, -1.05, -1, undefined],
  [{ maxIncrease: 0.05 }, 0.5, 1, undefined],
  [{ maxDecrease: 0.05 }, 0.5, 1, 'more than 5% below'],
  [{ within: 0.1 }, [1, null], [1, 1], 'is not a number'],
  [{ within: 0.1 }, [1], [1, 1], 'has 1 values, and the baseline 2'],
  [{ within: 0.1 }, undefined, 1, 'is missing'],
  [{ within: 0.1 }, 1, undefined, 'is not in the baseline'],
  [{ max: 3 }, [1, 4], undefined, 'above the maximum of 3'],
])('the gate %j on %j against %j says: %s', (gate, value, baseline, fault) => {
  const breaches = checkGates({ metrics: { loss: gate } } as any, { a: { loss: value as any } }, ['a'], () => ({
    loss: baseline as any,
  }));
  expect(breaches).toEqual(fault ? [expect.stringContaining(fault)] : []);
});

test('an expected case needs its metrics, also when it goes by the last part of its name', () => {
  const suite: any = { cases: ['a', 'b'], shards: 1, metrics: { loss: { max: 1 } } };
  const cases = ['m::a', 'm::b'].map((name) => ({ name, status: 'passed' as const }));
  const results = { cases, metrics: { a: { loss: 0 } }, faults: [], hasReports: true };
  expect(judge(suite, results, {}, undefined, String).reasons).toEqual(['b: loss is missing']);
});
