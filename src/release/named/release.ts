import path from 'node:path';
import { allFinished } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { ImgbuildEvent } from '../../base/events.js';
import { statIfExists } from '../../base/files/read.js';
import { writeAtomically } from '../../base/files/write.js';
import type { NamedRelease } from '../../catalog/named-releases/record.js';
import { claimName, markComplete, readNamedRelease, requireNamedRelease } from '../../catalog/named-releases/store.js';
import { VERIFIED } from '../../config/project/channels.js';
import type { Flavor } from '../../config/project/project.js';
import { stateFolder, statePath } from '../../config/project/state-folder.js';
import { expectWrites, type Run } from '../../run/run.js';
import { publishResult, type PublishedImage } from '../publish/options.js';
import { stop, type TargetWrite } from '../write/target-write.js';
import { applyWrites, planWrites } from '../write/write-releases.js';
import { findCandidate, parseFrom, selectReleasedFlavors, type Candidate } from './candidates.js';
import { draftRelease } from './draft.js';
import { checkInterrupted } from './guards.js';
import { renderNotes } from './notes.js';
import type { FlavorRefusal, NamedReleaseOptions, NamedReleaseResult } from './options.js';
import { checkReservedName, parseReleaseName } from './tags.js';
import { listWrites, withoutTags, type NamedWrite } from './writes.js';

type Outcome = Pick<NamedReleaseResult, 'outcome' | 'refusals' | 'images' | 'release'> & { readonly resumed?: boolean };

interface Request {
  readonly name: string;
  readonly names: readonly string[];
  /** Absent unless the user gave it. */
  readonly from?: string;
  readonly dryRun: boolean;
  readonly holdLease: () => Promise<void>;
}

/** Check every flavor, copy by digest, store the record, write the tags, mark the record complete. */
export async function makeNamedRelease(run: Run, options: NamedReleaseOptions): Promise<NamedReleaseResult> {
  const { project, staging } = run;
  const { flavors: names = [], dryRun = false, show } = options;
  const name = parseReleaseName(options.name);
  // A workflow passes its inputs on even when they are empty.
  const from = options.from?.trim() ? parseFrom(project, options.from) : undefined;
  if (show && (from !== undefined || names.length > 0))
    throw usageError('invalid-option', '--show reads the whole release as it is', { hint: 'Give only its name.' });
  const chosenFile = options.notes ? path.resolve(run.cwd, options.notes) : undefined;
  if (chosenFile && (await statIfExists(chosenFile))?.isDirectory())
    throw usageError('invalid-option', `--notes: ${chosenFile} is a folder`, { hint: 'Name a file.' });
  if (!dryRun && !show) expectWrites(run, [...project.flavors.values()]);

  const made: Outcome = show
    ? { outcome: 'done', refusals: [], images: [], release: await requireNamedRelease(staging.own, name) }
    : await run.leases.protect(staging, 'release', (holdLease) =>
        giveName(run, { name, names, from, dryRun, holdLease }),
      );
  const result = { name, dryRun, resumed: false, ...made };
  if (made.outcome !== 'done' || !made.release) return result;

  const { previous } = made.release;
  const [before] = previous === undefined ? [] : await staging.askEach((store) => readNamedRelease(store, previous));
  const notes = renderNotes(made.release, before);
  const usualFile =
    dryRun || show ? undefined : path.join(statePath(project, 'releases'), `${run.mock ? 'mock-' : ''}${name}.md`);
  const notesFile = chosenFile ?? usualFile;
  if (notesFile && !chosenFile) await stateFolder(project);
  if (notesFile) await writeAtomically(notesFile, notes);
  return { ...result, notes, notesFile };
}

async function giveName(run: Run, request: Request): Promise<Outcome> {
  const { name, names } = request;
  const stored = await readNamedRelease(run.staging.own, name);
  if (stored) return stored.complete ? repeat(run, stored, request) : resume(run, stored, request);
  const reserved = checkReservedName(run.project, name);
  if (reserved.length > 0) return refused(reserved);

  const from = request.from ?? VERIFIED;
  const candidates = await findCandidates(run, await selectReleasedFlavors(run, names, from), from);
  const { release, refusals } = await draftRelease(run, name, from, candidates);
  if (refusals.length > 0) return refused(refusals);
  const writes = listWrites(run, release, candidates);
  const planned = await write(run, writes, { ...request, dryRun: true }, !request.dryRun);
  if (planned.outcome !== 'done') return planned;
  if (request.dryRun) return { ...planned, release };

  // A repository that takes no writes must show itself before the name is spent.
  await request.holdLease();
  const copied = await write(run, writes.map(withoutTags), request, true);
  if (copied.outcome !== 'done') return copied;
  await run.leases.confirm(run.staging);
  await run.staging.prepare();

  const winner = await claimName(run.staging.own, release, run.context.signal);
  return holds(winner, candidates) ? finish(run, winner, request) : nameTaken(winner);
}

