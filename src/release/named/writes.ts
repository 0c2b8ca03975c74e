import type { Stage } from '../../base/names/image.js';
import { formatRepository, parseRepository, sameRepository } from '../../base/names/reference.js';
import type { NamedImage, NamedReleaseRecord } from '../../catalog/named-releases/record.js';
import { verdictReferrers } from '../../catalog/verdicts/subjects.js';
import type { Target } from '../../config/project/project.js';
import { readImageTree } from '../../oci/image.js';
import { routeRepository } from '../../run/access.js';
import type { Run } from '../../run/run.js';
import type { ReleaseWrite } from '../write/target-write.js';
import type { Candidate, CandidateImage } from './candidates.js';

export interface NamedWrite extends ReleaseWrite {
  readonly flavor: string;
  readonly stage: Stage;
}

/** What the tag writer gets. It goes by the record, so a change of the project since then changes no tag. */
export function listWrites(run: Run, record: NamedReleaseRecord, candidates: readonly Candidate[] = []): NamedWrite[] {
  return record.flavors.flatMap((entry) => {
    const candidate = candidates.find(({ flavor }) => flavor.name === entry.flavor);
    const write = (stage: Stage, image: NamedImage): NamedWrite => ({
      ...toRequest(run, listTargets(run, entry.flavor, stage, image), image, candidate?.[stage]?.staged),
      name: `${entry.flavor} ${stage}`,
      flavor: entry.flavor,
      stage,
      namedRelease: record.name,
    });
    return [...(entry.mealkit ? [write('mealkit', entry.mealkit)] : []), write('final', entry)];
  });
}

export function withoutTags(write: NamedWrite): NamedWrite {
  return { ...write, destinations: write.destinations.map(({ target }) => ({ target, tags: [] })) };
}

function toRequest(
  run: Run,
  targets: readonly Target[],
  image: NamedImage,
  staged: CandidateImage['staged'],
): Omit<ReleaseWrite, 'name'> {
  const store = run.registries.open(parseRepository(image.repository, run.project.home));
  const spares = [
    ...run.staging.readable,
    ...targets.slice(1).map(({ repository }) => run.registries.open(repository)),
  ];
  const name = `${formatRepository(store.repository)}@${image.digest}`;
  const tags = image.tags.map((tag) => ({ name: tag, fixed: true }));
  return {
    allow: {},
    flavorAnnotations: 'keep',
    readSources: async () => [{ name, tree: await readImageTree(store, image.digest, spares) }],
    ...staged,
    extraAttachments: ({ images }, { subjects }, target) => verdictReferrers(run.staging, images, subjects, target),
    destinations: targets.map((target, index) => ({
      // The main repository's digest is the one in the record, whatever its settings are by now.
      target: index === 0 && !staged ? { ...target, attestations: true, mediaTypes: 'keep' } : target,
      tags,
    })),
  };
}

function listTargets(run: Run, flavor: string, stage: Stage, image: NamedImage): Target[] {
  const configured = run.project.flavors.get(flavor)?.targets[stage] ?? [];
  return [image.repository, ...image.mirrors].map((name) => {
    const repository = parseRepository(name, run.project.home);
    const settings = configured.find((target) => sameRepository(routeRepository(run, target.repository), repository));
    return { attestations: true, mediaTypes: 'keep', ...settings, repository };
  });
}
