import { readFileSync } from 'node:fs';
import { CLI, start, type RunOptions } from '../../test/support/cli.js';

const MEMORY_POLL_MS = 20;
const PEER_ATTEMPTS = 6;

export interface Sample {
  seconds: number;
  megabytes?: number;
  requests?: number;
}

export interface Measured extends Sample {
  stdout: string;
}

export const imgbuildCommand = (...args: string[]): string[] => [process.execPath, CLI, ...args];

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

/** For peers: the registry now and then refuses a manifest whose blobs another request is linking. */
export async function persist(work: () => Promise<unknown>, attempts = PEER_ATTEMPTS): Promise<unknown> {
  return work().catch((error: unknown) => (attempts > 1 ? persist(work, attempts - 1) : Promise.reject(error)));
}

/** Runs a program that has to succeed, and gives its time from start to exit and its peak resident memory. */
export async function measure([program = '', ...args]: string[], options?: RunOptions): Promise<Measured> {
  const startedAt = performance.now();
  const { child, finished } = start(program, args, options);
  let megabytes = 0;
  // The kernel keeps the peak, so polling can only miss the last moments.
  const poll = setInterval(() => (megabytes = Math.max(megabytes, peakMegabytes(child.pid))), MEMORY_POLL_MS);
  const { code, stdout, stderr } = await finished.finally(() => clearInterval(poll));
  const seconds = (performance.now() - startedAt) / 1000;
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stderr.slice(-3000)}`);
  return { seconds, stdout, megabytes: megabytes || undefined };
}

function peakMegabytes(pid: number | undefined): number {
  try {
    return (Number(/^VmHWM:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 1024) / 1e6;
  } catch {
    return 0;
  }
}

/** Each contender's median time and request count, and its highest memory. */
export type Results = Record<string, Sample>;

/**
 * Every round runs every contender once, and starts with another one, so that a change in the machine's load
 * falls on all alike. A contender gives one sample for each of the job's cases.
 */
export async function compete<Case extends string>(
  rounds: number,
  contenders: Record<string, (round: number) => Promise<Record<Case, Sample>>>,
): Promise<Record<Case, Results>> {
  const entries = Object.entries(contenders);
  const samples: Record<string, Record<string, Sample[]>> = {};
  for (let round = 0; round < rounds; round++) {
    const first = round % entries.length;
    for (const [name, contend] of [...entries.slice(first), ...entries.slice(0, first)]) {
      for (const [title, sample] of Object.entries<Sample>(await contend(round))) {
        ((samples[title] ??= {})[name] ??= []).push(sample);
      }
    }
  }
  const results = Object.entries(samples).map(([title, byName]) => [
    title,
    Object.fromEntries(Object.entries(byName).map(([name, own]) => [name, summarise(own)])),
  ]);
  return Object.fromEntries(results);
}

function summarise(samples: Sample[]): Sample {
  const values = (key: keyof Sample) => samples.flatMap((sample) => sample[key] ?? []);
  return {
    seconds: median(values('seconds')),
    requests: values('requests').length > 0 ? Math.round(median(values('requests'))) : undefined,
    megabytes: values('megabytes').length > 0 ? Math.max(...values('megabytes')) : undefined,
  };
}

function median(values: number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}
