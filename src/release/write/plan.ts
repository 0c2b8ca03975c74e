import { unique } from '../../base/collections.js';
import { shortDigest, type Digest } from '../../base/names/digest.js';
import { formatPlatform, type Arch } from '../../base/names/platform.js';
import type { HistoryPoint } from '../../catalog/history/entry.js';
import type { FutureHold } from '../../catalog/releases/future.js';
import type { ReleaseTags } from '../../catalog/releases/release-tags.js';
import { TagClaims } from '../../catalog/releases/tag-claims.js';
import { VersionClaims, type VersionedRelease } from '../../catalog/releases/version-claims.js';
import { withoutUnwantedVerdicts } from '../../catalog/verdicts/referrers.js';
import type { Target } from '../../config/project/project.js';
import { findAttachments, type Attachment } from '../../oci/attachments.js';
import { manifestName } from '../../oci/content.js';
import { findLostParts } from '../../oci/copy.js';
import { readEntry } from '../../oci/entries.js';
import { listPlatforms } from '../../oci/image.js';
import type { Store } from '../../oci/store.js';
import type { Access } from '../../run/access.js';
import { assemble, type Assembly, type Shape } from './assembly.js';
import { findLayerLimit, oversizedLayers } from './layer-limits.js';
import { guardNamedTags } from './named-tags.js';
import type { Allowances, Refusal } from './refusal.js';
import { selectImages, type ReleaseSource, type Selection } from './selection.js';
import { checkTools, planAdditions, type Addition } from './signing.js';
import { planTags, readTagState, type ReleaseTag, type TagChange, type TagState } from './tag-guards.js';

export interface Destination {
  readonly target: Target;
  readonly tags: readonly ReleaseTag[];
}

/** One flavor and stage, or one set of sources, on its way to a repository and its mirrors. */
export interface ReleaseRequest extends Shape {
  readonly readSources: () => Promise<readonly ReleaseSource[]>;
  readonly archs?: readonly Arch[];
  readonly destinations: readonly Destination[];
  /** For each destination, how to find the releases that this one must not be older than. */
  readonly releaseTags?: readonly ReleaseTags[];
  readonly versioned?: VersionedRelease;
  readonly allow: Allowances;
  /** It goes to mock repositories, even if the rest of the run does not. */
  readonly mock?: boolean;
  readonly isRollback?: boolean;
  /** The named release that these tags belong to. */
  readonly namedRelease?: string;
  /** The caller's own guards on what the images hold. */
  readonly checkImages?: (selection: Selection) => readonly Refusal[];
  readonly warnOfImages?: (selection: Selection) => Promise<readonly string[]>;
  /** Further referrers for the released images, given the form that they take in a repository. */
  readonly extraAttachments?: (
    selection: Selection,
    assembly: Assembly,
    target: Target,
  ) => Promise<readonly Attachment[]>;
  /** Given its digest in the main repository, why the moving tags must not come back to it. */
  readonly whyWithdrawn?: (digest: Digest) => Promise<string | undefined>;
  /** The release that a rollback gave this one's moving tags to, by a listing of at most that age. */
  readonly findRestored?: (digest: Digest, maxAgeMs: number) => Promise<HistoryPoint | undefined>;
}

export interface DestinationPlan {
  readonly store: Store;
  readonly assembly: Assembly;
  readonly attachments: readonly Attachment[];
  /** The signatures and SBOMs that the repository lacks. */
  readonly additions: readonly Addition[];
  readonly changes: readonly TagChange[];
  readonly heldByFuture: readonly FutureHold[];
  /** Weighs the release against the repository's tags as they are now. */
  readonly readClaims?: () => Promise<TagClaims>;
  readonly platforms: readonly string[];
  /** A tag holds the release already, but a part of it is gone. */
  readonly needsRepair: boolean;
  /** The repository has no tags yet. */
  readonly isNew: boolean;
  /** By `performance.now()`. */
  readonly plannedAt: number;
  readonly allow: Allowances;
}

export interface ReleasePlan {
  /** In the order of the request. A mirror that cannot be read holds nobody up. */
  readonly destinations: readonly PromiseSettledResult<DestinationPlan>[];
  /** With any of these, no tag of the release may be written. */
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
}

