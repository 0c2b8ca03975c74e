import path from 'node:path';
import type { Checkout } from '../adapters/git/checkout.js';
import { Github } from '../adapters/github/api.js';
import {
  comment,
  findPullRequest,
  openDraft,
  rewritePullRequest,
  type Message,
  type Thread,
} from '../adapters/github/threads.js';
import { hashJson } from '../base/canonical-json.js';
import { unique } from '../base/collections.js';
import { describeError, failure, ImgbuildError } from '../base/errors.js';
import { markdownText } from '../base/markdown.js';
import { shortDigest } from '../base/names/digest.js';
import { withUpdates, type BumpedSource, type Move, type SourceUpdate } from '../config/sources/manifest-edit.js';
import { sourceKey, type Source } from '../config/sources/manifest.js';
import { RunBuilds, type RunBuild } from '../run/builds.js';
import { isHandWritten } from '../run/pins/patches.js';
import { openUpstreams } from '../run/pins/upstreams.js';
import type { Run } from '../run/run.js';
import { describeWork, judgeRun, type Work } from '../run/status.js';
import { readRecordedWork } from '../run/suites.js';
import { isSameEntry, manifestAt } from './earlier-bump.js';

const BRANCH_PREFIX = 'znightly-';
const SUBJECT = 'Bump source pins';
const ATTEMPTS = 3;

export interface LandOptions {
  readonly date?: string;
  /** The run's records, which say whether its builds passed. Default: `.imgbuild/records`. */
  readonly records?: string;
  /** The run's lock. With it, nothing is bumped anew, and all that it planned must have been built and tested. */
  readonly lock?: string;
  readonly dryRun?: boolean;
}

export interface Landing {
  /** `proposed`: it could not land, and waits on `branch`. `skipped`: there was nothing to land, or this is a mock or dry run. */
  readonly status: 'landed' | 'proposed' | 'skipped' | 'refused';
  /** Where the commit is. */
  readonly branch?: string;
  readonly commit?: string;
  readonly pullRequest?: Thread;
  readonly reasons: readonly string[];
}

/** The commit of the pins, to be made on any parent. */
interface PinCommit {
  readonly run: Run;
  readonly checkout: Checkout;
  readonly updates: readonly SourceUpdate[];
  readonly message: Message;
}

/** `known` is what this process saw of the builds and suites, which says more than their records do. */
export async function land(
  run: Run,
  checkout: Checkout,
  moves: readonly Move[],
  options: LandOptions,
  known: readonly Work[] = [],
): Promise<Landing> {
  const { context, date } = run;
  const updates = moves.flatMap(({ update }) => update ?? []);
  if (updates.length === 0) return { status: 'skipped', reasons: ['no pin moved'] };
  if (run.mock || options.dryRun)
    return { status: 'skipped', reasons: [`this is a ${options.dryRun ? 'dry' : 'mock'} run`] };
  const builds = await RunBuilds.read(run);
  const built = [...run.project.flavors.values()]
    .flatMap((flavor) => (flavor.experimental ? [] : builds.list(flavor)))
    .filter(({ isWanted }) => isWanted);
  const overrides = unique(built.flatMap(({ record }) => record?.overrides ?? []));
  if (overrides.length > 0)
    return {
      status: 'refused',
      reasons: [`the run was built with ${overrides.join(' and ')}, so it says nothing about these pins`],
    };

  const moved = moves.flatMap(({ result, update }) => (update ? [describeSource(result)] : []));
  const message = {
    title: `${SUBJECT} (${date})`,
    body: [...moved, '', context.ci.runUrl ?? ''].join('\n').trim(),
  };
  const change = { run, checkout, updates, message };
  const otherPins = run.lock ? findOtherPins(built, updates) : [];
  const reasons = judgeRun(known, await readRecordedWork(run, builds), otherPins).problems.map(describeWork);
  const landing = reasons.length > 0 ? { status: 'proposed' as const, reasons } : await fastForward(change);
  if (landing.status !== 'proposed') return landing;
  const id = context.ci.runId ?? shortDigest(hashJson(updates)).slice(0, 7);
  return propose(change, `${BRANCH_PREFIX}${date}-${id}`, landing.reasons);
}

/** A build of another commit says nothing about the pin that would land. */
function findOtherPins(builds: readonly RunBuild[], updates: readonly SourceUpdate[]): Work[] {
  return builds.flatMap((build) => {
    const other = updates.find(({ name, commit }) => (build.record?.pins?.[name]?.commit ?? commit) !== commit);
    return other ? [{ ...build, status: 'failed', reason: `it was built from another commit of ${other.name}` }] : [];
  });
}

export function describeSource({ name, from, to, compare }: BumpedSource): string {
  return `- ${name}: ${from === to ? 'patches' : `${from?.slice(0, 7) ?? 'no pin'} → ${to?.slice(0, 7) ?? ''}`} ${compare ?? ''}`.trimEnd();
}

