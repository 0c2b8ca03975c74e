import { createWriteStream } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import path from 'node:path';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BuildFailure } from '../adapters/docker/build-output.js';
import type { BuildOutputTarget } from '../adapters/docker/build-request.js';
import { runBuild } from '../adapters/docker/buildx.js';
import { buildShortage, FULL_DISK_HINT } from '../adapters/docker/disk-space.js';
import { failure, ImgbuildError } from '../base/errors.js';
import { warningAbout } from '../base/events.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import type { Digest } from '../base/names/digest.js';
import type { Arch } from '../base/names/platform.js';
import { formatReference } from '../base/names/reference.js';
import { formatSeconds } from '../base/text.js';
import { withTimeout } from '../base/timeout.js';
import { StagingTag } from '../catalog/staged-images.js';
import { statePath } from '../config/project/state-folder.js';
import { readGitContext, type GitContext } from '../config/tags/git-context.js';
import { requireManifest } from '../oci/content.js';
import { hasDockerType } from '../oci/docker-types.js';
import { findImage } from '../oci/image.js';
import type { Manifest } from '../oci/manifest.js';
import { routeRepository } from '../run/access.js';
import { packFolder } from './artifact-files.js';
import { BuilderLogins } from './builder-logins.js';
import type { BuildContext } from './build-context.js';
import { BuilderChoice, type ChosenBuilder } from './builder-choice.js';
import { hasOnlyGzip } from './compression.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import { listImages } from './image-contexts.js';
import type { BuildFailureKind } from './options.js';
import { redactorFor } from './redaction.js';
import { describeRepeat, type StartedBuild } from './repeat/command.js';
import { forgetFailedStep, keepFailedStep } from './repeat/failed-step.js';
import { buildRequest, needsInsecure } from './request.js';
import type { BuildSettings } from './settings.js';
import type { Snapshots } from './snapshot/snapshots.js';

const RETRY_SECONDS = [1, 5, 20];
const NO_ZSTD = "this builder cannot write zstd, so it uses gzip: turn on Docker's containerd image store for zstd";

export class BuildError extends ImgbuildError {
  readonly details: readonly string[];
  /** The recipe itself failed, and not the machine or the network: a step's exit code, or a path that is not found. */
  readonly isRecipeFault: boolean;
  readonly distrustsRegistry: boolean;

  constructor(cause: BuildFailure, hint?: string) {
    const { message, details, isRecipeFault, suspectsMachine, distrustsRegistry, isDiskFull } = cause;
    super('failed', 'build-failed', message.replace(/\.$/, ''), {
      hint: isDiskFull ? FULL_DISK_HINT : suspectsMachine ? 'Run "imgbuild doctor".' : hint,
    });
    this.distrustsRegistry = distrustsRegistry;
    this.details = details;
    this.isRecipeFault = isRecipeFault;
  }
}

export function classifyFailure(error: ImgbuildError): BuildFailureKind {
  if (error.code === 'build-timeout') return 'timeout';
  return error instanceof BuildError && error.isRecipeFault ? 'recipe' : 'other';
}

/** Runs jobs on buildx, and leaves what they make in staging, untagged. */
export class Builders {
  readonly #run: BuildContext;
  readonly #settings: BuildSettings;
  readonly #snapshots: Snapshots;
  readonly #choice: BuilderChoice;
  #checkout?: Promise<GitContext>;
  /** A builder has written a layer from its cache that is not gzip, and is likely to have more. */
  #hasMetOtherLayers = false;

  constructor(run: BuildContext, settings: BuildSettings, snapshots: Snapshots) {
    this.#run = run;
    this.#settings = settings;
    this.#snapshots = snapshots;
    this.#choice = new BuilderChoice(run, settings);
  }

