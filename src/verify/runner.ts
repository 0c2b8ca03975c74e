import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { finished } from 'node:stream/promises';
import { removeOrphans, runContainer } from '../adapters/docker/container.js';
import { connectEngine, type Engine } from '../adapters/docker/engine.js';
import { ensureLoaded, LOCAL_HOST } from '../adapters/docker/load.js';
import { failure } from '../base/errors.js';
import { archSlug, type Arch } from '../base/names/platform.js';
import { formatReference } from '../base/names/reference.js';
import { Once } from '../base/once.js';
import { runProgram } from '../base/process.js';
import type { Redact } from '../base/redact.js';
import { formatSeconds } from '../base/text.js';
import { withTimeout } from '../base/timeout.js';
import type { Flavor } from '../config/project/project.js';
import { projectPath } from '../config/project/recipes.js';
import type { Cell, Suite } from '../config/project/suite.js';
import type { PlatformImage } from '../oci/image.js';
import type { Run } from '../run/run.js';
import type { Ending } from './judge.js';

const CONTAINER_RESULTS = '/tmp/imgbuild-results';
const TAIL_LINES = 15;

/** One cell of a suite on one image. */
export interface TestRun {
  readonly name: string;
  readonly flavor: Flavor;
  readonly suite: Suite;
  readonly cell: Cell;
  readonly arch: Arch;
  readonly image: PlatformImage;
}

export interface Attempt extends Ending {
  readonly tail: readonly string[];
}

export function formatImageRef({ store, manifest }: Pick<PlatformImage, 'store' | 'manifest'>): string {
  return formatReference({ repository: store.repository, digest: manifest.descriptor.digest });
}

/** Runs suites' commands, in containers or on this machine. */
export class SuiteRunner {
  readonly #run: Run;
  readonly #engine = new Once<Engine>();
  readonly #loaded = new Once<string>();

  constructor(run: Run) {
    this.#run = run;
  }

  /** Does ahead of time what is no part of a suite's time. */
  async prepare(testRun: TestRun): Promise<void> {
    if (testRun.suite.run) await this.#load(testRun);
  }

  /** Empties the results folder first, so that no attempt is judged by an earlier one's files. */
  async attempt(testRun: TestRun, results: string, logFile: string, redact: Redact): Promise<Attempt> {
    const { emit, signal } = this.#run.context;
    const { suite, name: task } = testRun;
    const execute = suite.run ? await this.#inContainer(testRun, results, redact) : this.#onHost(testRun, results);
    await rm(results, { recursive: true, force: true });
    await mkdir(results, { recursive: true });
    const log = createWriteStream(logFile, { flags: 'a' });
    const closed = finished(log);
    // A full disk is reported when the command has ended.
    closed.catch(() => undefined);
    const tail: string[] = [];
    const onLine = (raw: string): void => {
      const line = redact(raw);
      log.write(`${line}\n`);
      if (tail.push(line.slice(0, 500)) > TAIL_LINES) tail.shift();
      emit({ type: 'task-output', task, line });
    };
    const timedOut = failure('suite-timeout', `timed out after ${formatSeconds(suite.timeout ?? 0)}`);
    try {
      const exitCode = await withTimeout(suite.timeout, timedOut, signal, (limited) => execute(onLine, limited));
      return { tail, fault: exitCode === 0 ? undefined : `exit code ${exitCode}` };
    } catch (error) {
      if (error !== timedOut) throw error;
      return { tail, fault: timedOut.message };
    } finally {
      log.end();
      await closed;
    }
  }

  #onHost(testRun: TestRun, results: string): Execute {
    const { project, context } = this.#run;
    const [program = '', ...args] = testRun.suite.command;
    const env = { ...context.env, ...buildVariables(testRun, results) };
    const file = program.includes('/') ? path.resolve(project.root, program) : program;
    return async (onLine, signal) =>
      (await runProgram(file, args, { env, signal, onLine, cwd: project.root })).exitCode;
  }

  async #load({ flavor, arch, image }: TestRun): Promise<{ engine: Engine; image: string }> {
    const { context } = this.#run;
    const engine = await this.#engine.run('', async () => {
      const connected = await connectEngine(context);
      await removeOrphans(connected);
      return connected;
    });
    const repository = `${LOCAL_HOST}/verify/${flavor.name}/${archSlug(arch)}`;
    const name = await this.#loaded.run(image.manifest.descriptor.digest, () =>
      ensureLoaded(engine, { image, repository, label: `${flavor.name} ${arch}` }, context),
    );
    return { engine, image: name };
  }

  async #inContainer(testRun: TestRun, folder: string, redact: Redact): Promise<Execute> {
    const { project, context } = this.#run;
    const { suite, arch } = testRun;
    const { engine, image } = await this.#load(testRun);
    const passed = (suite.passEnv ?? []).flatMap((name) =>
      context.env[name] === undefined ? [] : [[name, context.env[name]] as const],
    );
    const run = {
      image,
      arch,
      folder,
      command: suite.command,
      useEntrypoint: suite.entrypoint,
      gpus: suite.gpus,
      shmSize: suite.shmSize,
      network: suite.network,
      workdir: suite.workdir,
      env: { ...Object.fromEntries(passed), ...buildVariables(testRun, CONTAINER_RESULTS) },
      mounts: (suite.mounts ?? []).map(({ source, target, readOnly = true }) => ({
        source: projectPath(project.root, source),
        target,
        readOnly,
      })),
      copyOut: [CONTAINER_RESULTS, ...(suite.results ?? [])],
    };
    return (onLine, signal) => {
      context.emit({ type: 'task-step', task: testRun.name, message: redact(suite.command.join(' ')) });
      return runContainer(engine, { ...run, onLine }, signal);
    };
  }
}

/** Gives the exit code. */
type Execute = (onLine: (line: string) => void, signal: AbortSignal) => Promise<number>;

function buildVariables({ flavor, suite, cell, arch, image }: TestRun, results: string): Record<string, string> {
  return {
    ...suite.env,
    ...cell.matrix,
    IMGBUILD_IMAGE: formatImageRef(image),
    IMGBUILD_RESULTS: results,
    IMGBUILD_FLAVOR: flavor.name,
    IMGBUILD_ARCH: arch,
    IMGBUILD_SUITE: suite.name,
    IMGBUILD_CASES: suite.cases?.join(' ') ?? '',
    IMGBUILD_SHARD: String(cell.shard),
    IMGBUILD_SHARDS: String(suite.shards),
  };
}
