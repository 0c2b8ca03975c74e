import { markdownCode, markdownTable, markdownText } from '../base/markdown.js';
import { count } from '../base/text.js';
import { describeDiff } from '../inspect/diff-text.js';
import { OUTCOMES } from './probe-runner.js';
import type { TriageReport } from './findings.js';

export function triageMarkdown(report: TriageReport): string {
  const { flavor, summary, symptom, lastGood, firstBad, suspects = [], reproduce, diff, probes, testRuns } = report;
  const facts = [
    ...(symptom
      ? [['Failing', `${[symptom.suite, symptom.arch, symptom.cell].join(' ').trim()}: ${symptom.reason ?? ''}`]]
      : []),
    ['Good', `${lastGood.name} (${lastGood.ref})`],
    ['Bad', `${firstBad.name} (${firstBad.ref})`],
  ];
  const commits = suspects.map(
    ({ source, id, subject, author, url }) =>
      `- ${markdownText(`${source} ${id}: ${subject} (${author})`)}${url ? ` <${encodeURI(url)}>` : ''}`,
  );
  const steps = probes.map(({ what, outcome, reused }) => [
    what,
    `${OUTCOMES[outcome]}${reused ? ' (known already)' : ''}`,
  ]);
  const sections = [
    `## Triage of ${flavor}`,
    markdownText(summary),
    commits.join('\n'),
    facts.map(([name = '', text = '']) => `- **${name}:** ${markdownText(text)}`).join('\n'),
    reproduce && `### Reproduce\n\n${markdownCode(reproduce)}`,
    diff && `### What changed between the two images\n\n${markdownCode(describeDiff(diff))}`,
    `### Steps, with ${count(testRuns, 'test run')}\n\n${markdownTable(['Image', 'Result'], steps)}`,
  ];
  return `${sections.filter(Boolean).join('\n\n')}\n`;
}
