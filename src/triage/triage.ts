import path from 'node:path';
import { Github } from '../adapters/github/api.js';
import { fileIssue } from '../adapters/github/threads.js';
import { canonicalJson } from '../base/canonical-json.js';
import { usageError } from '../base/errors.js';
import { writeAtomically, writeJson } from '../base/files/write.js';
import { hostArch, parseArchFlag } from '../base/names/platform.js';
import type { FlavorReleases } from '../catalog/releases/flavor-releases.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import { judgeSuiteStatus } from '../catalog/verdicts/suite-status.js';
import { findFlavor } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { stateFolder } from '../config/project/state-folder.js';
import { diffImages } from '../inspect/diff.js';
import { imageLabels } from '../oci/image.js';
import { withMock, type Run } from '../run/run.js';
import { selectSuites } from '../verify/selection.js';
import { bisect } from './bisect.js';
import { findCause } from './causes.js';
import { Checkpoint } from './checkpoint.js';
import { TRIAGE_VERSION, type TriageRelease, type TriageReport, type TriageResult } from './findings.js';
import { triageMarkdown } from './markdown.js';
import { ProbeRunner, type SuiteCheck } from './probe-runner.js';
import { readImage, releasesBetween, resolveEnds } from './releases.js';

export interface TriageOptions {
  readonly flavor: string;
  /** Default: the required ones. */
  readonly suites?: readonly string[];
  readonly arch?: readonly string[];
  /** A reference, tag, digest or date. Default: the verified tag. */
  readonly good?: string;
  /** Default: the moving tag. */
  readonly bad?: string;
  /** Where the report goes. Default: `.imgbuild/triage/<flavor>`. */
  readonly out?: string;
  readonly fileIssue?: boolean;
}

type Conclusion = Omit<TriageReport, 'version' | 'flavor' | 'probes' | 'testRuns'>;

export async function triageFlavor(run: Run, options: TriageOptions): Promise<TriageResult> {
  const { project, context, cwd } = run;
  const flavor = findFlavor(project, options.flavor);
  const checks = listChecks(flavor, options);
  // Hours of work must not end in a missing token.
  const github = options.fileIssue && !run.mock ? new Github(context) : undefined;
  const repository = github?.repository;
  const releases = run.releases.open(flavor);
  const folder = await stateFolder(project, 'triage', flavor.name);
  const question = canonicalJson([options.good, options.bad, options.suites, options.arch, run.mock]);
  const checkpoint = await Checkpoint.open(folder, question, () => resolveEnds(releases, options));
  if (checkpoint.isResumed) {
    const { good, bad } = checkpoint.notes;
    const message = `going on with the unfinished triage from ${good.name} to ${bad.name}. Give --good or --bad to start a new one`;
    context.emit({ type: 'notice', message });
  }
  const probes = new ProbeRunner(run, flavor, folder, checkpoint);

  const conclusion = await search(run, releases, probes, checks, checkpoint.notes);
  const report = {
    version: TRIAGE_VERSION,
    flavor: flavor.name,
    ...conclusion,
    probes: probes.probes,
    testRuns: probes.testRuns,
  } as const;
  const markdown = triageMarkdown(report);
  const [markdownFile = '', jsonFile = ''] = ['triage.md', 'triage.json'].map((name) =>
    path.resolve(cwd, options.out ?? folder, name),
  );
  await writeAtomically(markdownFile, markdown);
  await writeJson(jsonFile, report);
  await checkpoint.close();
  const message = { title: `${flavor.name} fails since ${report.firstBad.name}`, body: markdown };
  const issue =
    github && repository && report.cause !== 'unconfirmed'
      ? await fileIssue(github, `triage of ${flavor.name}`, 'auto-triage', message)
      : undefined;
  return { ...report, markdown, files: [markdownFile, jsonFile], issue };
}

