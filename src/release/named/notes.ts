import { unique } from '../../base/collections.js';
import { markdownTable, markdownText } from '../../base/markdown.js';
import { shortDigest } from '../../base/names/digest.js';
import type { NamedFlavor, NamedPin, NamedReleaseRecord } from '../../catalog/named-releases/record.js';
import { VERIFIED } from '../../config/project/channels.js';

/** It depends on nothing but the two records, so the notes read the same from any checkout at any time. */
export function renderNotes(release: NamedReleaseRecord, previous?: NamedReleaseRecord): string {
  const { name, at, by, from, hotfixOf, flavors } = release;
  const origin = hotfixOf
    ? `as a hotfix of ${hotfixOf}`
    : from === VERIFIED
      ? 'from the verified images'
      : `from ${from}`;
  const images = flavors.flatMap(({ flavor, mealkit, sourceTag = '', platforms, ...final }) =>
    [{ ...final, flavor }, ...(mealkit ? [{ ...mealkit, flavor: `${flavor} mealkit` }] : [])].map((image) => [
      image.flavor,
      image.tags.map((tag) => `${image.repository}:${tag}`).join('\n'),
      image.digest,
      image.flavor === flavor ? platforms.join(', ') : '',
      image.flavor === flavor ? sourceTag : '',
    ]),
  );
  const versions = flavors.flatMap((each) => [...listVersions(each)].map((row) => [each.flavor, ...row]));
  const sections = [
    `# Release ${markdownText(name)}`,
    markdownText(`${by} made this release on ${at.slice(0, 10)}, ${origin}.`),
    '## Images',
    markdownTable(['Flavor', 'Tags', 'Digest', 'Platforms', 'Published as'], images),
    ...(versions.length > 0 ? ['## Versions', markdownTable(['Flavor', 'Part', 'Version'], versions)] : []),
    previous ? `## Changes since ${markdownText(previous.name)}` : '## Changes',
    previous
      ? markdownTable(['Flavor', 'Part', 'Before', 'Now'], listChanges(release, previous))
      : 'This is the first named release.',
  ];
  return `${sections.join('\n\n')}\n`;
}

function listChanges({ flavors, hotfixOf }: NamedReleaseRecord, previous: NamedReleaseRecord): string[][] {
  const changed = flavors.flatMap((now) => {
    const before = previous.flavors.find(({ flavor }) => flavor === now.flavor);
    if (!before) return [[now.flavor, 'image', 'not in the release', shortDigest(now.digest)]];
    if (before.digest === now.digest) return [[now.flavor, 'image', shortDigest(before.digest), 'unchanged']];
    const [old, fresh] = [listVersions(before), listVersions(now)];
    const parts = unique([...fresh.keys(), ...old.keys()]).filter((part) => old.get(part) !== fresh.get(part));
    return [
      [now.flavor, 'image', shortDigest(before.digest), shortDigest(now.digest)],
      ...parts.map((part) => [now.flavor, part, old.get(part) ?? 'none', fresh.get(part) ?? 'none']),
    ];
  });
  // A hotfix holds only the flavors that needed it.
  const dropped = hotfixOf
    ? []
    : previous.flavors.filter((before) => !flavors.some(({ flavor }) => flavor === before.flavor));
  return [
    ...changed,
    ...dropped.map(({ flavor, digest }) => [flavor, 'image', shortDigest(digest), 'not in the release']),
  ];
}

function listVersions({ values, pins, bases, commit }: NamedFlavor): Map<string, string> {
  return new Map([
    ...Object.entries(values),
    ...Object.entries(pins).flatMap(([source, pin]) => describePin(source, pin)),
    ...Object.entries(bases.roots).map(([root, image]) => [`base image of ${root}`, image] as const),
    ...Object.entries(bases.images).map(([image, digest]) => [`image ${image}`, digest] as const),
    ...(commit ? [["the project's commit", commit] as const] : []),
  ]);
}

function describePin(source: string, { url, commit, version, release, patches }: NamedPin): [string, string][] {
  const text = [release ?? version, commit, url && `from ${url}`].filter(Boolean).join(' ');
  const names = patches.map(({ name, digest }) => `${name} (${shortDigest(digest)})`).join('\n');
  return names
    ? [
        [`source ${source}`, text],
        [`patches of ${source}`, names],
      ]
    : [[`source ${source}`, text]];
}