/** Writes nothing. */
export async function planRelease(request: ReleaseRequest, access: Access): Promise<ReleasePlan> {
  const { registries, mock, tools } = access;
  const { allow, isRollback } = request;
  const signsAsMock = mock || request.mock === true;
  await checkTools(tools, signsAsMock, isRollback);
  // The sources take several round trips, and the targets are surveyed meanwhile.
  const reading = Promise.allSettled(
    request.destinations.map(({ target, tags }) => readTagState(registries.open(target.repository), tags)),
  );
  const selection = selectImages(await request.readSources(), request.archs, allow);
  const refusals = [...selection.refusals, ...(request.checkImages?.(selection) ?? [])];
  const warnings = [...selection.warnings, ...((await request.warnOfImages?.(selection)) ?? [])];
  for (const { target } of request.destinations) {
    refusals.push(
      ...oversizedLayers(selection.images, target.repository, findLayerLimit(target.repository, registries.hosts)),
    );
  }
  if (refusals.length > 0) return { destinations: [], refusals, warnings };

  const platforms = unique(selection.images.map(({ platform }) => formatPlatform(platform)));
  const [main] = request.destinations;
  const withdrawn =
    main && (await request.whyWithdrawn?.(assemble(selection, main.target, request).root.descriptor.digest));
  const planOne = async (
    { target, tags }: Destination,
    state: PromiseSettledResult<TagState> | undefined,
    releaseTags: ReleaseTags | undefined,
  ): Promise<DestinationPlan> => {
    if (state?.status !== 'fulfilled') throw state?.reason;
    const store = registries.open(target.repository);
    const assembly = assemble(selection, target, request);
    const fixedTags = tags.flatMap(({ name, fixed }) => (fixed ? [name] : []));
    const versions =
      request.versioned && tags.some((tag) => tag.versions)
        ? new VersionClaims(store, request.versioned, tags)
        : undefined;
    const readClaims =
      releaseTags && (fixedTags.length > 0 || versions)
        ? () => TagClaims.read(store, releaseTags, fixedTags, versions)
        : undefined;
    const { digest } = assembly.root.descriptor;
    const { lone } = selection;
    // The guard reads the old index by its entries, and one that is copied whole may list more than images.
    const listed = lone?.root === assembly.root && !lone.spares ? await listPlatforms(lone.store, lone.root) : [];
    const release = { digest, platforms: [...platforms, ...listed], withdrawn, mock };
    const isTagged = [...state.value.held.values()].includes(digest);
    // No copy starts before all are planned, so the attestations that it needs are read meanwhile. It reports the faults.
    if (!isTagged) void Promise.allSettled(readAttestations(selection, assembly));
    const [additions, lost, tagPlan, extra = [], ...attachments] = await Promise.all([
      planAdditions({ store, assembly, selection, tools, mock: signsAsMock, isRollback }),
      isTagged ? findLostParts(store, assembly.root) : [],
      planTags(store, tags, state.value, await readClaims?.(), release, allow),
      request.extraAttachments?.(selection, assembly, target),
      ...[...new Map(assembly.subjects.map((subject) => [subject.digest, subject])).values()].map((subject) =>
        findAttachments(subject.store, subject.digest),
      ),
    ]);
    const named = await guardNamedTags(access, store, tagPlan.changes, request.namedRelease);
    // The other refusals would name flags that cannot help.
    refusals.push(...(named.length > 0 ? named : tagPlan.refusals));
    warnings.push(...assembly.warnings, ...tagPlan.warnings);
    if (lost.length > 0) {
      const names = unique(
        lost.map((part) => (part.platform?.os === 'linux' ? formatPlatform(part.platform) : shortDigest(part.digest))),
      );
      warnings.push(`${manifestName(store, digest)} has lost ${names.join(', ')}, which must be copied again`);
    }
    return {
      needsRepair: lost.length > 0,
      store,
      assembly,
      attachments: [...withoutUnwantedVerdicts(attachments.flat(), target), ...extra],
      additions,
      changes: tagPlan.changes,
      platforms,
      heldByFuture: tagPlan.heldByFuture,
      readClaims,
      isNew: state.value.isEmpty,
      plannedAt: performance.now(),
      allow,
    };
  };
  const states = await reading;
  const destinations = await Promise.allSettled(
    request.destinations.map((destination, index) => planOne(destination, states[index], request.releaseTags?.[index])),
  );
  return { destinations, refusals, warnings };
}

/** Those that the release lists. */
function readAttestations({ images }: Selection, { root }: Assembly): Promise<unknown>[] {
  const listed = new Set(root.body.manifests?.map(({ digest }) => digest));
  return images.flatMap(({ store, attestations }) =>
    attestations.filter(({ digest }) => listed.has(digest)).map((entry) => readEntry(store, entry)),
  );
}