  async build(fingerprinted: FingerprintedBuild, logFile: string, signal: AbortSignal): Promise<Manifest> {
    const builder = await this.#choice.choose(fingerprinted);
    const images = listImages(fingerprinted).flatMap(({ image }) => image ?? []);
    const shortage = await buildShortage(() => this.#choice.engineOf(builder.name), images);
    if (shortage) this.#run.context.emit(warningAbout(fingerprinted.job.name, `the build ${shortage}`));
    try {
      return await this.#buildOn(builder, fingerprinted, logFile, signal);
    } catch (error) {
      if (!builder.isForCache || !(error instanceof BuildError) || !error.distrustsRegistry) throw error;
      this.#choice.dropCacheBuilder();
      return this.build(fingerprinted, logFile, signal);
    }
  }

  /** Removes what the builds needed in the engine. */
  close(): Promise<void> {
    return this.#choice.close();
  }

  async #buildOn(
    builder: ChosenBuilder,
    fingerprinted: FingerprintedBuild,
    logFile: string,
    signal: AbortSignal,
  ): Promise<Manifest> {
    const [run, settings] = [this.#run, this.#settings];
    const { job } = fingerprinted;
    const store = run.staging.own;
    await run.staging.prepare();
    if (settings.cache) await run.registries.prepare(routeRepository(run, settings.cache));
    const checkout = await (this.#checkout ??= readGitContext(run.project.home, run.context));

    // Beside the store and not in /tmp, which is often too small for an artifact.
    return inTemporaryFolder(
      async (folder) => {
        const files = await this.#snapshots.prepare(fingerprinted, folder);
        const output = await this.#outputFor(fingerprinted, builder, path.join(folder, 'output'));
        const request = {
          ...(await buildRequest(fingerprinted, { settings, checkout, files, builder, folder }, run)),
          output,
        };
        const { timeout } = job.flavor;
        const timedOut = failure('build-timeout', `timed out after ${formatSeconds(timeout ?? 0)}`, {
          hint: "Raise the flavor's timeout.",
        });
        const digest = await withTimeout(timeout, timedOut, signal, (limited) =>
          this.#attempt({ fingerprinted, request, files, builder }, logFile, limited),
        );
        if (output.type === 'files') return packFolder(store, output.folder, fingerprinted, run);
        if (output.type === 'engine' && builder.classic) {
          const { type, level } = run.compression;
          if (type === 'zstd') run.warn(NO_ZSTD);
          run.context.emit({ type: 'task-step', task: job.name, message: 'copying the image out of Docker' });
          const builtFrom = listImages(fingerprinted).flatMap(({ image }) => image ?? []);
          const layers = {
            builtFrom,
            convertLayers: request.convertLayers,
            gzipLevel: type === 'gzip' ? level : undefined,
          };
          return builder.classic.copyOut(
            { name: output.name, to: store, folder: path.join(folder, 'output'), ...layers },
            signal,
          );
        }
        if (!digest) {
          throw failure('build-failed', `buildx reported no digest for ${job.name}`, {
            hint: 'Run "imgbuild doctor".',
          });
        }
        const built = await requireManifest(store, digest);
        if (!hasDockerType(built.descriptor)) return built;
        // The classic image store ignores the request for zstd, and for the OCI media types that go with it.
        if (run.compression.type === 'zstd') run.warn(NO_ZSTD);
        if (output.type === 'registry')
          (await this.#choice.classicStoreOf(builder.name))?.notePush(output.name, digest);
        return built;
      },
      statePath(run.project, 'tmp'),
    );
  }

  async #outputFor(
    { job }: FingerprintedBuild,
    { classic }: ChosenBuilder,
    folder: string,
  ): Promise<BuildOutputTarget> {
    const { repository } = this.#run.staging.own;
    if (job.artifact) return { type: 'files', folder };
    if (repository.kind === 'registry') {
      const name = formatReference({ repository, tag: StagingTag.scratch(job.product) });
      return { type: 'registry', name, plainHttp: await needsInsecure(repository, this.#run) };
    }
    if (classic) return { type: 'engine', name: classic.newName() };
    // An index of its own, since parallel builds would lose each other's entries; the store's blobs, so that none is copied twice.
    const blobs = path.join(repository.path, 'blobs');
    await Promise.all([mkdir(folder), mkdir(blobs, { recursive: true })]);
    await symlink(blobs, path.join(folder, 'blobs'), 'junction');
    return { type: 'layout', folder };
  }

  async #hasOtherLayers(digest: Digest | undefined, arch: Arch): Promise<boolean> {
    const store = this.#run.staging.own;
    return digest !== undefined && !hasOnlyGzip(await findImage(store, await requireManifest(store, digest), arch));
  }

  async #attempt(started: StartedBuild, logFile: string, signal: AbortSignal): Promise<Digest | undefined> {
    const { fingerprinted, request: first } = started;
    const context = { ...this.#run.context, signal };
    await forgetFailedStep(this.#run.project, fingerprinted.job.product);
    const heading = await describeRepeat(started, this.#run);
    const task = fingerprinted.job.name;
    const log = createWriteStream(logFile);
    const logClosed = finished(log).catch(() => this.#run.warn(`cannot write the log ${logFile}`));
    log.write(heading);
    const watcher = {
      redact: redactorFor(fingerprinted, this.#run),
      onStep: (message: string) => context.emit({ type: 'task-step', task, message }),
      onLine: (line: string) => {
        log.write(`${line}\n`);
        context.emit({ type: 'task-output', task, line });
      },
    };
    const logins = new BuilderLogins(fingerprinted, this.#settings, this.#run);
    const delays = [...RETRY_SECONDS];
    // Converting makes the builder examine every layer of every image, so it waits until there is a sign of need.
    const isStored = first.output.type === 'registry' || first.output.type === 'layout';
    const canWait =
      isStored && !this.#hasMetOtherLayers && listImages(fingerprinted).every(({ image }) => hasOnlyGzip(image));
    const convertLayers = first.convertLayers && !canWait;
    // By the time of the push, the builder's cache holds the fresh layers.
    const exportAgain = { ...first, noCache: false };
    try {
      for (let request = { ...first, convertLayers }; ;) {
        const outcome = await runBuild(request, await logins.current(), watcher, context);
        const isUnconverted = first.convertLayers && !request.convertLayers;
        if (!outcome.failure) {
          if (!isUnconverted || !(await this.#hasOtherLayers(outcome.digest, request.arch))) return outcome.digest;
          this.#hasMetOtherLayers = true;
          request = exportAgain;
          continue;
        }
        const { transient, message, line } = outcome.failure;
        const delay = transient && delays.shift();
        if (delay) {
          context.emit({ type: 'warning', message: `${task}: trying again in ${delay}s after: ${message}` });
          await sleep(delay * 1000, undefined, { signal }).catch(() => signal.throwIfAborted());
          request = transient === 'push' ? exportAgain : request;
        } else if (isUnconverted && outcome.failure.isRejected) {
          // Some registries take no zstd layers.
          request = exportAgain;
        } else if (await logins.renewAfter(outcome.failure)) {
          context.emit({ type: 'warning', message: `${task}: trying again with a new login after: ${message}` });
          request = { ...request, noCache: request.noCache && outcome.failure.refused === 'pull' };
        } else {
          if (line !== undefined) await keepFailedStep(started, line, this.#run);
          throw new BuildError(outcome.failure, await logins.hintFor(outcome.failure));
        }
      }
    } finally {
      log.end();
      await logClosed;
    }
  }
}
