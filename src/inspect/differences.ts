import { unique } from '../base/collections.js';
import { shortDigest, type Digest } from '../base/names/digest.js';
import { formatPlatform } from '../base/names/platform.js';
import { compareUrl, hideCredentials } from '../base/names/url.js';
import { looksSecret } from '../base/redact.js';
import { compareText } from '../base/text.js';
import type { PinSummary } from '../config/sources/pins.js';
import type { Commit } from '../adapters/git/history.js';
import { imageLabels, layerSteps, imageSize, type PlatformImage } from '../oci/image.js';
import { Label, type Pins } from '../catalog/labels.js';

/** A side that is absent was added or removed. */
export interface Change {
  readonly name: string;
  readonly from?: string;
  readonly to?: string;
}

export interface SourceChange extends Change {
  readonly url?: string;
  readonly compare?: string;
  /** Oldest first. */
  readonly commits?: readonly Commit[];
}

export interface LayerChange {
  readonly digest: Digest;
  readonly size: number;
  readonly step?: string;
}

export interface PlatformDiff {
  readonly platform: string;
  readonly from: Digest;
  readonly to: Digest;
  readonly base?: Change;
  readonly sources: readonly SourceChange[];
  /** Named `<source>/<file>`, with a hash of each side. */
  readonly patches: readonly Change[];
  readonly env: readonly Change[];
  /** Only when both images have an SBOM. Named `<ecosystem>/<package>`, with the versions of each side. */
  readonly packages?: readonly Change[];
  readonly layers: {
    readonly shared: number;
    readonly removed: readonly LayerChange[];
    readonly added: readonly LayerChange[];
  };
  readonly size: { readonly from: number; readonly to: number };
}

export interface Side {
  readonly image: PlatformImage;
  readonly pins: Pins;
  readonly packages?: Record<string, string>;
}

export function comparePlatform(before: Side, after: Side): PlatformDiff {
  const across = (valuesOf: (side: Side) => Record<string, string | undefined>): Change[] =>
    changes(valuesOf(before), valuesOf(after));
  const eachPin =
    (splitEntries: (name: string, pin: PinSummary) => [string, string | undefined][]) =>
    ({ pins }: Side) =>
      Object.fromEntries(Object.entries(pins).flatMap(([name, pin]) => splitEntries(name, pin)));
  const [base] = across(({ image }) => ({ base: describeBase(image) })).filter(
    ({ from, to }) => from?.replace(/.*@/, '') !== to?.replace(/.*@/, ''),
  );
  const [removed, added] = [layersOnlyIn(before.image, after.image), layersOnlyIn(after.image, before.image)];
  return {
    platform: formatPlatform(after.image.platform),
    from: before.image.entry.digest,
    to: after.image.entry.digest,
    base,
    sources: across(eachPin((name, { commit, version }) => [[name, commit ?? version]])).map((change) => {
      const { url } = after.pins[change.name] ?? before.pins[change.name] ?? {};
      return { ...change, url, compare: url && change.from && change.to && compareUrl(url, change.from, change.to) };
    }),
    patches: across(
      eachPin((source, { patches = [] }) =>
        patches.map(({ name, digest }) => [`${source}/${name}`, shortDigest(digest)]),
      ),
    ),
    env: across(({ image }) =>
      Object.fromEntries(
        (image.config.config?.Env ?? []).map((line) => [line.replace(/=.*/s, ''), line.replace(/^[^=]*=?/, '')]),
      ),
    ).map(withoutSecrets),
    packages: before.packages && after.packages && changes(before.packages, after.packages),
    layers: { shared: (after.image.manifest.body.layers?.length ?? 0) - added.length, removed, added },
    size: { from: imageSize(before.image), to: imageSize(after.image) },
  };
}

function changes(before: Record<string, string | undefined>, after: Record<string, string | undefined>): Change[] {
  const names = unique([...Object.keys(before), ...Object.keys(after)]).sort(compareText);
  return names.map((name) => ({ name, from: before[name], to: after[name] })).filter(({ from, to }) => from !== to);
}

/** A diff goes into issues, which more people can read than the image. */
function withoutSecrets({ name, from, to }: Change): Change {
  const shown = (value: string | undefined): string | undefined =>
    value && (looksSecret(name) ? '***' : hideCredentials(value));
  return { name, from: shown(from), to: shown(to) };
}

function describeBase(image: PlatformImage): string | undefined {
  const {
    [Label.base]: own,
    'org.opencontainers.image.base.name': name,
    'org.opencontainers.image.base.digest': digest,
  } = imageLabels(image);
  return own ?? ([name, digest].filter(Boolean).join('@') || undefined);
}

function layersOnlyIn(image: PlatformImage, other: PlatformImage): LayerChange[] {
  const known = new Set(other.manifest.body.layers?.map(({ digest }) => digest));
  const steps = layerSteps(image).map((step) => step && hideCredentials(step));
  return (image.manifest.body.layers ?? []).flatMap(({ digest, size }, index) =>
    known.has(digest) ? [] : [{ digest, size, step: steps[index] }],
  );
}
