import { failure } from '../base/errors.js';
import { findStage, type DockerfileStage } from '../config/dockerfile/dockerfile.js';
import type { Dependencies } from './dockerfile/dependencies.js';
import { findInheritedArgs, listStagesAbove } from './dockerfile/inherited-args.js';
import { applyEdits, emptyStage, findImageAliases, renameImages, repeatArgs } from './dockerfile/rewrite.js';
import { listContextNames } from './image-graph.js';
import type { Job } from './jobs.js';

/** What it takes for the job's Dockerfile to mean what it means under plain buildx. */
export interface DockerfileEdits {
  /** The mealkit's args that the job's stages can see. With any, the mealkit's stage is kept, and repeats them. */
  readonly inheritedArgs: readonly string[];
  /** For each image that has a stage's name, the name of the context that pins it. */
  readonly aliases: ReadonlyMap<string, string>;
  /** The text that the builder gets. Absent when the user's own will do. */
  readonly text?: string;
}

/** `baseEnv` is the environment of the image that the job's mealkit was built on, if that is known. */
export function editDockerfile(job: Job, dependencies: Dependencies, baseEnv?: readonly string[]): DockerfileEdits {
  const { dockerfile } = job.recipe;
  const mealkit = job.mealkit && findStage(dockerfile, 'mealkit');
  if (mealkit) checkArgsAreKnown(job, dependencies, mealkit);
  const inheritedArgs = mealkit ? findInheritedArgs(dependencies, mealkit) : [];
  const aliases = findImageAliases(dockerfile, dependencies);
  const lacksContext = listContextNames(job.flavor).some((name) => !dependencies.paths.has(name));
  const edits = [
    ...(aliases.size > 0 ? renameImages(dockerfile, dependencies, aliases) : []),
    ...(mealkit && inheritedArgs.length > 0 ? [repeatArgs(dockerfile, dependencies, mealkit, baseEnv)] : []),
    ...(mealkit && inheritedArgs.length === 0 && lacksContext ? [emptyStage(dockerfile, mealkit)] : []),
  ];
  return { inheritedArgs, aliases, text: edits.length > 0 ? applyEdits(dockerfile, edits) : undefined };
}

/** A FROM line that only the builder can work out may name an earlier stage, whose args the mealkit then has. */
function checkArgsAreKnown(
  { recipe: { dockerfile } }: Job,
  dependencies: Dependencies,
  mealkit: DockerfileStage,
): void {
  const {
    base,
    stages: [lowest],
  } = dependencies.findChain(mealkit);
  // No stage has these characters in its name.
  if (base !== undefined || !lowest || /[:/@]/.test(lowest.base.replace(/\$\{.*?\}/g, ''))) return;
  const has = (stages: readonly DockerfileStage[], wanted: string): boolean =>
    stages.some(({ instructions }) => instructions.some(({ keyword }) => keyword === wanted));
  if (
    !has(dockerfile.stages.slice(0, lowest.index), 'ARG') ||
    !has(listStagesAbove(dependencies, mealkit).flat(), 'RUN')
  )
    return;
  throw failure(
    'args-not-inherited',
    'the stage that the mealkit starts from cannot be worked out, so its args cannot be passed on',
    {
      hint: "Choose that stage with TARGETARCH or with one of the flavor's args.",
      location: { file: dockerfile.name, line: lowest.from.line },
    },
  );
}
