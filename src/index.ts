import type { Access, CommonOptions } from './run/access.js';
import type { Run } from './run/run.js';
import type { CompletionShell } from './setup/completion.js';
import type { BumpOptions, BumpResult } from './sources/bump.js';
import type { VerifyOptions } from './verify/options.js';

export type { BumpOptions, BumpResult, CompletionShell };
export type { ShellOptions, ShellResult } from './build/shell/shell.js';
export type { LogFile, LogsOptions, LogsResult } from './inspect/logs.js';
export type { ErrorCode } from './base/error-codes.js';
export { ImgbuildError, type ErrorKind, type Location, type Problem } from './base/errors.js';
export type { ImgbuildEvent, TaskOutcome } from './base/events.js';
export type { ReportOptions, ReportResult } from './report/report.js';
export type {
  ChannelStatus,
  FlavorStatus,
  StatusHold,
  StatusOptions,
  StatusRelease,
  StatusResult,
} from './report/status/status.js';
export type { CommonOptions } from './run/access.js';
export type {
  ArtifactResult,
  BuildFailureKind,
  BuildOptions,
  BuildStatus,
  FamilyResult,
  ImageResult,
  PlanOptions,
  PlanStatus,
} from './build/options.js';
export type { FutureHold } from './catalog/releases/future.js';
export type { History, NamedPoint } from './release/promote/history.js';
export type { PromoteOptions } from './release/promote/promote.js';
export type { Hold } from './release/promote/next-release.js';
export type { NamedReleaseOptions, NamedReleaseResult } from './release/named/options.js';
export type { RollbackOptions } from './release/promote/rollback.js';
export type { SeveralFlavors } from './run/several.js';
export type { SeveralResult, StoppedFlavor } from './release/family/each-flavor.js';
export type { HistoriesOptions } from './release/family/history.js';
export type { PromoteSeveralOptions } from './release/family/promote.js';
export type { RollbackSeveralOptions } from './release/family/rollback.js';
export type { VerifySeveralOptions, VerifySeveralResult } from './verify/several.js';
export type { TransitionResult } from './release/promote/promotions.js';
export type { CellResult, VerifyOptions, VerifyResult } from './verify/options.js';
export type { RunOptions, Promotion, RunResult } from './nightly/options.js';
export type { TriageResult } from './triage/findings.js';
export type { TriageOptions } from './triage/triage.js';
export type { DiffOptions, ImageDiff } from './inspect/diff.js';
export type { PruneOptions, PrunedRepository, PruneResult } from './release/prune/prune.js';
export type { Inspection, InspectedImage } from './inspect/inspect.js';
export type { PublishedImage, PublishResult, Revision } from './release/publish/options.js';
export type { PublishImagesOptions } from './release/publish/publish-images.js';
export type { PublishOptions } from './release/publish/publish.js';
export type { ExportedImage, ExportOptions, ExportResult } from './release/archive/export.js';
export type { ImportOptions, ImportResult } from './release/archive/import.js';
export type { LoadOptions } from './build/load.js';
export type { PulledArtifact, PullOptions } from './build/pull-artifact.js';
export type { HistoryEntry } from './catalog/history/entry.js';
export type { WorkflowFile } from './ci/github.js';
export type { BumpedSource } from './config/sources/manifest-edit.js';
export type { FlavorNode, GraphOptions } from './inspect/graph.js';
export type { ImageTags, TagsOptions } from './release/publish/family-tags.js';
export type { Metadata, RuleOptions } from './release/publish/metadata.js';
export type { Refusal } from './release/write/refusal.js';
export type { ReleaseResult, ReleaseStatus } from './release/write/target-write.js';
export type { Landing } from './sources/land.js';

export type HistoryOptions = Parameters<typeof history>[0];
export type InspectOptions = Parameters<typeof inspect>[0];
export type WorkflowsOptions = Parameters<typeof workflows>[0];
export type GraphResult = Awaited<ReturnType<typeof graph>>;
export type LoadResult = Awaited<ReturnType<typeof load>>;
export type PullResult = Awaited<ReturnType<typeof pullArtifacts>>;
export type TagsResult = Awaited<ReturnType<typeof tags>>;
export type WorkflowsResult = Awaited<ReturnType<typeof workflows>>;

/** Takes the step's own options, and `cwd`, `mock`, `env`, `signal` and `onEvent`. */
export type Step<Options, Result> = (options: Options & CommonOptions) => Promise<Result>;

// A step's code is loaded when it is first called, so that each command starts quickly.

function inProject<Options, Result>(
  load: () => Promise<(run: Run, options: Options) => Promise<Result>>,
): Step<Options, Result> {
  return async (options) => {
    const [{ withRun }, step] = await Promise.all([import('./run/run.js'), load()]);
    return withRun(options, (run) => step(run, options));
  };
}

function anywhere<Options, Result>(
  load: () => Promise<(access: Access, options: Options) => Promise<Result>>,
): Step<Options, Result> {
  return async (options) => {
    const [{ withAccess }, step] = await Promise.all([import('./run/access.js'), load()]);
    return withAccess(options, (access) => step(access, options));
  };
}

const bumpProject = inProject(async () => (await import('./sources/bump.js')).bumpProject);
const bumpFile = anywhere(async () => (await import('./sources/bump.js')).bumpFile);

