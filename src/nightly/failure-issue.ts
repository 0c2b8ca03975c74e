import { Github } from '../adapters/github/api.js';
import { fileIssue, type Thread } from '../adapters/github/threads.js';
import { unique } from '../base/collections.js';
import { describeError, ImgbuildError } from '../base/errors.js';
import { markdownCode, markdownText } from '../base/markdown.js';
import { formatReference, parseReference } from '../base/names/reference.js';
import { findFlavor } from '../config/project/graph.js';
import { describeDiff } from '../inspect/diff-text.js';
import { diffImages } from '../inspect/diff.js';
import { RunBuilds } from '../run/builds.js';
import type { Run } from '../run/run.js';
import { describeWork, type Work } from '../run/status.js';
import { describeSource } from '../sources/land.js';

const MOST_LISTED = 50;

/** Opens the one issue for failed runs, or comments on it. */
export async function fileFailure(run: Run, problems: readonly Work[]): Promise<Thread> {
  const github = new Github(run.context);
  const builds = await RunBuilds.read(run);
  const failing = unique(
    problems.flatMap((work) =>
      (work.kind === 'build' || work.kind === 'suite') && work.status === 'failed' ? [work.flavor] : [],
    ),
  );
  const moved = (run.lock?.bump ?? [])
    .filter(({ result }) => result.status === 'moved')
    .map(({ result }) => describeSource(result));
  const lines = problems.map(describeWork);
  const sections = [
    lines
      .slice(0, MOST_LISTED)
      .map((line) => `- ${markdownText(line)}`)
      .join('\n'),
    run.context.ci.runUrl,
    moved.length > 0 && `#### Pins that this run moved\n\n${moved.join('\n')}`,
    ...(await Promise.all(failing.map((name) => describeFlavor(run, name, builds)))),
  ];
  return fileIssue(github, 'failed run', 'nightly-failure', {
    title: `The run of ${run.date} failed`,
    body: sections.filter(Boolean).join('\n\n'),
  });
}

async function describeFlavor(run: Run, name: string, builds: RunBuilds): Promise<string> {
  const flavor = findFlavor(run.project, name);
  const built = flavor.arch.map((arch) => builds.find(flavor, 'final', arch).record).find((record) => record?.ref);
  const parts = [`#### ${name}`];
  try {
    const releases = run.releases.open(flavor);
    const digest = await releases.verifiedDigest();
    if (digest && built?.ref) {
      const [from, to] = [
        formatReference({ repository: releases.store.repository, digest }),
        formatReference(parseReference(built.ref, run.project.home)),
      ];
      parts.push(
        'Against the verified image:',
        markdownCode(describeDiff(await diffImages(run, { from, to, arch: [built.arch], commits: false }))),
      );
    } else {
      parts.push(
        digest ? 'No image was built to compare with the verified one.' : 'There is no verified image to compare with.',
      );
    }
  } catch (error) {
    if (!(error instanceof ImgbuildError)) throw error;
    parts.push(markdownText(`There is no diff: ${describeError(error)}`));
  }
  return [
    ...parts,
    markdownCode(flavor.tests.length > 0 ? `imgbuild triage ${name}` : `imgbuild flavor ${name} --mock`),
  ].join('\n\n');
}
