import path from 'node:path';
import { runProgram } from '../../base/process.js';
import type { Run } from '../../run/run.js';
import type { Ending } from '../judge.js';
import { buildVariables, runWithinTimeout, type Executor, type Output, type TestRun } from './executor.js';

/** Runs a suite's `host` command on this machine. */
export class HostExecutor implements Executor {
  readonly defaultJobs = 1;
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
  }

  execute(testRun: TestRun, { results, onLine, redact }: Output): Promise<Ending> {
    const { project, context } = this.#run;
    const [program = '', ...args] = testRun.suite.command;
    const env = { ...context.env, ...buildVariables(testRun, results, context.env) };
    const file = program.includes('/') ? path.resolve(project.root, program) : program;
    return runWithinTimeout(
      testRun.suite,
      context.signal,
      async (signal) => (await runProgram(file, args, { env, signal, onLine, redact, cwd: project.root })).exitCode,
    );
  }
}
