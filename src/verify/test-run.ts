import { appendFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { describeError, ImgbuildError } from '../base/errors.js';
import { warningAbout } from '../base/events.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import { hashContent, shortDigest, type Digest } from '../base/names/digest.js';
import { storeVerdict, type StoredVerdict } from '../catalog/verdicts/store.js';
import { statePath } from '../config/project/state-folder.js';
import { hasDockerType, toDockerManifest } from '../oci/docker-types.js';
import type { Actor } from '../run/actor.js';
import { testLogPrefix } from '../run/log-files.js';
import type { Run } from '../run/run.js';
import { readVerifiedBaseline } from './baseline.js';
import type { TestRun } from './executors/executor.js';
import type { Baseline } from './gates.js';
import { judge, type Ending } from './judge.js';
import { filesIn, keptFiles, type NamedFiles } from './kept-files.js';
import { collectResults } from './results/collect.js';
import { redactorFor } from './redaction.js';
import type { SuiteRunner } from './runner.js';

export interface TestRunSetting {
  readonly run: Run;
  readonly runner: SuiteRunner;
  readonly actor: Actor;
  readonly definition: Digest;
  readonly baseline: Baseline;
  /** Results that were made elsewhere. */
  readonly given?: NamedFiles;
}

export interface TestRunOutcome {
  readonly stored?: StoredVerdict;
  /** Why there is no verdict. */
  readonly error?: string;
  readonly log?: string;
  readonly tail: readonly string[];
}

/** Runs a cell until it passes or has no retries left, and stores the verdict if the last attempt gave one. */
export async function performTestRun(testRun: TestRun, setting: TestRunSetting): Promise<TestRunOutcome> {
  const { run, runner, given } = setting;
  const { flavor, suite, cell, arch, image } = testRun;
  const { emit } = run.context;
  const redact = await redactorFor(suite, run);
  const isConverted = flavor.targets.final[0]?.mediaTypes === 'docker' && !hasDockerType(image.manifest.descriptor);
  const dockerForm = isConverted ? toDockerManifest(image.manifest).descriptor.digest : undefined;
  const log = given ? undefined : statePath(run.project, 'logs', logName(testRun));

  // In the project and not in /tmp, which a cluster's nodes do not share.
  return inTemporaryFolder(
    async (scratch) => {
      const baseline =
        suite.baseline === 'verified' ? await readVerifiedBaseline(run, flavor, suite, cell, arch) : setting.baseline;
      const startedAt = performance.now();
      const folder = path.join(scratch, 'results');
      if (log) await writeFile(log, '');
      const tail: string[] = [];
      let hasFailed = false;
      for (let attempts = 1; ; attempts++) {
        const willRetry = async (reason: string): Promise<boolean> => {
          if (!log || attempts > (suite.retries ?? 0)) return false;
          const message = `attempt ${attempts} ${reason}`;
          emit({ type: 'warning', message: `${testRun.name}: ${message}` });
          await appendFile(log, `--- ${message}\n`);
          return true;
        };
        let attempt: Ending | undefined;
        try {
          attempt = log ? await runner.attempt(testRun, folder, { file: log, tail }, redact) : undefined;
        } catch (error) {
          run.context.signal.throwIfAborted();
          if (!(error instanceof ImgbuildError)) throw error;
          const reason = redact(describeError(error));
          if (error.kind === 'failed' && (await willRetry(`gave no result: ${reason}`))) continue;
          return { error: reason, log: tail.length > 0 ? log : undefined, tail };
        }
        const files = given ?? (await filesIn(folder));
        const judgement = judge(suite, await collectResults(files), attempt, baseline, redact);
        if (judgement.status === 'failed' && (await willRetry(`failed: ${judgement.reasons.join('; ')}`))) {
          hasFailed = true;
          continue;
        }
        const draft = {
          subject: image.manifest.descriptor.digest,
          dockerForm,
          flavor: flavor.name,
          arch,
          suite: suite.name,
          cell: cell.name,
          definition: setting.definition,
          ...judgement,
          attempts,
          flaky: hasFailed && judgement.status === 'passed',
          supersedes: [...testRun.supersedes],
          seconds: Math.round(performance.now() - startedAt) / 1000,
          ...setting.actor,
        };
        const warn = (message: string): void => emit(warningAbout(testRun.name, message));
        const kept = await keptFiles(suite, files, { redact, scratch, warn });
        if (log) kept.set('output.log', log);
        return { stored: await storeVerdict(run.staging, draft, kept), log, tail };
      }
    },
    statePath(run.project, 'tmp'),
  );
}

/** Unique to this process, since the file is uploaded as it stands. */
function logName({ flavor, suite, cell, arch }: TestRun): string {
  const prefix = testLogPrefix(flavor.name, suite.name, arch, cell.name);
  return `${prefix}${shortDigest(hashContent(`${cell.name} ${process.pid} ${performance.now()}`)).slice(0, 6)}.log`;
}
