import { formatReference, parseReference } from '../base/names/reference.js';
import { hideCredentials, toWebUrl } from '../base/names/url.js';
import { LOCAL_BASE } from '../build/build-args.js';
import { Label, pinsIn, type Labels } from '../catalog/labels.js';
import { lineage, withNeededFlavors } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { expand } from '../config/project/variables.js';
import { describeChange } from '../inspect/diff-text.js';
import type { PlatformDiff } from '../inspect/differences.js';
import { openUpstreams } from '../run/pins/upstreams.js';
import type { Run } from '../run/run.js';
import { bisect } from './bisect.js';
import type { Suspect, TriageCause } from './findings.js';
import type { ProbeInputs, ProbeRunner, SuiteCheck } from './probe-runner.js';

/** Two neighbouring nights, of which the first passes and the second fails. */
export interface Regression {
  readonly run: Run;
  readonly flavor: Flavor;
  readonly probes: ProbeRunner;
  readonly check: SuiteCheck;
  readonly good: Labels;
  readonly bad: Labels;
  readonly diff: PlatformDiff;
}

interface SourceRange {
  readonly name: string;
  readonly url: string;
  readonly from: string;
  readonly to: string;
}

/** Rebuilds with today's recipes and patches, changing only the sources' commits and the base image. */
export async function findCause(facts: Regression): Promise<TriageCause> {
  const { probes, check, diff } = facts;
  const lines = listSourceRanges(facts);
  const inputsAfter = (steps: readonly Suspect[], labels = facts.bad): ProbeInputs => ({
    sourceOverrides: lines.map(
      ({ name, url, from }) => `${name}=${url}#${steps.findLast(({ source }) => source === name)?.id ?? from}`,
    ),
    cudaImage: findBaseOverride(labels, facts),
    date: facts.bad[Label.date],
  });
  const timeline = await listSuspects(
    lines.filter(({ from, to }) => from !== to),
    facts,
  );

  if (timeline.length > 0) {
    const rebuilt = await probes.buildAndTest("a rebuild of the bad release's sources", inputsAfter(timeline), check);
    if (rebuilt !== 'fail')
      return elsewhere(
        diff,
        `A rebuild from the bad release's sources and base ${rebuilt === 'pass' ? 'passes' : 'does not build'}, so triage cannot tell whether a source is at fault.`,
      );
    const before = await probes.buildAndTest(
      "the good release's sources, on the bad release's base image",
      inputsAfter([]),
      check,
    );
    if (before === 'unknown')
      return elsewhere(
        diff,
        "The good release's sources no longer build, so triage cannot tell whether a source is at fault.",
      );
    if (before === 'pass') {
      const describeStep = (step: Suspect | undefined): string => `${step?.source ?? ''} ${step?.id.slice(0, 7) ?? ''}`;
      const { good, bad } = await bisect(timeline.length + 1, (place) =>
        probes.buildAndTest(`up to ${describeStep(timeline[place - 1])}`, inputsAfter(timeline.slice(0, place)), check),
      );
      const suspects = timeline.slice(good, bad);
      const reproduce = probes.command(inputsAfter(timeline.slice(0, bad)), check);
      if (suspects.length === 1)
        return {
          cause: 'commit',
          suspects,
          reproduce,
          summary: `The first bad commit is ${describeStep(suspects[0])}: ${suspects[0]?.subject ?? ''}`,
        };
      return {
        cause: 'range',
        suspects,
        reproduce,
        summary: `One of ${suspects.length} commits is at fault, up to ${describeStep(suspects.at(-1))}. The others do not build.`,
      };
    }
  }
  if (
    diff.base &&
    (await probes.buildAndTest(
      "a rebuild of the good release's sources and base image",
      inputsAfter([], facts.good),
      check,
    )) === 'pass'
  ) {
    return {
      cause: 'base',
      summary: `No source is at fault: the base image is. It went from ${diff.base.from ?? 'none'} to ${diff.base.to ?? 'none'}.`,
    };
  }
  return elsewhere(diff, 'No source is at fault.');
}

function elsewhere({ base, patches, env, layers }: PlatformDiff, start: string): TriageCause {
  const changes = [
    ...(base ? ['the base image'] : []),
    ...patches.map(({ name }) => `the patch ${name}`),
    ...env.filter(({ name }) => name !== 'BUILD_DATE').map((change) => describeChange('env', change, 40)),
    ...(layers.added.length > 0
      ? [
          `the layers from "${layers.added[0]?.step?.slice(0, 80) ?? 'an unnamed step'}" on, which suggests a changed Dockerfile or an unpinned package`,
        ]
      : []),
  ];
  return {
    cause: 'other',
    summary: `${start} What else changed: ${changes.slice(-8).join('; ') || 'nothing that the images show'}.`,
  };
}

/** The sources of today's flavor that the bad night has a commit for. */
function listSourceRanges({ flavor, good, bad }: Regression): SourceRange[] {
  const [before, after] = [pinsIn(good), pinsIn(bad)];
  return [...new Set(withNeededFlavors(flavor).flatMap(({ sources }) => sources))].flatMap(
    ({ name, url: own = '' }) => {
      const { url, commit: to } = after[name] ?? {};
      // An empty URL stands for the manifest's, which may hold a login that no report should.
      return to === undefined
        ? []
        : [{ name, url: url === hideCredentials(own) ? '' : (url ?? ''), from: before[name]?.commit ?? to, to }];
    },
  );
}

/** All sources' commits in the order of time, since a commit often needs the other sources as they were that hour. */
async function listSuspects(lines: readonly SourceRange[], { run, flavor }: Regression): Promise<Suspect[]> {
  const upstreams = openUpstreams(run);
  const sources = withNeededFlavors(flavor).flatMap((each) => each.sources);
  const lists = lines.map(async ({ name, url: given, from, to }) => {
    const url = given || (sources.find((source) => source.name === name)?.url ?? '');
    const commits = await upstreams.commitsBetween(name, url, from, to);
    let time = 0;
    // A pin that moved backwards is one step.
    return (
      commits.length > 0 ? commits : [{ id: to, date: '', author: '', subject: `back from ${from.slice(0, 7)}` }]
    ).map((commit) => {
      time = Math.max(time, Date.parse(commit.date) || 0);
      const page = toWebUrl(url);
      return { time, suspect: { ...commit, source: name, url: page && `${page}/commit/${commit.id}` } };
    });
  });
  return (await Promise.all(lists))
    .flat()
    .sort((left, right) => left.time - right.time)
    .map(({ suspect }) => suspect);
}

function findBaseOverride(labels: Labels, { run: { project, context }, flavor }: Regression): string | undefined {
  const base = labels[Label.rootImage] ?? labels[Label.base];
  const configured = lineage(flavor)[0]?.image;
  if (!base?.startsWith(`${LOCAL_BASE}@`)) return base;
  if (!configured) return undefined;
  // A layout's path is not in the label.
  const { repository } = parseReference(expand(configured, context.env), project.home);
  return formatReference({ repository, digest: parseReference(base).digest });
}
