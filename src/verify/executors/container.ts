import { removeOrphans, runContainer } from '../../adapters/docker/container.js';
import { connectEngine, type Engine } from '../../adapters/docker/engine.js';
import { ensureLoaded, LOCAL_HOST } from '../../adapters/docker/load.js';
import { archSlug } from '../../base/names/platform.js';
import { Once } from '../../base/once.js';
import { projectPath } from '../../config/project/recipes.js';
import type { Run } from '../../run/run.js';
import type { Ending } from '../judge.js';
import { refuseLostReports } from '../results/links.js';
import { buildVariables, runWithinTimeout, type Executor, type Output, type TestRun } from './executor.js';

const CONTAINER_RESULTS = '/tmp/imgbuild-results';

/** Runs a suite's command in a container of this machine's engine. */
export class ContainerExecutor implements Executor {
  /** Tests tend to want the whole GPU. */
  readonly defaultJobs = 1;
  readonly #run: Run;
  readonly #engine = new Once<Engine>();
  readonly #loaded = new Once<string>();

  constructor(run: Run) {
    this.#run = run;
  }

  async prepare(testRun: TestRun): Promise<void> {
    await this.#load(testRun);
  }

  async execute(testRun: TestRun, { results, onLine, redact }: Output): Promise<Ending> {
    const { project, context } = this.#run;
    const { suite, arch } = testRun;
    const { engine, image } = await this.#load(testRun);
    const links = new Map<string, string>();
    const run = {
      image,
      arch,
      onLine,
      redact,
      onLink: (link: string, target: string) => links.set(link, target),
      folder: results,
      command: suite.command,
      useEntrypoint: suite.entrypoint,
      gpus: suite.gpus,
      shmSize: suite.shmSize,
      network: suite.network,
      workdir: suite.workdir,
      env: buildVariables(testRun, CONTAINER_RESULTS, context.env),
      mounts: (suite.mounts ?? []).map(({ source, target, readOnly = true }) => ({
        source: projectPath(project.root, source),
        target,
        readOnly,
      })),
      copyOut: [CONTAINER_RESULTS, ...(suite.results ?? [])],
    };
    context.emit({ type: 'task-step', task: testRun.name, message: redact(suite.command.join(' ')) });
    const ending = await runWithinTimeout(suite, context.signal, (signal) => runContainer(engine, run, signal));
    await refuseLostReports(links, run.copyOut, results);
    return ending;
  }

  async #load({ flavor, arch, image }: TestRun): Promise<{ engine: Engine; image: string }> {
    const { context } = this.#run;
    const engine = await this.#engine.run('', async () => {
      const connected = await connectEngine(context);
      await removeOrphans(connected);
      return connected;
    });
    const repository = `${LOCAL_HOST}/verify/${flavor.name}/${archSlug(arch)}`;
    const name = await this.#loaded.run(`${repository} ${image.manifest.descriptor.digest}`, () =>
      ensureLoaded(engine, { image, repository, label: `${flavor.name} ${arch}` }, context),
    );
    return { engine, image: name };
  }
}
