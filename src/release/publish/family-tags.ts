import { unique } from '../../base/collections.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import { selectFlavors } from '../../config/project/graph.js';
import { rankTags, readGitContextForTags, type Candidate, type TargetTags } from '../../config/project/tagging.js';
import { describeNote } from '../../config/tags/evaluate.js';
import { routeRepository } from '../../run/access.js';
import { forFlavor, type Run } from '../../run/run.js';
import { readExpectedValues } from './expected-values.js';
import { checkedRevision } from './options.js';
import { reportNotes, reportTies } from './tag-notes.js';

export interface TagsOptions {
  readonly flavors?: readonly string[];
  readonly date?: string;
  readonly lock?: string;
  readonly revision?: number;
  readonly explain?: boolean;
}

export interface ImageTags {
  readonly flavor: string;
  readonly stage: Stage;
  readonly repository: string;
  /** What `publish` writes, highest priority first. */
  readonly tags: readonly string[];
  /** What `promote` writes. */
  readonly verified: readonly string[];
  /** The tags that `publish` will add once the image is built, such as `<facts.python>-slim`. Absent if there are none. */
  readonly pending?: readonly string[];
  /** With `explain`: a line for each tag that was asked for, and each rule that gave none. */
  readonly explanation?: readonly string[];
}

export async function familyTags(run: Run, options: TagsOptions): Promise<{ images: ImageTags[] }> {
  const { project, context, date, time } = run;
  const flavors = new Set(selectFlavors(project, options.flavors));
  const facts = {
    date,
    time,
    checkout: await readGitContextForTags(project, context),
    revision: checkedRevision(options.revision),
    valuesOf: await readExpectedValues(run, [...flavors]),
  };
  const images: ImageTags[] = [];
  const shown: TargetTags[] = [];
  for (const mock of [false, true]) {
    const goesHere = (flavor: TargetTags['flavor']): boolean =>
      flavors.has(flavor) && mock === forFlavor(run, flavor).mock;
    if (![...flavors].some(goesHere)) continue;
    const { released, verified } = await rankTags(project, facts, mock);
    for (const [index, entry] of released.entries()) {
      if (!goesHere(entry.flavor)) continue;
      shown.push(entry);
      const pending = unique(entry.notes.flatMap((note) => note.pending ?? []));
      images.push({
        flavor: entry.flavor.name,
        stage: entry.stage,
        repository: formatRepository(routeRepository({ ...run, mock }, entry.target.repository)),
        tags: entry.tags.map(({ name }) => name),
        verified: verified[index]?.tags.map(({ name }) => name) ?? [],
        ...(pending.length > 0 && { pending }),
        explanation: options.explain ? explainAll(entry, verified[index]) : undefined,
      });
    }
  }
  reportNotes(
    shown.flatMap(({ notes }) => notes),
    context,
    false,
  );
  reportTies(shown, run);
  if (images.some(({ pending }) => pending)) {
    const message = 'the parts in <…> are not known until "imgbuild flavor" has built the image and read its facts';
    context.emit({ type: 'notice', message });
  }
  return { images };
}

function explainAll(released: TargetTags, verified: TargetTags | undefined): string[] {
  const explainTarget = ({ candidates, notes }: TargetTags): string[] => [
    ...candidates.map(explain),
    ...notes.map(describeNote),
  ];
  return [
    ...explainTarget(released),
    ...(verified ? explainTarget(verified) : []).map((line) => `on promote, ${line}`),
  ];
}

function explain({ tag, outcome, conflict }: Candidate): string {
  const start = `${tag.name} (${tag.fixed ? 'fixed' : 'moving'}, from ${tag.rule})`;
  const name = ({ flavor, stage, priority }: NonNullable<typeof conflict>['claims'][number]): string =>
    `${flavor} ${stage} at ${priority}`;
  const [best, second] = conflict?.claims ?? [];
  if (!best) return `${start}: left to promote, since it is listed under verified`;
  if (outcome === 'tie') return `${start}: nobody gets it, in a tie at priority ${best.priority}`;
  if (outcome === 'lost') return `${start}: lost to ${name(best)}`;
  return second ? `${start}: won at ${best.priority}, ahead of ${name(second)}` : `${start}: uncontested`;
}
