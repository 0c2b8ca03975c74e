import path from 'node:path';
import pLimit from 'p-limit';
import { usageError } from '../base/errors.js';
import { relativeName } from '../base/files/tree.js';
import { writeAtomically, writeJson } from '../base/files/write.js';
import { runTime } from '../base/time.js';
import { DEFAULT_NIGHTS } from '../catalog/releases/trends.js';
import { selectFlavors } from '../config/project/graph.js';
import { ProjectSecrets } from '../config/project/secrets.js';
import { stateFolder } from '../config/project/state-folder.js';
import type { Run } from '../run/run.js';
import type { Work } from '../run/status.js';
import { renderBadges } from './badges.js';
import { readRecordedBuilds } from './builds.js';
import { collectFlavor } from './collect.js';
import { renderDashboard } from './dashboard/page.js';
import { judgeGate, parseNeeds } from './gate.js';
import { writeResults } from './results.js';
import { SITREP_VERSION, type Sitrep } from './sitrep.js';
import { StatusReader } from './status/reader.js';
import { renderSummary } from './summary.js';

const FLAVORS_AT_ONCE = 4;

export interface ReportOptions {
  /** Default: `.imgbuild/report`. */
  readonly out?: string;
  /** Default: all. */
  readonly flavors?: readonly string[];
  /** The folder of records. Default: `.imgbuild/records`. */
  readonly records?: string;
  /** Only this run's records count, and all that it planned must be there. */
  readonly lock?: string;
  /** The report's date, at which the trends end. Default: the run's. */
  readonly date?: string;
  /** How many dated tags the trends cover. Default: 30. */
  readonly nights?: number;
  /** GitHub's `needs` context, as JSON. A job that failed or was cancelled fails the gate. */
  readonly needs?: string;
}

export interface ReportResult extends Sitrep {
  readonly folder: string;
  /** What was written, relative to the folder. */
  readonly files: readonly string[];
  /** The content of `summary.md`. */
  readonly markdown: string;
}

/** Writes nothing to any registry. */
export async function writeReport(run: Run, options: ReportOptions): Promise<ReportResult> {
  return (await reportOnRun(run, options, [])).report;
}

/** `known` is the work that this process has seen. Also gives the work that fails the gate. */
export async function reportOnRun(
  run: Run,
  options: ReportOptions,
  known: readonly Work[],
): Promise<{ report: ReportResult; work: readonly Work[] }> {
  const { project, cwd, context } = run;
  const { nights = DEFAULT_NIGHTS } = options;
  if (!Number.isInteger(nights) || nights < 1)
    throw usageError('invalid-option', `--nights takes a whole number above zero, not ${nights}`);
  const jobs = parseNeeds(options.needs);
  const selected = new Set(selectFlavors(project, options.flavors));
  const recordedRun = await readRecordedBuilds(run, options.records);
  const { date } = runTime(project.timezone, options.date ?? run.lock?.date ?? recordedRun?.date);

  const warnings = new Set<string>();
  const warn = (message: string): void => {
    if (!warnings.has(message)) context.emit({ type: 'warning', message });
    warnings.add(message);
  };
  const until = options.date === undefined ? undefined : date;
  const redact = (await ProjectSecrets.read(project, context.env)).redactor([]);
  const reader = new StatusReader(run);
  const reportContext = { run, recordedRun, known, date, nights, until, warn, redact, reader };
  const collected = await pLimit(FLAVORS_AT_ONCE).map(
    [...project.flavors.values()].filter((flavor) => selected.has(flavor)),
    (flavor) => collectFlavor(reportContext, flavor),
  );
  const folder = options.out === undefined ? await stateFolder(project, 'report') : path.resolve(cwd, options.out);
  const kept = collected.flatMap((each) => each.kept);
  const results = await writeResults(folder, kept, {
    signal: context.signal,
    warn,
    isUploaded: context.ci.isGithubActions,
  });

  const flavors = collected.map(({ report }) => report);
  const artifacts = [...selected].flatMap((flavor) => recordedRun?.listArtifacts(flavor) ?? []);
  const others = [...artifacts, ...known.filter(({ kind }) => kind !== 'build')];
  const { ok, problems, otherProblems, work } = judgeGate(flavors, jobs, others);
  const sitrep: Sitrep = {
    version: SITREP_VERSION,
    ok,
    date,
    source: recordedRun ? 'records' : 'tags',
    mock: run.mock,
    runUrl: context.ci.runUrl,
    problems,
    otherProblems,
    warnings: [...warnings].sort(),
    jobs,
    flavors,
  };
  const markdown = renderSummary(sitrep);
  const files = [...(await writePages(folder, sitrep, markdown)), ...results.map((file) => relativeName(folder, file))];
  return { report: { ...sitrep, folder, files, markdown }, work };
}

async function writePages(folder: string, sitrep: Sitrep, markdown: string): Promise<string[]> {
  const pages = new Map<string, string | object>([
    ['index.html', renderDashboard(sitrep)],
    ['summary.md', markdown],
    ['sitrep.json', sitrep],
    ...[...renderBadges(sitrep)].map(([name, badge]) => [`badges/${name}`, badge] as const),
  ]);
  await pLimit(16).map(pages, ([name, content]) => {
    const file = path.join(folder, name);
    return typeof content === 'string' ? writeAtomically(file, content) : writeJson(file, content);
  });
  return [...pages.keys()];
}
