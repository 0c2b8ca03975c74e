import path from 'node:path';
import { hashJson } from '../base/canonical-json.js';
import { failure } from '../base/errors.js';
import { shellCommand } from '../base/shell.js';
import { runTime } from '../base/time.js';
import { buildFamily } from '../build/build.js';
import type { Flavor } from '../config/project/project.js';
import type { Cell, Suite } from '../config/project/suite.js';
import { withMock, type Run } from '../run/run.js';
import { verifyFlavor } from '../verify/verify.js';
import type { ProbeOutcome } from './bisect.js';
import type { Checkpoint } from './checkpoint.js';
import type { Probe } from './findings.js';

/** One cell of one suite on one architecture. */
export interface SuiteCheck {
  readonly suite: Suite;
  readonly cell: Cell;
  readonly arch: string;
}

/** The inputs of a trial build. */
export interface ProbeInputs {
  /** `NAME=URL#COMMIT`. */
  readonly sourceOverrides: readonly string[];
  readonly cudaImage?: string;
  readonly date?: string;
}

/** Builds and tests as a mock run, which reuses real images and verdicts and writes no real tag. */
export class ProbeRunner {
  readonly probes: Probe[] = [];
  testRuns = 0;
  readonly #run: Run;
  readonly #flavor: Flavor;
  readonly #folder: string;
  readonly #checkpoint: Checkpoint;

  constructor(run: Run, flavor: Flavor, folder: string, checkpoint: Checkpoint) {
    // Failures are what a search is made of, so they are not shown as errors.
    const emit: Run['context']['emit'] = (event) =>
      run.context.emit(
        event.type === 'task-end'
          ? { ...event, outcome: 'skipped', message: 'done', reason: undefined, details: undefined }
          : event,
      );
    this.#run = { ...withMock(run, true), context: { ...run.context, emit } };
    this.#flavor = flavor;
    this.#folder = folder;
    this.#checkpoint = checkpoint;
  }

  async test(
    what: string,
    image: string,
    { suite, cell, arch }: SuiteCheck,
  ): Promise<{ outcome: ProbeOutcome; reason?: string }> {
    const options = {
      flavor: this.#flavor.name,
      image,
      suites: [suite.name],
      arch: [arch],
      reuseFailures: true,
      ...cellOptions(cell),
    };
    const [result] = (await verifyFlavor(this.#run, options)).results;
    // With no image for the architecture, that night is a gap. Any other error would strike every probe alike.
    if (!result || (result.status === 'error' && result.image !== undefined))
      throw failure('triage-failed', `cannot test ${what}: ${result?.reason ?? ''}`);
    if (result.verdict && !result.reused) this.testRuns++;
    const outcome = result.status === 'passed' ? 'pass' : result.status === 'failed' ? 'fail' : 'unknown';
    return { outcome: this.#note(what, outcome, result.reused === true), reason: result.reason };
  }

  async buildAndTest(what: string, inputs: ProbeInputs, check: SuiteCheck): Promise<ProbeOutcome> {
    const key = hashJson([inputs, check.arch]);
    if (this.#checkpoint.notes.unbuildable.includes(key)) return this.#note(what, 'unknown', true);
    const options = {
      ...inputs,
      flavors: [this.#flavor.name],
      arch: [check.arch],
      stage: 'final',
    };
    const recordsFolder = path.join(this.#folder, 'records');
    const time = runTime(this.#run.project.timezone, inputs.date);
    const { images } = await buildFamily({ ...this.#run, time: undefined, ...time, recordsFolder }, options);
    const fault = images.find(({ status }) => status === 'failed');
    if (!fault) return (await this.test(what, images.at(-1)?.ref ?? '', check)).outcome;
    // A fault of the machine or the network says nothing about these inputs.
    if (fault.failureKind !== 'recipe' && fault.failureKind !== 'timeout')
      throw failure('triage-failed', `cannot build ${what}: ${fault.reason}`);
    await this.#checkpoint.noteUnbuildable(key);
    return this.#note(what, 'unknown', false);
  }

  /** For an image that exists, or a mix to build first. */
  command(subject: string | ProbeInputs, { suite, cell, arch }: SuiteCheck): string {
    const { name } = this.#flavor;
    const { cell: values, shard } = cellOptions(cell);
    const verify = ['imgbuild', 'verify', name, '--mock', '--force', '--arch', arch, '--suite', suite.name];
    verify.push(...values.flatMap((value) => ['--cell', value]), ...(suite.shards > 1 ? ['--shard', shard] : []));
    if (typeof subject === 'string') return shellCommand([...verify, '--image', subject]);
    const build = [
      'imgbuild',
      'flavor',
      name,
      '--mock',
      '--arch',
      arch,
      '--source-overrides',
      subject.sourceOverrides.join(','),
    ];
    build.push(
      ...(subject.cudaImage ? ['--cuda-image', subject.cudaImage] : []),
      ...(subject.date ? ['--date', subject.date] : []),
    );
    return `${shellCommand(build)} && ${shellCommand(verify)}`;
  }

  #note(what: string, outcome: ProbeOutcome, reused: boolean): ProbeOutcome {
    this.probes.push({ what, outcome, reused });
    this.#run.context.emit({
      type: 'notice',
      message: `${what}: ${OUTCOMES[outcome]}${reused ? ' (known already)' : ''}`,
    });
    return outcome;
  }
}

export const OUTCOMES = { pass: 'passes', fail: 'fails', unknown: 'does not build' };

function cellOptions({ matrix, shard }: Cell): { cell: string[]; shard: string } {
  return { cell: Object.entries(matrix).map(([key, value]) => `${key}=${value}`), shard: String(shard) };
}
