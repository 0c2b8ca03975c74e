import type { Sitrep, Status } from '../sitrep.js';
import { listFindings, headline, describeScope, countStatuses, overallStatus, type ReportFinding } from '../wording.js';
import { withVariantsFolded } from './folds.js';
import { familyGraph } from './graph.js';
import { Markup, markup } from './html.js';
import { icon, ICONS } from './icons.js';
import { releaseTable } from './releases.js';
import { STYLE } from './style.js';
import { statusTable, tagTable } from './tables.js';
import { trends } from './trends.js';

const MOST_OPEN = 2;

/** One file with no script. Its policy lets it load and run nothing, should some text ever get past the escaping. */
export function renderDashboard(sitrep: Sitrep): string {
  const { flavors, date, warnings } = sitrep;
  const findings = listFindings(sitrep);
  const [final, mealkit] = (['final', 'mealkit'] as const).map((stage) =>
    withVariantsFolded(flavors, (some) => tagTable(some, stage)),
  );
  const releases = withVariantsFolded(flavors, releaseTable);
  const attention = markup`<section id="attention"><h2>Needs attention</h2><div class="card findings">
    ${findings.map(finding)}${warnings.map((warning) => markup`<p class="warning">${warning}</p>`)}
  </div></section>`;
  return markup`<!doctype html>
    <html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
    <meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
    <title>${headline(sitrep)} &middot; ${date} &middot; imgbuild</title><style>${new Markup(STYLE)}</style></head>
    <body>${ICONS}${header(sitrep)}<main>
    <div class="overview">
      ${findings.length + warnings.length > 0 && attention}
      <section id="family"><h2>Family</h2><div class="card">${familyGraph(flavors)}</div></section>
    </div>
    ${releases && markup`<section id="releases"><h2>Releases</h2><div class="card">${releases}</div></section>`}
    <section id="status"><h2>Builds and suites</h2><div class="card">${withVariantsFolded(flavors, statusTable)}</div></section>
    <section id="trends"><h2>Trends</h2><div class="card">
      ${withVariantsFolded(flavors, trends) ?? markup`<p class="empty">Trends begin with the first dated tag.</p>`}
    </div></section>
    <section id="tags"><h2>Tags</h2><div class="card">
      ${final ?? markup`<p class="empty">Nothing is published.</p>`}
      ${mealkit && markup`<details><summary><b>Mealkits</b></summary>${mealkit}</details>`}
    </div></section>
    </main></body></html>
  `.text;
}

function header(sitrep: Sitrep): Markup {
  const { date, runUrl, flavors, jobs } = sitrep;
  const tally = (title: string, items: readonly { status: Status }[]): Markup | false =>
    items.length > 0 && markup`<div><dt>${title}</dt><dd>${countStatuses(items)}</dd></div>`;
  const [builds, suites] = [flavors.flatMap((each) => each.builds), flavors.flatMap((each) => each.suites)];
  return markup`<header>
    <div><h1>${icon(overallStatus(sitrep), headline(sitrep))}${headline(sitrep)}</h1>
    <p>${date} &middot; ${describeScope(sitrep)}${/^https?:\/\//.test(runUrl ?? '') && markup` &middot; <a href="${runUrl}">Workflow run</a>`}</p></div>
    <dl>${tally('Builds', builds)}${tally('Suites', suites)}${tally('Jobs', jobs)}</dl>
  </header>`;
}

function finding(found: ReportFinding, index: number): Markup {
  const { title, status, label = status, excuse, reasons, failing, failed, output, commands = [] } = found;
  const head = markup`${icon(status, label)}<span><b>${title}</b> ${label}${excuse && markup` <span class="pill">${excuse}</span>`}</span>`;
  if (reasons.length + failing.length + commands.length === 0 && !output) return markup`<p class="finding">${head}</p>`;
  const cases = failing.map(
    ({ cell, name, message }) =>
      markup`<li><code class="case">${name}</code> <small>${cell}</small>${message && markup`<pre>${message}</pre>`}</li>`,
  );
  return markup`<details${index < MOST_OPEN && ' open'}><summary class="finding">${head}</summary><ul>
    ${reasons.map((reason) => markup`<li class="reason">${reason}</li>`)}${cases}
    ${failed > failing.length && markup`<li class="reason">and ${failed - failing.length} more</li>`}
    ${output && markup`<li><small>The end of the output</small><div class="output"><pre>${output}</pre></div></li>`}
    ${commands.length > 0 && markup`<li><small>To look into it</small>${commands.map((line) => markup`<code class="command">${line}</code>`)}</li>`}
  </ul></details>`;
}
