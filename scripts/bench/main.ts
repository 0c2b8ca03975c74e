// Times the built CLI beside other tools and prints a Markdown table. docs/benchmarks.md has the method.
// ONLY picks jobs and ROUNDS sets their number of rounds. Exits with 1 when a target is missed.
import { availableParallelism, constants, loadavg } from 'node:os';
import { buildJob } from './build.js';
import { copyJob } from './copy.js';
import { cutJob } from './cut.js';
import { exportJob } from './export.js';
import { isMet, TABLE_HEAD, tableRow, type Job } from './figures.js';
import { releaseAll } from './holdings.js';
import { limitedCopyJob, limitedFetchJob } from './limited.js';
import { oldJob } from './old.js';
import { planJob, startJob } from './plan.js';
import { publishJob, scaleJob } from './publish.js';
import { realisticJob } from './realistic.js';

const JOBS: Record<string, Job[]> = {
  publish: [publishJob, scaleJob],
  copy: [copyJob],
  limited: [limitedCopyJob, limitedFetchJob],
  cut: [cutJob],
  export: [exportJob],
  build: [buildJob],
  realistic: [realisticJob],
  old: [oldJob],
  plan: [planJob, startJob],
};

const names = process.env.ONLY?.match(/[^\s,]+/g) ?? Object.keys(JOBS);
const rounds = process.env.ROUNDS ? Number(process.env.ROUNDS) : undefined;
if (names.some((name) => !Object.hasOwn(JOBS, name)) || !/^([1-9]\d*)?$/.test(process.env.ROUNDS ?? '')) {
  console.error(`usage: make bench [ONLY=${Object.keys(JOBS).join(',')}] [ROUNDS=<number>]`);
  process.exit(2);
}

// Node reads this file at every start, which has nothing to do with imgbuild and takes longer than Node itself.
delete process.env.NODE_EXTRA_CA_CERTS;

// Otherwise an interrupted run would leave an engine and 20 GiB behind.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => void releaseAll().finally(() => process.exit(128 + constants.signals[signal])));
}

console.log(`${availableParallelism()} cores, Node ${process.versions.node}\n\n${TABLE_HEAD}`);
for (const name of names) {
  for (const job of JOBS[name]!) {
    try {
      for (const figure of await job(rounds)) {
        console.log(tableRow(figure, loadavg()[0]!));
        if (!isMet(figure)) process.exitCode = 1;
      }
    } catch (error) {
      console.error(`${name} failed:`, error);
      process.exitCode = 1;
    } finally {
      await releaseAll();
    }
  }
}
console.log(`\nThe run took ${Math.round(process.uptime())} s.`);
