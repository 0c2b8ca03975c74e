import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { attempt } from '../base/attempt.js';
import { statIfExists } from '../base/files/read.js';
import { formatRepository } from '../base/names/reference.js';
import type { Redact } from '../base/redact.js';
import { printable } from '../base/text.js';
import type { StoredVerdict } from '../catalog/verdicts/store.js';
import type { Flavor } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';
import { artifactFileName, openArtifactFile } from '../oci/artifact.js';
import { buildLogName } from '../run/log-files.js';
import type { Run } from '../run/run.js';
import type { BuildReport, ReleaseReport, SuiteReport, TagReport } from './sitrep.js';

const TAIL_BYTES = 64_000;
const MOST_LINES = 30;
const MOST_CHARACTERS = 300;

/** The end of the log of the first cell that failed. `report` warns elsewhere of a log that it cannot fetch. */
export async function readSuiteOutput(
  run: Run,
  verdicts: readonly StoredVerdict[],
  redact: Redact,
): Promise<string | undefined> {
  const failed = verdicts.find(({ verdict }) => verdict.status === 'failed');
  const log = failed?.manifest.body.layers?.find((layer) => artifactFileName(layer) === 'output.log');
  if (!failed || !log) return undefined;
  return attempt(
    run.context.signal,
    async () => readEnd(await openArtifactFile(failed.store, log), redact),
    () => undefined,
  );
}

/** A build's log stays on the machine that ran it, so it says nothing about records from elsewhere. */
export async function readBuildOutput(
  run: Run,
  flavor: Flavor,
  { stage, arch }: BuildReport,
  redact: Redact,
): Promise<string | undefined> {
  if (run.recordsFolder !== statePath(run.project, 'records')) return undefined;
  const file = statePath(run.project, 'logs', buildLogName({ flavor: flavor.name, stage, arch }, run.mock));
  const size = (await statIfExists(file))?.size;
  if (size === undefined) return undefined;
  return readEnd(createReadStream(file, { start: Math.max(0, size - 2 * TAIL_BYTES) }), redact);
}

/** Masks before it shortens a line, since half a secret would not be recognised. */
export async function readEnd(stream: Readable, redact: Redact): Promise<string | undefined> {
  let tail = Buffer.alloc(0);
  for await (const chunk of stream) tail = Buffer.concat([tail, chunk as Buffer]).subarray(-TAIL_BYTES);
  const text = tail.length < TAIL_BYTES ? tail.toString() : tail.toString().replace(/^[^\r\n]*/, '');
  const lines = redact(printable(redact(text).replace(/\r\n?/g, '\n')))
    .replace(/^\n+/, '')
    .trimEnd()
    .split('\n')
    .slice(-MOST_LINES)
    .map((line) => (line.length > MOST_CHARACTERS ? `${line.slice(0, MOST_CHARACTERS)}…` : line));
  return lines.join('\n') || undefined;
}

/** `diff` compares with the verified release, or without one, with the last night on which the suite passed. */
export async function listFailureCommands(
  run: Run,
  flavor: Flavor,
  { suite, arch }: SuiteReport,
  { ref, digest }: BuildReport,
  { tags, nights }: { readonly tags: readonly TagReport[]; readonly nights: readonly ReleaseReport[] },
): Promise<string[]> {
  if (ref === undefined || digest === undefined) return [];
  const { store } = run.releases.open(flavor);
  const repository = formatRepository(store.repository, run.project.home);
  const last = nights.at(-1);
  const holdsImage = async (release: ReleaseReport): Promise<boolean> =>
    (await store.getManifest(release.digest))?.body.manifests?.some((entry) => entry.digest === digest) === true;
  const isReleased =
    last &&
    (await attempt(
      run.context.signal,
      () => holdsImage(last),
      () => false,
    ));
  const bad = isReleased ? `${repository}:${last.tag}` : ref;
  const passed = nights.findLast(({ images }) =>
    images.some(
      (image) => image.arch === arch && image.suites.some((each) => each.suite === suite && each.status === 'passed'),
    ),
  );
  const verified = tags.find((each) => each.stage === 'final' && each.kind === 'verified' && each.digest);
  const good = (verified && (verified.release ?? verified.tag)) ?? passed?.tag;
  const common = ['--arch', arch, ...(run.mock ? ['--mock'] : [])];
  const commands = [
    ...(good === undefined ? [] : [['diff', `${repository}:${good}`, bad, ...common]]),
    ['triage', flavor.name, '--suite', suite, ...(passed && !verified ? ['--good', passed.tag] : [])].concat(
      ['--bad', bad],
      common,
    ),
  ];
  return commands.map((words) => ['imgbuild', ...words].map(quoteWord).join(' '));
}

function quoteWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
