import { usageError } from '../../base/errors.js';
import type { YamlFile } from '../../base/files/yaml.js';
import type { Stage } from '../../base/names/image.js';
import type { Problems } from '../../base/problems.js';
import { suggest } from '../../base/suggest.js';
import { parseRules, type TagRule } from '../tags/rule.js';
import type { ProjectKeys } from './project-file.js';
import type { Flavor, Project, Target } from './project.js';

/** Where every release is promoted first. Code that takes the name of a channel takes this one too. */
export const VERIFIED = 'verified';

/** These stand for the tags of `publish` and of a plain `promote`. */
const RESERVED = [VERIFIED, 'released'];

export interface Channel {
  readonly name: string;
  /** `verified`, or a channel. */
  readonly after: string;
  /** In seconds. */
  readonly soak: number;
  readonly tags: readonly TagRule[];
}

/** A channel, as one flavor has it. */
export interface FlavorChannel extends Channel {
  /** Its own repositories, which get only the final image. With none, its tags go to the flavor's. */
  readonly targets: readonly Target[];
}

/** Each comes after the one that it follows. */
export function readChannels(keys: ProjectKeys, locate: YamlFile['locate'], problems: Problems): Map<string, Channel> {
  const declared = new Map(Object.entries(keys.channels ?? {}));
  const channels = new Map<string, Channel>();
  const visited = new Set<string>();
  const add = (name: string, followers: readonly string[]): void => {
    const { after = VERIFIED, soak = 0, tags = parseRules([`{{flavor}}-${name}`]) } = declared.get(name) ?? {};
    const [chain, location] = [[...followers, name], locate(['channels', name, 'after'])];
    visited.add(name);
    if (after !== VERIFIED && !declared.has(after)) {
      const hint = suggest(after, [VERIFIED, ...declared.keys()]);
      problems.add({ message: `there is no channel "${after}"`, hint, location });
    } else if (after !== VERIFIED && chain.includes(after)) {
      const cycle = [...chain.slice(chain.indexOf(after)), after].join(' after ');
      const hint = 'Give one of them "after: verified".';
      problems.add({ message: `the channels form a cycle: ${cycle}`, hint, location });
    } else if (after !== VERIFIED && !visited.has(after)) add(after, chain);
    channels.set(name, { name, after, soak, tags });
  };
  for (const name of declared.keys()) {
    if (RESERVED.includes(name)) {
      const location = locate(['channels', name]);
      problems.add({ message: `a channel cannot be called "${name}"`, hint: 'Choose another name.', location });
    } else if (!visited.has(name)) add(name, []);
  }
  return channels;
}

export function findChannel({ channels }: Project, given: string): Channel {
  const channel = channels.get(given.trim().toLowerCase());
  if (channel) return channel;
  throw usageError('unknown-channel', `there is no channel "${given}"`, {
    hint: channels.size > 0 ? suggest(given, [...channels.keys()]) : 'Add it under "channels" in imgbuild.yaml.',
  });
}

/** Like `findChannel`, but it also takes `verified`, which is the default. */
export function parseChannelName(project: Project, given: string = VERIFIED): string {
  return given.trim().toLowerCase() === VERIFIED ? VERIFIED : findChannel(project, given).name;
}

/** What a release goes through before it reaches this channel, the nearest first. */
export function listEarlierChannels(project: Project, name: string): string[] {
  const after = project.channels.get(name)?.after;
  return after === undefined ? [] : [after, ...listEarlierChannels(project, after)];
}

/** The rules of the verified tags, or of a channel's. */
export function findChannelRules(flavor: Flavor, channel: string): readonly TagRule[] {
  return flavor.channels.get(channel)?.tags ?? flavor.tags.verified;
}

/** The rules of the verified tags and of every channel. */
export function listPromotionRules(flavor: Flavor): TagRule[] {
  return [VERIFIED, ...flavor.channels.keys()].flatMap((channel) => findChannelRules(flavor, channel));
}

/** Where a promotion writes that stage. */
export function findChannelTargets(flavor: Flavor, stage: Stage, channel: string): readonly Target[] {
  const own = flavor.channels.get(channel)?.targets ?? [];
  if (own.length === 0) return flavor.targets[stage];
  return stage === 'final' ? own : [];
}

/** The repositories that the channels have of their own. */
export function listChannelTargets(flavor: Flavor): Target[] {
  return [...flavor.channels.values()].flatMap(({ targets }) => targets);
}
