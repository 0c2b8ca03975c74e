import { markdownCode, markdownTable, markdownText } from '../base/markdown.js';
import { shortDigest } from '../base/names/digest.js';
import { printable } from '../base/text.js';
import type { Sitrep, Status } from './sitrep.js';
import { describeCell, describeState, listCells, listNotes, listStages } from './status/wording.js';
import {
  buildFacts,
  buildLabel,
  listFindings,
  headline,
  describeScope,
  overallStatus,
  suiteLabel,
  type ReportFinding,
} from './wording.js';

const MOST_CASES = 10;
const MARKS: Record<Status, string> = {
  passed: '✅',
  failed: '❌',
  pending: '⏳',
  cancelled: '🚫',
  blocked: '⛔',
  skipped: '➖',
};

/** The report in GitHub's Markdown. What went wrong comes first, since a long job summary is cut short. */
export function renderSummary(sitrep: Sitrep): string {
  const findings = listFindings(sitrep);
  const rows = sitrep.flavors.flatMap(({ name, experimental, builds, suites }) =>
    builds.map((build) => [
      experimental ? `${name} (experimental)` : name,
      build.arch,
      `${MARKS[build.status]} ${[buildLabel(build), ...buildFacts(build)].join(', ')}`,
      suites
        .filter(({ arch }) => arch === build.arch)
        .map((each) => `${MARKS[each.status]} ${each.suite}: ${suiteLabel(each)}${each.flaky ? ', flaky' : ''}`)
        .join('\n'),
    ]),
  );
  const tags = sitrep.flavors.flatMap((flavor) =>
    flavor.tags.flatMap(({ repository, tag, digest, release }) =>
      digest ? [[`${repository}:${tag}`, release ?? '', shortDigest(digest)]] : [],
    ),
  );
  const tagTable = markdownTable(['Tag', 'Release', 'Digest'], tags);
  const overall = overallStatus(sitrep);
  const blocks = [
    `## ${overall === 'cancelled' ? '⚠️' : MARKS[sitrep.ok ? 'passed' : 'failed']} ${headline(sitrep)}`,
    `${describeScope(sitrep)}, ${sitrep.date}.`,
    findings.flatMap(renderFinding).join('\n'),
    markdownTable(['Flavor', 'Arch', 'Build', 'Suites'], rows),
    renderReleases(sitrep),
    tags.length > 0 ? `<details><summary>Tags</summary>\n\n${tagTable}\n\n</details>` : '',
    sitrep.warnings.map((warning) => `- ⚠️ ${markdownText(warning)}`).join('\n'),
  ];
  return `${printable(blocks.filter(Boolean).join('\n\n'))}\n`;
}

function renderReleases({ flavors }: Sitrep): string {
  const all = flavors.flatMap(({ releases }) => releases ?? []);
  if (all.every(({ latest, unread }) => !latest && unread.length === 0)) return '';
  const rows = all.map((status) => {
    const notes = listNotes(status).map(({ kind, text }) => `${kind}: ${text}`);
    return [status.flavor, ...listCells(status).map(describeCell), notes.join('\n') || describeState(status)];
  });
  return markdownTable(['Flavor', ...listStages(all).map(markdownText), 'State'], rows);
}

function renderFinding(finding: ReportFinding): string[] {
  const { title, status, label, excuse, reasons, failing, failed, commands = [] } = finding;
  const cases = failing
    .slice(0, MOST_CASES)
    .map(({ cell, name, message }) => `${name}${cell ? ` (${cell})` : ''}${message ? `: ${firstLine(message)}` : ''}`);
  const more = failed > cases.length ? [`and ${failed - cases.length} more`] : [];
  return [
    `- ${label && status === 'cancelled' ? '⚠️' : MARKS[status]} **${markdownText(title)}** ${label ?? status}${excuse ? ` (${excuse})` : ''}`,
    // At the start of a list item, these would begin a heading or another list.
    ...[...reasons, ...cases, ...more].map(
      (line) => `  - ${markdownText(line.trim()).replace(/^([#+-])|^(\d+)([.)])/, '$2\\$1$3')}`,
    ),
    ...(commands.length > 0 ? [markdownCode(commands.join('\n')).replace(/^/gm, '  ')] : []),
  ];
}

function firstLine(text: string): string {
  return text.trim().replace(/\n.*/s, '');
}
