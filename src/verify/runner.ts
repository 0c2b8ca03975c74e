import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { finished } from 'node:stream/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Redact } from '../base/redact.js';
import type { Suite } from '../config/project/suite.js';
import type { Run } from '../run/run.js';
import { ContainerExecutor } from './executors/container.js';
import type { Executor, TestRun } from './executors/executor.js';
import { HostExecutor } from './executors/host.js';
import { SlurmExecutor } from './executors/slurm.js';
import type { Ending } from './judge.js';

const TAIL_LINES = 15;

export interface AttemptLog {
  readonly file: string;
  /** The last lines of the latest attempt, kept up to date. */
  readonly tail: string[];
}

interface LimitedExecutor {
  readonly executor: Executor;
  readonly limit: LimitFunction;
}

/** Hands each suite to its executor. Each executor has its own limit, so that none waits for another. */
export class SuiteRunner {
  readonly #run: Run;
  readonly #executors: Readonly<Record<'container' | 'host' | 'slurm', LimitedExecutor>>;

  constructor(run: Run, jobs?: number) {
    const limited = (executor: Executor): LimitedExecutor => ({
      executor,
      limit: pLimit(jobs ?? executor.defaultJobs),
    });
    this.#run = run;
    this.#executors = {
      container: limited(new ContainerExecutor(run)),
      host: limited(new HostExecutor(run)),
      slurm: limited(new SlurmExecutor(run)),
    };
  }

  /** Starts the work when the suite's executor has room for it. */
  schedule<T>(suite: Suite, work: () => Promise<T>): Promise<T> {
    return this.#choose(suite).limit(work);
  }

  async prepare(testRun: TestRun): Promise<void> {
    await this.#choose(testRun.suite).executor.prepare?.(testRun);
  }

  /** Empties the results folder first, so that no attempt is judged by an earlier one's files. */
  async attempt(testRun: TestRun, results: string, { file, tail }: AttemptLog, redact: Redact): Promise<Ending> {
    await rm(results, { recursive: true, force: true });
    await mkdir(results, { recursive: true });
    const log = createWriteStream(file, { flags: 'a' });
    const closed = finished(log);
    // A full disk is reported when the command has ended.
    closed.catch(() => undefined);
    tail.length = 0;
    const onLine = (raw: string): void => {
      const line = redact(raw);
      log.write(`${line}\n`);
      if (tail.push(line.slice(0, 500)) > TAIL_LINES) tail.shift();
      this.#run.context.emit({ type: 'task-output', task: testRun.name, line });
    };
    try {
      return await this.#choose(testRun.suite).executor.execute(testRun, { results, onLine, redact });
    } finally {
      log.end();
      await closed;
    }
  }

  #choose({ slurm, host }: Suite): LimitedExecutor {
    return this.#executors[slurm ? 'slurm' : host ? 'host' : 'container'];
  }
}
