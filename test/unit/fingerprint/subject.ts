import { openBuildContext } from '../../../src/build/build-context.js';
import { makePlan } from '../../../src/build/plan.js';
import { plan, type CommonOptions, type PlanOptions } from '../../../src/index.js';
import { withRun } from '../../../src/run/run.js';
import { Folder, type Files } from '../../support/project.js';

export type Options = PlanOptions & CommonOptions;
export const START = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}';
export const DOCKERFILE = 'dockerfiles/app.Dockerfile';
const DEFAULTS = { all: true, date: '2026-01-07', env: {} };

export function flavor(keys: object = {}): Files {
  return { 'flavors/app.yaml': { image: 'scratch', ...keys } };
}

export function manifest(commit: string, keys: object = {}): Files {
  const entry = (name: string, digit: string) => ({
    url: `https://git.example/${name}.git`,
    latest_verified_commit: digit.repeat(40),
  });
  return { 'manifest.yaml': { jax: { ...entry('jax', commit), ...keys }, xla: entry('xla', 'f') } };
}

/** A project of one flavor, `app`, whose context holds `a`, `b`, `d/e` and `d/g/h`. */
export class Subject extends Folder {
  constructor(dockerfile: string, files: Files = {}) {
    super({
      ...Object.fromEntries(['a', 'b', 'd/e', 'd/g/h'].map((file) => [`dockerfiles/${file}`, file])),
      'imgbuild.yaml': { arch: ['amd64'] },
      [DOCKERFILE]: dockerfile,
      ...flavor(),
      ...files,
    });
  }

  async fingerprint(options: Options = {}): Promise<string> {
    const [image] = (await plan({ ...DEFAULTS, cwd: this.path, ...options })).images;
    if (!image?.fingerprint) throw new Error(image?.reason);
    return image.fingerprint;
  }

  async isRebuiltBy(change: Files | (() => unknown)): Promise<boolean> {
    const before = await this.fingerprint();
    await (typeof change === 'function' ? change() : this.write(change));
    return before !== (await this.fingerprint());
  }

  /** Those of the context's files whose edit rebuilds it. */
  async filesRead(files = ['a', 'b', 'd/e', 'd/g/h']): Promise<string> {
    const read = [];
    for (const file of files) if (await this.isRebuiltBy({ [`dockerfiles/${file}`]: 'edited' })) read.push(file);
    return read.join(' ');
  }

  async warnings(): Promise<string[]> {
    const warnings: string[] = [];
    await this.fingerprint({ onEvent: (event) => void (event.type === 'warning' && warnings.push(event.message)) });
    return warnings;
  }

  /** What a build would store in staging. */
  inputs(given: Options = {}): Promise<Record<string, string>> {
    const options = { ...DEFAULTS, cwd: this.path, ...given };
    return withRun(options, async (run) => {
      const { jobs } = await makePlan(await openBuildContext(run, options));
      return jobs[0]!.fingerprinted!.inputs;
    });
  }
}
