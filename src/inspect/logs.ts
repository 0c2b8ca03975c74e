import { createReadStream } from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { failure, usageError } from '../base/errors.js';
import { listFolder, statIfExists } from '../base/files/read.js';
import { parseArchFlag, type Arch } from '../base/names/platform.js';
import { suggest } from '../base/suggest.js';
import { count, formatBytes } from '../base/text.js';
import { findFlavor } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';
import { RunBuilds } from '../run/builds.js';
import { buildLogName, testLogPrefix } from '../run/log-files.js';
import { readRecords } from '../run/records/read.js';
import type { Run } from '../run/run.js';

const MAX_LOG_BYTES = 20_000_000;

export interface LogsOptions {
  readonly flavor: string;
  readonly arch?: string;
  /** Only the build logs of `mealkit`, `final` or `artifact-NAME`. */
  readonly stage?: string;
  /** Only this suite's logs. */
  readonly suite?: string;
}

export interface LogFile {
  readonly file: string;
  readonly arch: Arch;
  /** Of a build's log. */
  readonly stage?: string;
  /** Of a test's log. */
  readonly suite?: string;
  readonly writtenAt: string;
}

export interface LogsResult extends LogFile {
  readonly flavor: string;
  readonly text: string;
  /** The flavor's other logs that fit the options, the newest first. */
  readonly others: readonly LogFile[];
}

/** The flavor's newest log on this machine. */
export async function readLastLog(run: Run, options: LogsOptions): Promise<LogsResult> {
  const flavor = findFlavor(run.project, options.flavor);
  const logs = await listLogs(run, flavor, options);
  const [newest] = logs;
  if (!newest) {
    throw failure('no-log', `this machine has no such log of ${flavor.name}`, {
      hint: `"imgbuild flavor" and "imgbuild verify" write logs, but not for work that they reuse. A blocked image's cause is in its parent's log.`,
    });
  }
  // Architectures are built side by side, and one that fails often ends first.
  const builds = new RunBuilds(await readRecords(run.recordsFolder), { mock: true }).list(flavor);
  const hasFailed = (log: LogFile): boolean =>
    builds.some(({ stage, arch, record }) => stage === log.stage && arch === log.arch && record?.status === 'failed');
  const chosen = (newest.stage === undefined ? undefined : logs.find(hasFailed)) ?? newest;
  const others = logs.filter((log) => log !== chosen);

  const size = (await statIfExists(chosen.file))?.size ?? 0;
  const part = size > MAX_LOG_BYTES ? `the last ${formatBytes(MAX_LOG_BYTES)} of ` : '';
  const rest = others.length > 0 ? `; --arch, --stage and --suite choose among ${count(logs.length, 'log')}` : '';
  run.context.emit({ type: 'notice', message: `showing ${part}${path.relative(run.cwd, chosen.file)}${rest}` });
  const content = await text(createReadStream(chosen.file, { start: Math.max(0, size - MAX_LOG_BYTES) }));
  return { flavor: flavor.name, ...chosen, text: content, others };
}

async function listLogs({ project }: Run, flavor: Flavor, options: LogsOptions): Promise<LogFile[]> {
  if (options.stage !== undefined && options.suite !== undefined)
    throw usageError('invalid-option', 'give --stage for a build log, or --suite for a test log, not both');
  const allStages = [...flavor.stages, ...Object.keys(flavor.artifacts).map((name) => `artifact-${name}`)];
  const allSuites = flavor.declaredTests.map(({ name }) => name);
  const choose = (noun: string, known: readonly string[], given: string | undefined): readonly string[] => {
    if (given === undefined) return known;
    if (known.includes(given)) return [given];
    throw usageError('invalid-option', `${flavor.name} has no ${noun} "${given}"`, { hint: suggest(given, known) });
  };
  const archs = choose('architecture', flavor.arch, options.arch && parseArchFlag(options.arch));
  const stages = options.suite === undefined ? choose('stage', allStages, options.stage) : [];
  const suites = options.stage === undefined ? choose('suite', allSuites, options.suite) : [];

  const folder = statePath(project, 'logs');
  const names = await listFolder(folder);
  const candidates = archs.flatMap((arch) => [
    ...stages.flatMap((stage) =>
      [false, true].map((mock) => ({ name: buildLogName({ flavor: flavor.name, stage, arch }, mock), arch, stage })),
    ),
    ...suites.flatMap((suite) => {
      const prefix = testLogPrefix(flavor.name, suite, arch);
      // The logs of amd64/v3 also start like those of amd64.
      const longer = flavor.arch
        .filter((other) => other.startsWith(`${arch}/`))
        .map((other) => testLogPrefix(flavor.name, suite, other));
      return names
        .filter((name) => name.startsWith(prefix) && !longer.some((other) => name.startsWith(other)))
        .map((name) => ({ name, arch, suite }));
    }),
  ]);
  const found = await Promise.all(
    candidates.map(async ({ name, ...rest }) => {
      const file = path.join(folder, name);
      const stats = await statIfExists(file);
      return stats ? [{ file, ...rest, writtenAt: stats.mtime.toISOString() }] : [];
    }),
  );
  return found.flat().sort((left, right) => Date.parse(right.writtenAt) - Date.parse(left.writtenAt));
}
