import { groupBy } from '../../base/collections.js';
import { shortDigest } from '../../base/names/digest.js';
import { formatPlatform, linuxPlatform, type Arch } from '../../base/names/platform.js';
import { compareText } from '../../base/text.js';
import { imageLabels, type ImageTree, type PlatformImage } from '../../oci/image.js';
import { ALLOW_PARTIAL, type Allowances, type Refusal } from './refusal.js';

export interface ReleaseSource {
  /** For messages. */
  readonly name: string;
  readonly tree: ImageTree;
  /** As the only source it is copied unchanged, so it may hold several images for one platform. */
  readonly isVerbatim?: boolean;
  /** What its record says that it is. */
  readonly claims?: { readonly arch: Arch; readonly labels: Readonly<Record<string, string | undefined>> };
}

/** The images that a release holds. */
export interface Selection {
  /** In canonical order. One a platform, except in a source that is copied unchanged. */
  readonly images: readonly PlatformImage[];
  /** The source, if there is only one and all of it is wanted. */
  readonly lone?: ImageTree;
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
}

/** With `archs`, takes exactly those and misses none. */
export function selectImages(
  sources: readonly ReleaseSource[],
  archs: readonly Arch[] | undefined,
  allow: Allowances,
): Selection {
  const refusals = sources.flatMap(contradictions);
  const warnings: string[] = [];
  const wanted = archs?.map(linuxPlatform);
  const found = sources.flatMap(({ name, tree }) => tree.images.map((image) => ({ name, image })));
  const roots = groupBy(sources, ({ tree }) => tree.root.descriptor.digest);
  const isAllWanted = found.every(({ image }) => wanted?.includes(formatPlatform(image.platform)) ?? true);
  const lone = roots.size === 1 && isAllWanted ? sources[0]?.tree : undefined;
  const images: PlatformImage[] = [];
  for (const [platform, rivals] of groupBy(found, ({ image }) => formatPlatform(image.platform))) {
    if (wanted && !wanted.includes(platform)) {
      warnings.push(`${platform} is left out, since only ${wanted.join(', ')} is asked for`);
      continue;
    }
    const distinct = [...groupBy(rivals, ({ image }) => image.entry.digest).values()];
    if (lone && sources[0]?.isVerbatim) {
      images.push(...distinct.map(([{ image }]) => image));
      continue;
    }
    if (distinct.length > 1) {
      const names = distinct.map(([{ name, image }]) => `${shortDigest(image.entry.digest)} in ${name}`);
      const message = `there are ${distinct.length} different images for ${platform}: ${names.join(' and ')}`;
      refusals.push({ code: 'duplicate-platform', message, hint: 'Check what each of them was built for.' });
    }
    // The same image may come once with attestations and once without.
    const [best] = rivals
      .map(({ image }) => image)
      .sort((left, right) => compareText(attestationKey(right), attestationKey(left)));
    if (best) images.push(best);
  }
  images.sort((left, right) => compareText(formatPlatform(left.platform), formatPlatform(right.platform)));

  const missing =
    wanted?.filter((platform) => !images.some((image) => formatPlatform(image.platform) === platform)) ?? [];
  if (missing.length > 0 && (!allow.allowPartial || images.length === 0)) {
    refusals.push({
      code: 'missing-architecture',
      message: `there is no image for ${missing.join(', ')}`,
      hint: images.length > 0 ? ALLOW_PARTIAL : 'Build it.',
    });
  }
  for (const { name, tree } of lone ? [] : sources) {
    if (tree.images.length === 0)
      refusals.push({ code: 'not-an-image', message: `${name} holds no runnable image`, hint: 'Check the reference.' });
    else if (tree.others.length > 0)
      warnings.push(`${name} has entries that are neither images nor their attestations, and they are left out`);
  }
  return { images, lone, refusals, warnings };
}

function attestationKey({ attestations }: PlatformImage): string {
  return attestations
    .map(({ digest }) => digest)
    .sort()
    .join();
}

function contradictions({ name, tree, claims }: ReleaseSource): Refusal[] {
  const faults: string[] = [];
  for (const image of tree.images) {
    const actual = formatPlatform(image.platform);
    const listed = image.entry.platform;
    if (claims && actual !== linuxPlatform(claims.arch))
      faults.push(`is recorded as ${claims.arch}, but its config says ${actual}`);
    else if (
      listed?.os &&
      listed.os !== 'unknown' &&
      formatPlatform(listed).split(/[/:]/, 2).join() !== actual.split(/[/:]/, 2).join()
    ) {
      faults.push(`is listed as ${formatPlatform(listed)}, but its config says ${actual}`);
    }
    for (const [label, expected] of Object.entries(claims?.labels ?? {})) {
      const value = imageLabels(image)[label];
      if (expected && value && value !== expected)
        faults.push(`is recorded with ${label} ${expected}, but its config says ${value}`);
    }
  }
  return faults
    .slice(0, 1)
    .map((fault) => ({ code: 'contradiction', message: `${name} ${fault}`, hint: 'Build it again.' }));
}
