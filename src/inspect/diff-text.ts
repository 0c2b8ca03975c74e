import { groupBy } from '../base/collections.js';
import { shortDigest } from '../base/names/digest.js';
import { count, formatBytes } from '../base/text.js';
import type { ImageDiff } from './diff.js';
import type { Change, PlatformDiff, SourceChange } from './differences.js';

const MOST_COMMITS = 20;
const MOST_LAYERS = 10;
const MOST_PACKAGES = 100;

/** Plain lines, for a terminal or a code block. What all platforms share is said once. */
export function describeDiff({ platforms, addedPlatforms, removedPlatforms }: ImageDiff): string {
  const changed = platforms.filter(({ from, to }) => from !== to);
  const inputs = [...groupBy(changed, (diff) => describeInputs(diff).join('\n'))].flatMap(([text, same]) =>
    text
      ? [same.length < changed.length ? `on ${same.map(({ platform }) => platform).join(', ')}:\n${text}` : text]
      : [],
  );
  const sections = [
    ...inputs,
    ...changed.map(describeLayers),
    ...platforms.filter(({ from, to }) => from === to).map(({ platform }) => `${platform}: the same image`),
    ...addedPlatforms.map((platform) => `${platform}: added`),
    ...removedPlatforms.map((platform) => `${platform}: removed`),
  ];
  return sections.join('\n\n');
}

export function describeChange(kind: string, { name, from, to }: Change, length = 200): string {
  const [before, after] = [from, to].map((value) => value?.slice(0, length).replaceAll('\n', ' '));
  const move =
    before === undefined ? `added, ${after ?? ''}` : after === undefined ? 'removed' : `${before} → ${after}`;
  return `${kind}${name === kind ? '' : ` ${name}`}: ${move}`;
}

function describeInputs({ base, sources, patches, env, packages = [] }: PlatformDiff): string[] {
  return [
    ...(base ? [describeChange('base', base, 400)] : []),
    ...sources.flatMap(describeSource),
    ...patches.map((change) => describeChange('patch', change)),
    ...env.map((change) => describeChange('env', change)),
    ...packages.slice(0, MOST_PACKAGES).map((change) => describeChange('package', change)),
    ...(packages.length > MOST_PACKAGES ? [`and ${count(packages.length - MOST_PACKAGES, 'more package')}`] : []),
  ];
}

function describeSource(change: SourceChange): string[] {
  const { commits, compare } = change;
  const shown = commits?.slice(-MOST_COMMITS).reverse() ?? [];
  return [
    `${describeChange('source', change, 12)}${commits ? ` (${commits.length > 0 ? count(commits.length, 'commit') : 'backwards'})` : ''}`,
    ...(compare ? [`  ${compare}`] : []),
    ...shown.map(({ id, subject, author }) => `  ${id.slice(0, 7)} ${subject.slice(0, 100)} (${author})`),
    ...(commits && commits.length > shown.length ? [`  and ${commits.length - shown.length} earlier`] : []),
  ];
}

function describeLayers({ platform, layers: { shared, removed, added }, size }: PlatformDiff): string {
  const growth = `${size.to < size.from ? '-' : '+'}${formatBytes(Math.abs(size.to - size.from))}`;
  return [
    `${platform}: ${formatBytes(size.from)} → ${formatBytes(size.to)} (${growth}); layers: ${shared} shared, ${removed.length} removed, ${added.length} added`,
    ...added
      .slice(0, MOST_LAYERS)
      .map(({ digest, size: bytes, step = '' }) =>
        `  + ${shortDigest(digest)} ${formatBytes(bytes).padStart(9)}  ${step.replace(/\s+/g, ' ').slice(0, 80)}`.trimEnd(),
      ),
    ...(added.length > MOST_LAYERS ? [`  and ${added.length - MOST_LAYERS} more`] : []),
  ].join('\n');
}