/** It keeps the digests that were chosen, because some tags may hold them already. */
async function resume(run: Run, stored: NamedRelease, request: Request): Promise<Outcome> {
  if (!(await fits(run, stored, request))) return nameTaken(stored);
  const refusals = await checkInterrupted(run, stored);
  if (refusals.length > 0) return refused(refusals);
  run.context.emit({
    type: 'notice',
    message: `finishing the release ${stored.name} that ${stored.by} began at ${stored.at}`,
  });
  if (!request.dryRun) await request.holdLease();
  const winner = request.dryRun ? stored : await claimName(run.staging.own, stored, run.context.signal);
  return (await fits(run, winner, request))
    ? { ...(await finish(run, winner, request)), resumed: true }
    : nameTaken(winner);
}

/** Asking again for the same images mends what is missing, and asking for others is refused. */
async function repeat(run: Run, stored: NamedRelease, request: Request): Promise<Outcome> {
  const from = request.from ?? stored.from;
  const names = request.names.length > 0 ? request.names : stored.flavors.map(({ flavor }) => flavor);
  const candidates = await findCandidates(run, await selectReleasedFlavors(run, names, from), from);
  return holds(stored, candidates) ? finish(run, stored, request) : nameTaken(stored);
}

async function finish(run: Run, release: NamedRelease, request: Request): Promise<Outcome> {
  const written = await write(run, listWrites(run, release), request);
  if (written.outcome !== 'done' || request.dryRun) return { ...written, release };
  if (!release.complete) await markComplete(run.staging.own, release);
  return { ...written, release: { ...release, complete: true } };
}

/** Writes nothing unless every repository's plan is good. `isQuiet` is for the steps that come before the tags. */
async function write(
  run: Run,
  writes: readonly NamedWrite[],
  { dryRun, holdLease }: Request,
  isQuiet = false,
): Promise<Outcome> {
  const emit = (event: ImgbuildEvent): void => {
    if (!isQuiet || (event.type !== 'warning' && event.type !== 'task-end')) run.context.emit(event);
  };
  const access = { ...run, context: { ...run.context, emit } };
  const groups = await allFinished(writes.map((each) => planWrites(each, access)));
  const stopped = groups.flat().find(({ plan }) => !plan);
  if (stopped) stop(groups.flat(), 'refused', `held back, because ${stopped.release.name} did not go through`);
  else if (!(dryRun && isQuiet)) {
    const confirmLease = (): Promise<void> => run.leases.confirm(run.staging);
    await applyWrites(groups, access, { dryRun, doneAs: 'released', holdLease, confirmLease });
  }
  const images = writes.flatMap(({ flavor, stage }, index) =>
    (groups[index] ?? []).map((each) => ({ flavor, stage, ...toImage(each) })),
  );
  const refusals = writes.flatMap(({ flavor }, index) => {
    const [main] = groups[index] ?? [];
    return (main ? (toImage(main).refusals ?? []) : []).map((refusal) => ({ flavor, ...refusal }));
  });
  return { outcome: publishResult(images, {}).outcome, refusals, images };
}

/** The writer's own hint names flags of `publish`. */
function toImage({ result }: TargetWrite): PublishedImage {
  if (!result.refusals?.some(({ code }) => code === 'fixed-tag-exists')) return result;
  const refusals = result.refusals.map((refusal) => ({ ...refusal, hint: 'Choose another name, or delete that tag.' }));
  return { ...result, refusals, reason: refusals.map(({ message }) => message).join('\n') };
}

function findCandidates(run: Run, flavors: readonly Flavor[], from: string): Promise<Candidate[]> {
  return allFinished(flavors.map((flavor) => findCandidate(run, flavor, from)));
}

function holds({ flavors }: NamedRelease, candidates: readonly Candidate[]): boolean {
  const isHeld = ({ flavor, final }: Candidate): boolean =>
    flavors.some((entry) => entry.flavor === flavor.name && entry.digest === final?.digest);
  return flavors.length === candidates.length && candidates.every(isHeld);
}

/** Whether the record is of this very command. What the user leaves out is taken from the record. */
async function fits(run: Run, { from, flavors }: NamedRelease, request: Request): Promise<boolean> {
  if ((request.from ?? from) !== from) return false;
  if (request.names.length === 0) return true;
  const asked = await selectReleasedFlavors(run, request.names, from);
  return asked.length === flavors.length && asked.every(({ name }) => flavors.some(({ flavor }) => flavor === name));
}

function nameTaken({ name, by, at, complete }: NamedRelease): Outcome {
  const message = `${by} gave the name ${name} to other images at ${at}, and a name is never moved`;
  const hint = complete
    ? `Choose another name. "imgbuild release ${name} --show" says what it holds.`
    : `Choose another name, or finish that release with "imgbuild release ${name}".`;
  return refused([{ code: 'release-exists', message, hint }]);
}

function refused(refusals: readonly FlavorRefusal[]): Outcome {
  return { outcome: 'refused', refusals, images: [] };
}