/** Undefined when the parent has these pins already. */
async function commitOn(parent: string, { run, checkout, updates, message }: PinCommit): Promise<string | undefined> {
  const { manifest } = run.project;
  const name = path.basename(manifest.file);
  const there = await manifestAt(checkout, parent, manifest);
  if (!there)
    throw failure('cannot-land', `${name} is not on ${checkout.branch}`, { hint: 'Commit and push it first.' });
  const frozen = updates.flatMap(({ patches }) => patches).filter((patch) => !isHandWritten(patch));
  const files = new Map(frozen.map((patch) => [patch.path, patch.content]));
  files.set(name, withUpdates(there.bytes, name, updates));
  return checkout.commit(parent, files, `${message.title}\n\n${message.body}\n`);
}

/** The commit is made anew on the branch's tip, which is a rebase that other changes to the manifest cannot upset. */
async function fastForward(change: PinCommit): Promise<Landing> {
  const { run, checkout, updates } = change;
  const { branch } = checkout;
  const { manifest } = run.project;
  const start = (await manifestAt(checkout, 'HEAD', manifest))?.sources;
  let tip = await checkout.fetch(branch);
  for (let attempt = 1; ; attempt++) {
    const now = (await manifestAt(checkout, tip, manifest))?.sources;
    const contested: SourceUpdate[] = [];
    for (const update of updates) {
      const key = sourceKey(update.name);
      const entries = { start: start?.get(key), theirs: now?.get(key), ours: manifest.sources.get(key) };
      if ((await hasOtherPatches(checkout, tip, update)) || (await isContested(update, entries, run)))
        contested.push(update);
    }
    if (contested.length > 0)
      return {
        status: 'proposed',
        reasons: [`${branch} has other changes to ${contested.map(({ name }) => name).join(', ')}`],
      };
    const commit = await commitOn(tip, change);
    if (commit === undefined) return { status: 'landed', branch, commit: tip, reasons: [] };
    const complaint = await checkout.push(commit, branch);
    if (complaint === undefined) return { status: 'landed', branch, commit, reasons: [] };
    const before = tip;
    tip = await checkout.fetch(branch);
    if (tip === before || attempt === ATTEMPTS)
      return { status: 'proposed', reasons: [`the push to ${branch} was rejected: ${complaint}`] };
  }
}

/** The pin was tried with the checkout's hand-written patches, which says nothing about other versions of them. */
async function hasOtherPatches(checkout: Checkout, commit: string, { patches }: SourceUpdate): Promise<boolean> {
  for (const { path: file, content } of patches.filter(isHandWritten))
    if (!(await checkout.read(commit, file))?.equals(content)) return true;
  return false;
}

/** A pin that has moved on the branch meanwhile, as last night's landing moves it, may be moved further but never back or aside. */
async function isContested(
  { name, commit }: SourceUpdate,
  { start, theirs, ours }: Record<string, Source | undefined>,
  run: Run,
): Promise<boolean> {
  if (!isSameEntry(ours, theirs)) return true;
  if (theirs?.commit === undefined || [start?.commit, commit].includes(theirs.commit)) return false;
  const lost = await openUpstreams(run)
    .commitsBetween(name, ours?.url ?? '', commit, theirs.commit)
    .catch(() => undefined);
  return lost?.length !== 0;
}

async function propose(change: PinCommit, branch: string, reasons: readonly string[]): Promise<Landing> {
  const { run, checkout, message } = change;
  const commit = await commitOn(await checkout.commonBase(await checkout.fetch(checkout.branch)), change);
  if (commit === undefined) return { status: 'skipped', reasons: ['no pin moved'] };
  const complaint = await pushOver(checkout, commit, branch);
  if (complaint !== undefined)
    throw failure('cannot-land', `cannot push ${branch}: ${complaint}`, {
      hint: `The pins did not land, because ${reasons.join('; ')}.`,
    });

  const body = [
    'These pins did not land by themselves:',
    '',
    ...reasons.map((reason) => `- ${markdownText(reason)}`),
    '',
    'They move:',
    '',
    message.body,
  ].join('\n');
  try {
    const github = new Github(run.context);
    const open = await findPullRequest(github, checkout.branch, BRANCH_PREFIX);
    // A pull request cannot change its branch, so the open one's gets this commit too.
    const isTaken = open && open.head.ref !== branch && (await pushOver(checkout, commit, open.head.ref)) !== undefined;
    const pullRequest = !open
      ? await openDraft(github, branch, checkout.branch, { ...message, body })
      : await (isTaken
          ? comment(github, open, `Newer pins are on \`${branch}\`.\n\n${body}`)
          : rewritePullRequest(github, open, { ...message, body }));
    return { status: 'proposed', branch, commit, pullRequest, reasons };
  } catch (error) {
    if (!(error instanceof ImgbuildError)) throw error;
    return {
      status: 'proposed',
      branch,
      commit,
      reasons: [...reasons, `no pull request was opened: ${describeError(error)}`],
    };
  }
}

/** Replaces an earlier bump on that branch, but nobody's own commits. */
async function pushOver(checkout: Checkout, commit: string, branch: string): Promise<string | undefined> {
  const tip = await checkout.fetch(branch).catch(() => undefined);
  const last = tip === undefined ? undefined : await checkout.describe(tip);
  if (last && (last.isAmended || !last.subject.startsWith(SUBJECT))) return 'someone has added their own work to it';
  return checkout.push(commit, branch, tip);
}