/** Moves source pins and freezes patches: the project's, or with `manifest`, those of any file. */
export const bump: Step<BumpOptions & { readonly manifest?: string }, BumpResult> = ({ manifest, ...options }) =>
  manifest === undefined ? bumpProject(options) : bumpFile({ ...options, manifest });

/** Builds flavors and the ancestors that they need, reusing what staging holds. */
export const build = inProject(async () => (await import('./build/build.js')).buildFamily);

/** What `build` would build or reuse, and why. */
export const plan = inProject(async () => (await import('./build/build.js')).planFamily);

/** Fetches the files that a flavor exported. */
export const pullArtifacts = inProject(async () => (await import('./build/pull-artifact.js')).pullArtifacts);

/** Loads one platform of an image into the Docker engine. */
export const load = anywhere(async () => (await import('./build/load.js')).loadNamed);

/** Opens a shell, or runs a command, in a flavor's last build. The container uses this process's input and output. */
export const shell = inProject(async () => (await import('./build/shell/shell.js')).openShell);

/** A flavor's last build or test log. */
export const logs = inProject(async () => (await import('./inspect/logs.js')).readLastLog);

/** The script that completes imgbuild's command line in a shell. */
export async function completion(options: { readonly shell: CompletionShell }): Promise<{ script: string }> {
  return { script: (await import('./setup/completion.js')).completionScript(options.shell) };
}

/** Publishes the recorded builds. */
export const publish = inProject(async () => (await import('./release/publish/publish.js')).publishFamily);

/** Publishes any images as one release, with no project. */
export const publishImages = anywhere(async () => (await import('./release/publish/publish-images.js')).publishImages);

/** Runs a flavor's suites on a digest, and stores the verdicts. */
export const verify = inProject(async () => {
  const [{ verifyFlavor }, { whereBuilt }] = await Promise.all([
    import('./verify/verify.js'),
    import('./run/last-build.js'),
  ]);
  return async (run: Run, options: VerifyOptions) => verifyFlavor(await whereBuilt(run, options), options);
});

/** Points the verified tags at a release that passed its suites. */
export const promote = inProject(async () => (await import('./release/promote/promote.js')).promoteFlavor);

/** Points the verified tags back at the release before. */
export const rollback = inProject(async () => (await import('./release/promote/take-back.js')).rollBackTags);

/** Gives the verified releases a permanent name, all or none, and writes release notes. */
export const release = inProject(async () => (await import('./release/named/release.js')).makeNamedRelease);

/** A flavor's promotions and rollbacks. */
export const history = inProject(async () => (await import('./release/promote/history.js')).listHistory);

/** Writes a named release, with its signatures, SBOMs and verdicts, as one OCI archive. */
export const exportRelease = inProject(async () => (await import('./release/archive/export.js')).exportRelease);

/** Checks an archive that `exportRelease` wrote, and publishes its release, with no project. */
export const importRelease = anywhere(async () => (await import('./release/archive/import.js')).importRelease);
/** What is newest, verified and in each channel, what is held back, and what is out of date. */
export const status = inProject(async () => (await import('./report/status/status.js')).readStatus);

/** `verify` for several flavors. */
export const verifySeveral = inProject(async () => (await import('./verify/several.js')).verifySeveral);

/** `promote` for several flavors. One flavor's refusal does not stop the others. */
export const promoteSeveral = inProject(async () => (await import('./release/family/promote.js')).promoteSeveral);

/** `rollback` for several flavors. After an interruption, the same call finishes what is left. */
export const rollbackSeveral = inProject(async () => (await import('./release/family/rollback.js')).rollBackSeveral);

/** `history` for several flavors. */
export const histories = inProject(async () => (await import('./release/family/history.js')).listHistories);

/** Writes badges, a summary and a dashboard, and says whether the run passes the gate. */
export const report = inProject(async () => (await import('./report/report.js')).writeReport);

/** The tags that each flavor gets. */
export const tags = inProject(async () => (await import('./release/publish/family-tags.js')).familyTags);

/** docker/metadata-action's outputs for a set of rules, with no project. */
export const metadata = anywhere(async () => (await import('./release/publish/metadata.js')).computeMetadata);

/** An image's platforms, labels and attachments, without pulling it. */
export const inspect = anywhere(async () => (await import('./inspect/inspect.js')).inspectImage);

/** What changed between two images. */
export const diff = anywhere(async () => (await import('./inspect/diff.js')).diffImages);

/** Finds the night, and then the commit, that broke a suite. */
export const triage = inProject(async () => (await import('./triage/triage.js')).triageFlavor);

/** Applies `retention`. A dry run without `yes`. */
export const prune = inProject(async () => (await import('./nightly/prune.js')).cleanUp);

/** The whole nightly: bump, build, verify, publish, promote, land, report. A mock run without `publish`. */
export const run = inProject(async () => (await import('./nightly/run.js')).runNightly);

/** Writes the GitHub Actions workflows, or with `check` compares them. */
export const workflows = inProject(async () => (await import('./ci/github.js')).writeWorkflows);

/** The family's flavors, parents first. */
export const graph = inProject(async () => (await import('./inspect/graph.js')).describeGraph);