function listChecks(flavor: Flavor, options: TriageOptions): SuiteCheck[] {
  const archs = options.arch?.length ? options.arch.map(parseArchFlag) : flavor.arch;
  const suites = selectSuites(flavor, options.suites).filter(({ required }) => required || options.suites?.length);
  const checks = suites.flatMap((suite) =>
    suite.arch
      .filter((arch) => archs.includes(arch))
      .flatMap((arch) => suite.cells.map((cell) => ({ suite, arch, cell }))),
  );
  if (checks.length === 0)
    throw usageError('no-suites', `${flavor.name} has no required suite for ${archs.join(', ')}`, {
      hint: 'Name one with --suite.',
    });
  return checks;
}

async function search(
  run: Run,
  releases: FlavorReleases,
  probes: ProbeRunner,
  checks: readonly SuiteCheck[],
  ends: { good: TriageRelease; bad: TriageRelease },
): Promise<Conclusion> {
  const nights = await releasesBetween(releases, ends.good, ends.bad);
  const unconfirmed = { cause: 'unconfirmed', lastGood: ends.good, firstBad: ends.bad } as const;
  let found: { check: SuiteCheck; reason?: string } | undefined;
  for (const check of await likeliestFirst(run, checks, ends.bad)) {
    const { outcome, reason } = await probes.test(
      `${ends.bad.name}, ${check.suite.name} ${check.arch} ${check.cell.name}`.trim(),
      ends.bad.ref,
      check,
    );
    if (outcome !== 'fail') continue;
    found = { check, reason };
    break;
  }
  if (!found)
    return { ...unconfirmed, summary: `${ends.bad.name} fails none of these suites, so there is nothing to look for.` };
  const { check } = found;
  const symptom = { suite: check.suite.name, arch: check.arch, cell: check.cell.name, reason: found.reason };
  if ((await probes.test(ends.good.name, ends.good.ref, check)).outcome !== 'pass') {
    const summary = `${ends.good.name} does not pass either, so the fault is older, or lies in the suite or the machine. Name an earlier end with --good.`;
    return { ...unconfirmed, symptom, summary, reproduce: probes.command(ends.good.ref, check) };
  }

  const places = await bisect(
    nights.length,
    async (place) => (await probes.test(nights[place]?.name ?? '', nights[place]?.ref ?? '', check)).outcome,
  );
  const [lastGood = ends.good, firstBad = ends.bad] = [nights[places.good], nights[places.bad]];
  const diff = await diffImages(run, {
    from: lastGood.ref,
    to: firstBad.ref,
    arch: [check.arch],
    commits: false,
  });
  const [good, bad] = await Promise.all(
    [lastGood, firstBad].map(async (night) => {
      const image = await readImage(run, night, check.arch);
      return image && imageLabels(image);
    }),
  );
  const [changes] = diff.platforms;
  const finding =
    good &&
    bad &&
    changes &&
    (await findCause({ run, flavor: releases.flavor, probes, check, good, bad, diff: changes }));
  const start = { symptom, lastGood, firstBad, diff, reproduce: probes.command(firstBad.ref, check) };
  return { ...start, ...(finding ?? { cause: 'other', summary: 'The two images cannot be compared.' }) };
}

/** Cells that are known to fail come first, and among equals, those that need no emulation. */
async function likeliestFirst(given: Run, checks: readonly SuiteCheck[], bad: TriageRelease): Promise<SuiteCheck[]> {
  const run = withMock(given, true);
  const ranked = await Promise.all(
    checks.map(async (check) => {
      const image = await readImage(run, bad, check.arch);
      const verdicts = image ? await verdictsOn(run.staging, image) : [];
      const { cells } = judgeSuiteStatus(
        { ...check.suite, cells: [check.cell] },
        await run.suiteDefinitions.hash(check.suite),
        verdicts,
      );
      return { check, rank: (cells[0]?.status === 'failed' ? 0 : 2) + (check.arch === hostArch() ? 0 : 1) };
    }),
  );
  return ranked.sort((left, right) => left.rank - right.rank).map(({ check }) => check);
}
