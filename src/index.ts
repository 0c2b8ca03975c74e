import type { Access, CommonOptions, Workspace } from './model/project/workspace.js';
import type { BumpOptions, BumpResult } from './steps/bump/bump.js';

export type { BumpOptions, BumpResult };
export { ImgbuildError, type ErrorKind, type Problem } from './base/errors.js';
export type { ImgbuildEvent } from './base/events.js';
export type { ReportOptions, ReportResult } from './flows/report/report.js';
export type { CommonOptions } from './model/project/workspace.js';
export type {
  ArtifactResult,
  BuildOptions,
  BuildStatus,
  FamilyResult,
  ImageResult,
  PlanOptions,
  PlanStatus,
} from './steps/build/options.js';
export type { History } from './steps/promote/history.js';
export type { PromoteOptions } from './steps/promote/promote.js';
export type { RollbackOptions } from './steps/promote/rollback.js';
export type { TransitionResult } from './steps/promote/transition.js';
export type { CellResult, VerifyOptions, VerifyResult } from './steps/verify/options.js';
export type { RunOptions, RunResult } from './flows/pipeline/options.js';
export type { TriageResult } from './flows/triage/findings.js';
export type { TriageOptions } from './flows/triage/triage.js';
export type { DiffOptions, ImageDiff } from './steps/inspect/diff.js';
export type { PruneOptions, PruneResult } from './steps/prune/prune.js';
export type { Inspection } from './steps/inspect/inspect.js';
export type { PublishedImage, PublishResult } from './steps/publish/options.js';
export type { PublishImagesOptions } from './steps/publish/publish-images.js';
export type { PublishOptions } from './steps/publish/publish.js';

/** Takes the step's own options, and `cwd`, `mock`, `env`, `signal` and `onEvent`. */
export type Step<Options, Result> = (options: Options & CommonOptions) => Promise<Result>;

// A step's code is loaded when it is first called, so that each command starts quickly.

function inProject<Options, Result>(
  load: () => Promise<(workspace: Workspace, options: Options) => Promise<Result>>,
): Step<Options, Result> {
  return async (options) => {
    const [{ inWorkspace }, step] = await Promise.all([import('./model/project/workspace.js'), load()]);
    return inWorkspace(options, (workspace) => step(workspace, options));
  };
}

function anywhere<Options, Result>(
  load: () => Promise<(access: Access, options: Options) => Promise<Result>>,
): Step<Options, Result> {
  return async (options) => {
    const [{ withAccess }, step] = await Promise.all([import('./model/project/workspace.js'), load()]);
    return withAccess(options, (access) => step(access, options));
  };
}

const bumpProject = inProject(async () => (await import('./steps/bump/bump.js')).bumpProject);
const bumpFile = anywhere(async () => (await import('./steps/bump/bump.js')).bumpFile);

/** Moves source pins and freezes patches: the project's, or with `manifest`, those of any file. */
export const bump: Step<BumpOptions & { readonly manifest?: string }, BumpResult> = ({ manifest, ...options }) =>
  manifest === undefined ? bumpProject(options) : bumpFile({ ...options, manifest });

/** Builds flavors and the ancestors that they need, reusing what staging holds. */
export const build = inProject(async () => (await import('./steps/build/build.js')).buildFamily);

/** What `build` would build or reuse, and why. */
export const plan = inProject(async () => (await import('./steps/build/build.js')).planFamily);

/** Fetches the files that a flavor exported. */
export const pullArtifacts = inProject(async () => (await import('./steps/build/pull-artifact.js')).pullArtifacts);

/** Loads one platform of an image into the Docker engine. */
export const load = anywhere(async () => (await import('./steps/build/load.js')).loadReference);

/** Publishes the recorded builds. */
export const publish = inProject(async () => (await import('./steps/publish/publish.js')).publishFamily);

/** Publishes any images as one release, with no project. */
export const publishImages = anywhere(async () => (await import('./steps/publish/publish-images.js')).publishImages);

/** Runs a flavor's suites on a digest, and stores the verdicts. */
export const verify = inProject(async () => (await import('./steps/verify/verify.js')).verifyFlavor);

/** Points the verified tags at a release that passed its suites. */
export const promote = inProject(async () => (await import('./steps/promote/promote.js')).promoteFlavor);

/** Points the verified tags back at the release before. */
export const rollback = inProject(async () => (await import('./steps/promote/rollback.js')).rollBackFlavor);

/** A flavor's promotions and rollbacks. */
export const history = inProject(async () => (await import('./steps/promote/history.js')).listHistory);

/** Writes badges, a summary and a dashboard, and says whether the run passes the gate. */
export const report = inProject(async () => (await import('./flows/report/report.js')).writeReport);

/** The tags that each flavor gets. */
export const tags = inProject(async () => (await import('./steps/publish/family-tags.js')).familyTags);

/** docker/metadata-action's outputs for a set of rules, with no project. */
export const metadata = anywhere(async () => (await import('./steps/publish/metadata.js')).computeMetadata);

/** An image's platforms, labels and attachments, without pulling it. */
export const inspect = anywhere(async () => (await import('./steps/inspect/inspect.js')).inspectImage);

/** What changed between two images. */
export const diff = anywhere(async () => (await import('./steps/inspect/diff.js')).diffImages);

/** Finds the night, and then the commit, that broke a suite. */
export const triage = inProject(async () => (await import('./flows/triage/triage.js')).triageFlavor);

/** Applies `retention`. A dry run without `yes`. */
export const prune = inProject(async () => (await import('./flows/pipeline/clean-up.js')).cleanUp);

/** The whole nightly: bump, build, verify, publish, promote, land, report. A mock run without `publish`. */
export const run = inProject(async () => (await import('./flows/pipeline/run.js')).runNightly);

/** Writes the GitHub Actions workflows, or with `check` compares them. */
export const workflows = inProject(async () => (await import('./flows/ci/github.js')).writeWorkflows);

/** The family's flavors, parents first. */
export const graph = inProject(async () => (await import('./steps/inspect/graph.js')).describeGraph);
