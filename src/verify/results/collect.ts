import path from 'node:path';
import { describeError, ImgbuildError } from '../../base/errors.js';
import { readText } from '../../base/files/read.js';
import type { Metrics, TestCase } from '../../catalog/verdicts/verdict.js';
import { readJunit } from './junit.js';
import { readReportLog } from './pytest.js';
import { readMetrics, readStatus } from './slurm.js';

const MAX_FILE_BYTES = 200_000_000;
const RESULT_FILE = /^(?:(.+)-status\.json|(.+)_metrics\.json|(.*report.*\.jsonl)|.+\.xml)$/is;

export interface Results {
  readonly cases: readonly TestCase[];
  readonly metrics: Metrics;
  /** Files that should hold results and cannot be read. */
  readonly faults: readonly string[];
  /** Whether any file reports on tests, if only on none. */
  readonly hasReports: boolean;
}

export function isResultFile(file: string): boolean {
  return RESULT_FILE.test(path.basename(file));
}

/** Reads the files that it knows by their names. `files` goes from the name to show to the path. */
export async function collectResults(files: ReadonlyMap<string, string>): Promise<Results> {
  const reports: TestCase[][] = [];
  const metrics = new Map<string, Metrics[string]>();
  const faults: string[] = [];
  for (const [name, file] of files) {
    const [isResult, statusOf, listMetrics, reportLog] = RESULT_FILE.exec(path.basename(file)) ?? [];
    if (isResult === undefined) continue;
    try {
      const text = (await readText(file, { maxBytes: MAX_FILE_BYTES })) ?? '';
      if (text.trim() === '') throw new Error('it is empty');
      if (listMetrics !== undefined) {
        if (metrics.has(listMetrics)) throw new Error('another file has the metrics of the same case');
        metrics.set(listMetrics, readMetrics(text));
        continue;
      }
      const cases =
        statusOf !== undefined
          ? [readStatus(statusOf, text)]
          : reportLog !== undefined
            ? readReportLog(text)
            : readJunit(text);
      if (cases) reports.push(cases);
    } catch (error) {
      faults.push(
        `cannot read ${name}: ${error instanceof ImgbuildError ? error.message : describeError(error).replace(/\n.*/s, '')}`,
      );
    }
  }
  return { cases: reports.flat(), metrics: Object.fromEntries(metrics), faults, hasReports: reports.length > 0 };
}
