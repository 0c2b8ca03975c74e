import { mkdir, readlink } from 'node:fs/promises';
import path from 'node:path';
import { buildArguments, type BuildRequest } from '../../adapters/docker/build-request.js';
import { LOCAL_HOST } from '../../adapters/docker/load.js';
import { mapValues } from '../../base/collections.js';
import { describeError } from '../../base/errors.js';
import { removeTree } from '../../base/files/temporary.js';
import { archSlug } from '../../base/names/platform.js';
import { shellCommand } from '../../base/shell-word.js';
import { projectPath } from '../../config/project/recipes.js';
import { statePath } from '../../config/project/state-folder.js';
import { writeSourcesContext } from '../../config/sources/pins.js';
import { productFileName } from '../../run/log-files.js';
import type { BuildContext } from '../build-context.js';
import type { ChosenBuilder } from '../builder-choice.js';
import type { FingerprintedBuild } from '../fingerprint-build.js';
import { MAIN_CONTEXT } from '../fingerprint/contexts.js';
import { imageContexts, LAYOUT_CONTEXT, listImages } from '../image-contexts.js';
import { redactorFor } from '../redaction.js';
import { writeDockerfile } from '../snapshot/dockerfile.js';
import type { BuilderFiles } from '../snapshot/snapshots.js';

/** A call of the builder, with what it was made from. */
export interface StartedBuild {
  readonly fingerprinted: FingerprintedBuild;
  readonly request: BuildRequest;
  readonly files: BuilderFiles;
  readonly builder: ChosenBuilder;
}

/** The start of a build's log: a command that repeats it and pushes nothing, and then what that command needs. */
export async function describeRepeat(build: StartedBuild, run: BuildContext): Promise<string> {
  const { job, builderDockerfile } = build.fingerprinted;
  const folder = statePath(run.project, 'repeat', productFileName(job.product));
  let request: BuildRequest;
  try {
    request = await toRepeatRequest(build, folder, run);
  } catch (error) {
    // Another command may be building the same image. A log's heading is no reason to stop.
    return `# The command that repeats this build is not known: ${describeError(error)}\n\n`;
  }
  const redact = redactorFor(build.fingerprinted, run);
  const words = buildArguments(request);
  // Such a context looks like a URL with a password.
  const links = Object.values(request.contexts).filter((value) => LAYOUT_CONTEXT.test(value));
  const masked = words.map((word) => (links.some((value) => word.endsWith(`=${value}`)) ? word : redact(word)));
  const variables = Object.values(request.secrets).flatMap(({ env }) => (env && !request.env?.[env] ? [env] : []));
  const readsLayout = listImages(build.fingerprinted).some(({ store }) => store.repository.kind === 'layout');
  const notes = [
    "The command above repeats this build from the project's files as they are when you run it.",
    "It pushes nothing, and leaves out imgbuild's own labels.",
    builderDockerfile !== undefined && `Its Dockerfile is imgbuild's edited copy of ${job.recipe.dockerfile.name}.`,
    masked.some((word, index) => word !== words[index]) && 'Secrets are masked in it. Put their values back first.',
    variables.length > 0 && `It needs these environment variables: ${variables.join(', ')}.`,
    request.env &&
      'It needs your git logins in the IMGBUILD_SECRET_ variables, as values of the secrets that name them.',
    listImages(build.fingerprinted).some(({ store }) => store.repository.kind === 'registry') &&
      'For a private image, it needs "docker login".',
    build.builder.classic &&
      readsLayout &&
      "It needs a builder that reads OCI layouts, which Docker's classic image store does not.",
  ];
  const command = `${links.length > 0 ? `${shellCommand(['cd', folder])} && ` : ''}${shellCommand(['docker', 'buildx', ...masked])}`;
  return [command, ...notes.flatMap((note) => (note ? `# ${note}` : [])), '', ''].join('\n');
}

/** The snapshot ends with the run, so this reads the project itself. What imgbuild made up goes in `folder`. */
async function toRepeatRequest(
  { fingerprinted, request, files }: StartedBuild,
  folder: string,
  run: BuildContext,
): Promise<BuildRequest> {
  const { job, spec, dependencies, builderDockerfile } = fingerprinted;
  const { flavor, product } = job;
  await removeTree(folder);
  await mkdir(folder, { recursive: true });
  const sources = path.join(folder, 'sources');
  if (request.contexts.sources === files.sources) await writeSourcesContext(sources, spec.pins);
  const contexts = {
    ...mapValues(request.contexts, (value) => (value === files.sources ? sources : value)),
    ...mapValues(files.folders, (_, name) => projectPath(run.project.root, flavor.contexts[name] ?? '')),
  };
  for (const [name, value] of Object.entries(await imageContexts(fingerprinted, folder, undefined))) {
    const [, link] = LAYOUT_CONTEXT.exec(value) ?? [];
    const layout = link && (await readlink(path.join(folder, link)));
    // buildx would cut the path at these characters.
    contexts[name] = link && layout && !/[@:]/.test(layout) ? value.replace(link, () => layout) : value;
  }
  const ignoreText = (await run.contexts.select(job, dependencies)).get(MAIN_CONTEXT)?.ignoreFile.text ?? '';
  return {
    ...request,
    contexts,
    context: flavor.context,
    dockerfile:
      builderDockerfile === undefined
        ? job.recipe.dockerfilePath
        : await writeDockerfile(path.join(folder, 'dockerfile'), fingerprinted, ignoreText),
    // imgbuild's would claim inputs that the files may no longer have.
    labels: Object.fromEntries(Object.entries(request.labels).filter(([key]) => Object.hasOwn(flavor.labels, key))),
    cacheTo: undefined,
    provenance: undefined,
    output: job.stage
      ? { type: 'load', name: `${LOCAL_HOST}/repeat/${flavor.name}:${product.stage}-${archSlug(job.arch)}` }
      : { type: 'files', folder: path.join(folder, 'output') },
  };
}
