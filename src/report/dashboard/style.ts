const COLOURS = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2028; --soft: #5b6573; --rule: #dfe3e8; --edge: #aab2bd;
  --passed: #17753a; --failed: #c5221f; --cancelled: #946200; --link: #1a5fd0;
  --s0: #1f66d6; --s1: #c85f00; --s2: #0b8578; --s3: #8a4bd1; --s4: #b8337f; --s5: #667080; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0e1116; --card: #171b22; --ink: #e6eaf0; --soft: #9aa5b4; --rule: #2b323c; --edge: #545e6c;
    --passed: #4cc471; --failed: #ff7a70; --cancelled: #e3b341; --link: #77b0ff;
    --s0: #6aa7ff; --s1: #ffa24d; --s2: #3ccbb9; --s3: #bf94ff; --s4: #f783c1; --s5: #a3adba; }
}
.passed { --tone: var(--passed); } .failed { --tone: var(--failed); }
.pending, .cancelled, .blocked { --tone: var(--cancelled); } .skipped { --tone: var(--soft); }
.s0 { --tone: var(--s0); } .s1 { --tone: var(--s1); --dash: 5 3; } .s2 { --tone: var(--s2); --dash: 1 3; }
.s3 { --tone: var(--s3); --dash: 8 3 1 3; } .s4 { --tone: var(--s4); --dash: 3 5; } .s5 { --tone: var(--s5); --dash: 10 4; }`;

const PAGE = `
* { box-sizing: border-box; }
body { max-width: 1240px; margin: 0 auto; padding: 28px 24px 48px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif; overflow-wrap: anywhere; }
h1, h2, p, ul, dl, dd, figure, pre { margin: 0; padding: 0; list-style: none; }
a { color: var(--link); } b { font-weight: 600; } small { color: var(--soft); font-size: 12.5px; }
code, pre { font: 12.5px/1.5 ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace; }
header { display: flex; flex-wrap: wrap; gap: 12px 40px; justify-content: space-between; align-items: end; }
h1 { display: flex; gap: 12px; align-items: center; font-size: 26px; letter-spacing: -.01em; }
h1 .icon { width: 26px; height: 26px; }
header p, dt { color: var(--soft); } dl { display: flex; flex-wrap: wrap; gap: 8px 32px; } dt { font-size: 12.5px; }
section { margin-top: 24px; min-width: 0; } h2 { margin-bottom: 8px; font-size: 15px; }
.card { background: var(--card); border: 1px solid var(--rule); border-radius: 10px; overflow: auto; }
.card > * + :is(details, p) { border-top: 1px solid var(--rule); }
.empty, .warning { padding: 12px 16px; color: var(--soft); } .warning::before { content: "Warning: "; font-weight: 600; }
.pill { padding: 0 6px; border: 1px solid var(--rule); border-radius: 9px; color: var(--soft); font-size: 11px; font-weight: 400; white-space: nowrap; }
summary { padding: 10px 16px; cursor: pointer; display: flex; gap: 8px; align-items: baseline; list-style: none; }
summary::-webkit-details-marker { display: none; }
summary::after { content: ""; flex: none; align-self: center; margin-left: auto; width: 7px; height: 7px; border: solid var(--soft); border-width: 0 1.5px 1.5px 0; rotate: -45deg; }
[open] > summary::after { rotate: 45deg; } summary:hover { background: var(--page); }
.symbols { position: absolute; width: 0; height: 0; } .icon { flex: none; width: 14px; height: 14px; }
use { fill: var(--tone); } .cut, .line { fill: none; stroke: var(--card); stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round; }
.line { stroke: var(--tone); }`;

const OVERVIEW = `
.overview { display: flex; gap: 0 20px; } .overview section { display: flex; flex-direction: column; }
#attention { flex: 1 1 400px; } #family { flex: 0 1 auto; } #family:only-child { flex: 1; }
#family .card { flex: 1; display: flex; flex-direction: column; justify-content: center; padding: 16px; } .findings { flex: auto; max-height: 560px; }
.finding { display: flex; gap: 8px; padding: 10px 16px; } .finding .icon { align-self: start; margin-top: 3px; }
.findings ul { display: grid; gap: 6px; padding: 0 16px 12px 38px; } .reason { color: var(--soft); font-size: 13px; white-space: pre-wrap; }
pre { max-height: 9em; margin-top: 2px; padding: 4px 8px; overflow: auto; border-radius: 6px; background: var(--page); font-size: 12px; white-space: pre-wrap; }
.output { display: flex; flex-direction: column-reverse; max-height: 12em; margin-top: 2px; overflow: auto; border-radius: 6px; }
.output pre { flex: none; max-height: none; margin: 0; } .command { display: block; margin-top: 4px; padding: 4px 8px; border-radius: 6px; background: var(--page); font-size: 12px; user-select: all; }
.graph { display: block; max-width: 100%; } .tree + .outline { display: none; }
.edge { fill: none; stroke: var(--edge); stroke-width: 1.5; stroke-linejoin: round; }
.uses { stroke: var(--link); stroke-dasharray: 4 3; } .arrow { fill: var(--link); } .legend { display: block; margin-top: 10px; }
.node rect { fill: color-mix(in srgb, var(--tone) 7%, var(--card)); stroke: color-mix(in srgb, var(--tone) 50%, var(--card)); }
.node.failed rect { stroke: var(--tone); stroke-width: 2; } .node:is(.skipped, .blocked) rect { stroke-dasharray: 4 3; }
.node:hover rect { stroke: var(--tone); } .name { fill: var(--ink); font-weight: 600; } .note { fill: var(--tone); font-size: 12px; }`;

const TABLES = `
table { width: 100%; border-collapse: collapse; } th, td { padding: 8px 16px; text-align: left; vertical-align: baseline; }
thead th { color: var(--soft); font-size: 12.5px; font-weight: 400; } thead th:first-child { width: 180px; } tbody th { font-weight: 600; overflow-wrap: break-word; }
.status tbody tr, .tags tbody { border-top: 1px solid var(--rule); } .status td { width: 42%; min-width: 400px; } tr:target { background: var(--page); }
.status li { display: grid; grid-template-columns: 14px minmax(0, 3fr) minmax(0, 5fr) minmax(0, 4.5fr); gap: 8px; align-items: baseline; padding: 1px 0; }
.status .icon { align-self: start; margin-top: 3px; } .status td, .status tbody th { vertical-align: top; }
.status li b { color: var(--tone); } .status :is(.passed, .skipped) b { font-weight: 400; }
.releases tbody tr { border-top: 1px solid var(--rule); } .releases :is(td, tbody th) { vertical-align: top; } .releases td:last-child { min-width: 220px; }
.releases thead th { white-space: nowrap; } .releases li { display: flex; gap: 8px; } .releases .icon { margin-top: 3px; } .releases li b { color: var(--tone); }
caption { padding: 10px 16px 0; color: var(--soft); text-align: left; }
.tag { display: inline-block; margin: 1px 0; padding: 0 6px; border: 1px solid var(--rule); border-radius: 5px; background: var(--page); }
.verified { border-color: var(--passed); color: var(--passed); background: none; } .tags tr + tr td { padding-top: 0; }
@media (min-width: 1001px) { :is(.tags, .releases) td[data-label] { white-space: nowrap; } }`;

const CHARTS = `
.trend summary { flex-wrap: wrap; } .trend summary b { min-width: 172px; } .trend summary small { min-width: 7em; }
.strip { display: flex; gap: 3px; align-self: center; } .strip .icon { display: block; width: 11px; height: 11px; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)); gap: 20px 24px; padding: 4px 16px 16px; }
figcaption { font-size: 13px; } .chart { display: block; width: 100%; margin-top: 4px; overflow: visible; }
.chart text { fill: var(--soft); font-size: 10.5px; } .grid { stroke: var(--rule); }
.series { fill: none; stroke: var(--tone); stroke-width: 1.7; stroke-dasharray: var(--dash, none); stroke-linecap: round; stroke-linejoin: round; }
.chart circle { fill: transparent; stroke: transparent; stroke-width: 6; } .chart :is(.end, circle:hover) { fill: var(--tone); }
figure li { display: flex; gap: 8px; align-items: center; font-size: 12.5px; } figure li span { flex: 1; color: var(--soft); }
figure li svg { flex: none; width: 20px; height: 8px; } figure li :is(b, small) { flex: none; font-variant-numeric: tabular-nums; }`;

const NARROW = `
@media (max-width: 1080px) { .overview { display: block; } .findings { max-height: none; } }
@media (max-width: 1000px) {
  thead { display: none; } table, caption, tbody, tr, th, td { display: block; }
  th, td, .tags tr + tr td { padding: 2px 16px; } tr { padding: 8px 0; } .status td { width: auto; min-width: 0; } td:empty { display: none; }
  td[data-label]::before { content: attr(data-label) " "; color: var(--soft); font-size: 12.5px; } caption { padding-bottom: 10px; }
}
@media (max-width: 640px) {
  body { padding: 16px 12px 32px; } h1 { font-size: 22px; } .tree { display: none; } .tree + .outline { display: block; }
  .status li { display: flex; flex-wrap: wrap; gap: 0 8px; } .status li small { margin-left: auto; }
  .trend summary b { min-width: 0; } .strip { order: 1; width: 100%; gap: 1px; } .strip .icon { width: 9px; height: 9px; }
}`;

export const STYLE = [COLOURS, PAGE, OVERVIEW, TABLES, CHARTS, NARROW].join('');
