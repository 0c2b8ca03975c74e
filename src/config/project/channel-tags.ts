import { groupBy } from '../../base/collections.js';
import type { YamlFile } from '../../base/files/yaml.js';
import type { Stage } from '../../base/names/image.js';
import { formatRepository } from '../../base/names/reference.js';
import type { Problems } from '../../base/problems.js';
import { compilePatterns, type TagPattern } from '../tags/pattern.js';
import { findChannelRules, findChannelTargets, VERIFIED } from './channels.js';
import type { Flavor } from './project.js';

/** `released` for the tags of `publish`. Those of `promote` have `verified`, or the name of a channel. */
export type Writer = string;

/** The tags that one rule can write to one repository. */
export interface WrittenPattern {
  readonly flavor: Flavor;
  readonly stage: Stage;
  readonly writer: Writer;
  readonly repository: string;
  readonly pattern: TagPattern;
}

export function listWrittenPatterns(flavor: Flavor): WrittenPattern[] {
  const { tagFlavor } = flavor.tags;
  return flavor.stages.flatMap((stage) => {
    const owner = { flavor: flavor.name, stage, matrix: flavor.matrix };
    return ['released', VERIFIED, ...flavor.channels.keys()].flatMap((writer) => {
      const patterns =
        writer === 'released'
          ? compilePatterns(flavor.tags[stage], tagFlavor, owner)
          : compilePatterns(findChannelRules(flavor, writer), { ...tagFlavor, latest: 'false' }, owner);
      return findChannelTargets(flavor, stage, writer).flatMap(({ repository }) =>
        patterns.map((pattern) => ({ flavor, stage, writer, pattern, repository: formatRepository(repository) })),
      );
    });
  });
}

/** No other rule may write a channel's tags, and each flavor needs a moving one that shows what the channel holds. */
export function checkChannelTags(flavors: readonly Flavor[], locate: YamlFile['locate'], problems: Problems): void {
  if (flavors.every(({ channels }) => channels.size === 0)) return;
  const written = new Map(flavors.map((flavor) => [flavor, listWrittenPatterns(flavor)]));
  const toKey = ({ repository, pattern }: WrittenPattern): string => `${repository} ${pattern.source}`;
  const byTag = groupBy([...written.values()].flat(), toKey);
  const findRival = (own: WrittenPattern, isRival: (other: WrittenPattern) => boolean): WrittenPattern | undefined =>
    byTag.get(toKey(own))?.find(isRival);
  const reported = new Set<string>();
  for (const [flavor, patterns] of written) {
    for (const channel of flavor.channels.keys()) {
      const report = (message: string, hint: string): void => {
        if (!reported.has(channel)) problems.add({ message, hint, location: locate(['channels', channel, 'tags']) });
        reported.add(channel);
      };
      const own = patterns.filter(({ writer }) => writer === channel);
      for (const each of own) {
        const rival = findRival(each, ({ writer }) => writer !== channel);
        if (!rival) continue;
        const tag = each.pattern.movingTag ?? `${each.pattern.prefix}…`;
        report(
          `the channel ${channel} and ${describeWriter(rival)} would both write ${each.repository}:${tag}`,
          'Give the channel other tags, or repositories of its own.',
        );
      }
      const isOwnMovingTag = (each: WrittenPattern): boolean =>
        each.stage === 'final' &&
        !each.pattern.hasValues &&
        (each.pattern.movingTag !== undefined || each.pattern.hasVaryingNames) &&
        !findRival(each, (other) => other.flavor !== flavor);
      if (flavor.stages.length > 0 && !own.some(isOwnMovingTag)) {
        report(
          `the channel ${channel} has no moving tag that belongs to ${flavor.name} alone`,
          `Add a rule such as "{{flavor}}-${channel}". It must not use a date, an arg or a fact.`,
        );
      }
    }
  }
}

export function describeWriter({ writer, flavor, stage }: WrittenPattern): string {
  if (flavor.channels.has(writer)) return `the channel ${writer}`;
  return `the ${writer === VERIFIED ? writer : stage} tags of ${flavor.name}`;
}
