import { isObject, parseObject } from '../../oci/parse-manifest.js';
import type { TestCase } from '../../catalog/verdicts/verdict.js';

/** pytest-reportlog's lines. Throws what is wrong with a damaged file. */
export function readReportLog(text: string): TestCase[] {
  const cases = new Map<string, TestCase>();
  const hasFailure = (): boolean => [...cases.values()].some(({ status }) => status === 'failed');
  let openSessions = 0;
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    if (line.trim() === '') continue;
    const report = parseObject(line) ?? parseObject(withoutNonFinite(line));
    if (!report) throw new Error(`line ${index + 1} is not JSON`);
    const { $report_type: type, nodeid, when, outcome, duration, exitstatus } = report;
    const name = typeof nodeid === 'string' && nodeid ? nodeid : `line ${index + 1}`;
    if (type === 'SessionStart') openSessions++;
    if (type === 'SessionFinish') openSessions--;
    // 1 is "tests failed", which the cases show themselves, unless a subtest or a plugin was the cause.
    if (type === 'SessionFinish' && Number(exitstatus) > (hasFailure() ? 1 : 0)) {
      cases.set('pytest', { name: 'pytest', status: 'failed', message: `exit status ${Number(exitstatus)}` });
    }
    if (type !== 'TestReport' && type !== 'CollectReport') continue;
    if (cases.get(name)?.status === 'failed') continue;
    const seconds = typeof duration === 'number' && Number.isFinite(duration) ? duration : undefined;
    if (outcome === 'failed')
      cases.set(name, { name, status: 'failed', seconds, message: extractMessage(report.longrepr) });
    else if (outcome === 'skipped') cases.set(name, { name, status: 'skipped' });
    else if (outcome === 'passed' && when === 'call') cases.set(name, { name, status: 'passed', seconds });
  }
  if (openSessions > 0) throw new Error('it ends before pytest did');
  return [...cases.values()];
}

function extractMessage(longrepr: unknown): string | undefined {
  const message = isObject(longrepr) && isObject(longrepr.reprcrash) ? longrepr.reprcrash.message : longrepr;
  return typeof message === 'string' ? message : undefined;
}

/** Python writes NaN and Infinity into JSON, which has no such words. */
export function withoutNonFinite(json: string): string {
  return /NaN|Infinity/.test(json)
    ? json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?Infinity|NaN/g, (token) => (token.startsWith('"') ? token : 'null'))
    : json;
}
