import pLimit from 'p-limit';
import { unique } from '../base/collections.js';
import { failure, type ImgbuildError } from '../base/errors.js';
import { archSlug } from '../base/names/platform.js';
import { formatSeconds } from '../base/text.js';
import { findFact, hashDefinition } from '../catalog/facts/image-values.js';
import { readStoredValues, storeValues, type StoredValues } from '../catalog/facts/store.js';
import { matchFact, readVariable, type Fact } from '../config/project/fact-keys.js';
import { listMatrixValues, listUsedValues, readArgValues } from '../config/project/flavor-values.js';
import { readVersion, valueKey } from '../config/tags/values.js';
import type { PlatformImage } from '../oci/image.js';
import type { BuildContext } from './build-context.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import type { Job } from './jobs.js';

const DEFAULT_SECONDS = 60;
const MOST_OUTPUT = 1_000_000;
const MOST_CHARACTERS = 1000;
/** Each may load a large image into the engine. */
const fewAtATime = pLimit(2);

type Built = Pick<FingerprintedBuild, 'job' | 'spec'>;

/** The names of the values that the image needs and does not have yet. */
export async function listUnreadValues(
  built: Built,
  image: PlatformImage | undefined,
  run: BuildContext,
): Promise<string[]> {
  return (await findGaps(built, image, run)).gaps.map(({ name }) => name);
}

/** Reads and stores them. Only a fact with a command needs the engine. */
export async function completeValues(built: Built, image: PlatformImage | undefined, run: BuildContext): Promise<void> {
  const { stored, gaps } = await findGaps(built, image, run);
  if (!image || gaps.length === 0) return;
  const added: StoredValues = {};
  try {
    for (const { name, fact, value = '' } of gaps) {
      added[name] = fact
        ? { value: await readFact(valueKey(name), fact, built.job, image, run), definition: hashDefinition(fact) }
        : { value };
    }
  } finally {
    if (Object.keys(added).length > 0) await storeValues(run.staging, image, { ...stored, ...added });
  }
}

async function findGaps(
  { job: { flavor, stage, recipe }, spec }: Built,
  image: PlatformImage | undefined,
  { staging, secrets }: BuildContext,
): Promise<{ stored: StoredValues; gaps: { name: string; fact?: Fact; value?: string }[] }> {
  if (!stage || !image) return { stored: {}, gaps: [] };
  const declared = stage === 'final' ? flavor.ownFacts.map((name) => `facts.${name}`) : [];
  const names = unique([...listUsedValues(flavor, stage), ...declared]);
  const versions = Object.entries(listMatrixValues(flavor)).filter(([, value]) => readVersion(value));
  const given = {
    ...Object.fromEntries(versions),
    ...readArgValues(flavor, names, { recipe, args: spec.args, secrets }),
  };
  const wanted = names
    .map((name) => ({ name, fact: findFact(flavor, name), value: given[name] }))
    .filter(({ fact, value }) => (fact ?? value) !== undefined);
  const stored = wanted.length > 0 ? await readStoredValues(staging, image) : {};
  const gaps = wanted.filter(({ name, fact, value }) =>
    fact ? stored[name]?.definition !== hashDefinition(fact) : stored[name]?.value !== value,
  );
  return { stored, gaps };
}

async function readFact(name: string, fact: Fact, job: Job, image: PlatformImage, run: BuildContext): Promise<string> {
  const refuse = (cause: string, remedy: string): ImgbuildError => {
    const forMealkit =
      job.stage === 'mealkit'
        ? ' If only the final image has it, give the mealkit rules of its own under tags.mealkit.'
        : '';
    return failure('fact-unreadable', `cannot read the fact ${name}: ${run.secrets.redactor([])(cause)}`, {
      hint: `${remedy} The image is kept, and will not be built again.${forMealkit}`,
    });
  };
  const text = fact.run
    ? await fewAtATime(() => runCommand(fact, job, image, run, refuse))
    : readVariable(fact, image.config.config?.Env);
  if (text === undefined) throw refuse(`the image has no variable ${fact.env ?? ''}`, 'Correct "env".');
  const value = matchFact(fact, text);
  const shown = JSON.stringify(run.secrets.redactor([])(text).slice(0, 200));
  if (value === '')
    throw refuse(
      fact.match === undefined ? 'it is empty' : `${fact.match} does not match ${shown}`,
      'Correct the fact.',
    );
  if (run.secrets.occurIn(value)) throw refuse('it holds a secret', 'Correct the fact.');
  if (value.includes('\n') || value.length > MOST_CHARACTERS)
    throw refuse(
      `${shown} is not one line of at most ${MOST_CHARACTERS} characters`,
      'Pick a part of it with "match".',
    );
  return value;
}

async function runCommand(
  { run: command = [], timeout = DEFAULT_SECONDS }: Fact,
  { flavor, arch, name: label }: Job,
  image: PlatformImage,
  { context }: BuildContext,
  refuse: (cause: string, remedy: string) => ImgbuildError,
): Promise<string> {
  const [{ removeOrphans, runContainer }, { connectEngine }, { ensureLoaded, LOCAL_HOST }] = await Promise.all([
    import('../adapters/docker/container.js'),
    import('../adapters/docker/engine.js'),
    import('../adapters/docker/load.js'),
  ]);
  const engine = await connectEngine(context);
  await removeOrphans(engine);
  // The tests then find the image loaded.
  const repository = `${LOCAL_HOST}/verify/${flavor.name}/${archSlug(arch)}`;
  const loaded = await ensureLoaded(engine, { image, repository, label }, context);
  let output = '';
  const onLine = (line: string): void => void (output += output.length < MOST_OUTPUT ? `${line}\n` : '');
  const request = {
    image: loaded,
    arch,
    command,
    network: 'none',
    env: {},
    mounts: [],
    copyOut: [],
    folder: '',
    onLine,
  };
  const limit = AbortSignal.timeout(Math.min(timeout * 1000, 2 ** 31 - 1));
  const exitCode = await runContainer(engine, request, AbortSignal.any([context.signal, limit])).catch(
    (error: unknown) => {
      if (!limit.aborted) throw error;
      throw refuse(
        `${command.join(' ')} did not end within ${formatSeconds(timeout)}`,
        'Give the fact a longer "timeout".',
      );
    },
  );
  if (exitCode === 0) return output;
  const last = output.trim().split('\n').at(-1) ?? '';
  const remedy = 'Correct the command, which has no network, or read a variable with "env".';
  throw refuse(`${command.join(' ')} exited with ${exitCode}${last && `: ${last}`}`, remedy);
}
