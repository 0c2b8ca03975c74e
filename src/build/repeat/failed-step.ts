import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import * as z from 'zod';
import { describeError } from '../../base/errors.js';
import { linkTree } from '../../base/files/link-tree.js';
import { readJson } from '../../base/files/read.js';
import { parseStored } from '../../base/files/stored.js';
import { removeTree } from '../../base/files/temporary.js';
import { writeJson } from '../../base/files/write.js';
import type { Product } from '../../catalog/staged-images.js';
import type { Project } from '../../config/project/project.js';
import { statePath } from '../../config/project/state-folder.js';
import { productFileName } from '../../run/log-files.js';
import type { BuildContext } from '../build-context.js';
import { imageContexts } from '../image-contexts.js';
import { redactorFor } from '../redaction.js';
import type { StartedBuild } from './command.js';

const VERSION = 1;
const FILE = 'step.json';
const MAX_BYTES = 20_000_000;

/** Null stands for a value that holds a secret, which is looked up again when it is needed. */
const values = z.record(z.string(), z.string().nullable());

const failedStepSchema = z.object({
  version: z.literal(VERSION),
  /** In the builder's Dockerfile. */
  line: z.number().int().positive(),
  /** These two, and the contexts that are folders, are relative to the step's folder. */
  dockerfile: z.string(),
  context: z.string(),
  contexts: values,
  args: values,
  builder: z.string().optional(),
  /** Whether the builder is that of Docker's classic image store. */
  classic: z.boolean(),
  network: z.string().optional(),
  cacheFrom: z.array(z.object({ name: z.string(), plainHttp: z.boolean() })),
});

/** What it takes to build a Dockerfile again, as far as the step that failed. */
export type FailedStep = z.output<typeof failedStepSchema> & { readonly folder: string };

function folderOf(project: Project, product: Product): string {
  return statePath(project, 'failed', productFileName(product));
}

/** Keeps the files that the build saw, so that later edits do not change what `shell --failed` shows. */
export async function keepFailedStep(build: StartedBuild, line: number, run: BuildContext): Promise<void> {
  const { fingerprinted, request, files, builder } = build;
  const folder = folderOf(run.project, fingerprinted.job.product);
  const redact = redactorFor(fingerprinted, run);
  const withoutSecrets = (record: Readonly<Record<string, string>>): Record<string, string | null> =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [name, redact(value) === value ? value : null]));
  try {
    await removeTree(folder);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // BuildKit tells contexts apart by this folder's name.
    const context = path.basename(files.context);
    await linkTree(files.context, path.join(folder, context));
    await linkTree(path.dirname(files.dockerfile), path.join(folder, 'dockerfile'));
    const contexts = {
      ...withoutSecrets(request.contexts),
      ...(await imageContexts(fingerprinted, folder, undefined)),
    };
    for (const [index, [name, value]] of Object.entries(request.contexts).entries()) {
      if (value !== files.sources && value !== files.folders[name]) continue;
      contexts[name] = `context-${index}`;
      await linkTree(value, path.join(folder, `context-${index}`));
    }
    const step: z.input<typeof failedStepSchema> = {
      version: VERSION,
      line,
      dockerfile: path.join('dockerfile', path.basename(files.dockerfile)),
      context,
      contexts,
      args: withoutSecrets(request.args),
      builder: request.builder,
      classic: builder.classic !== undefined,
      network: request.network,
      cacheFrom: [...request.cacheFrom],
    };
    await writeJson(path.join(folder, FILE), step);
  } catch (error) {
    run.warn(`cannot keep the files for "imgbuild shell --failed": ${describeError(error)}`);
  }
}

export async function forgetFailedStep(project: Project, product: Product): Promise<void> {
  // Another command may be writing it, and then its failure is the later one.
  await removeTree(folderOf(project, product)).catch(() => undefined);
}

export async function readFailedStep(project: Project, product: Product): Promise<FailedStep | undefined> {
  const folder = folderOf(project, product);
  const file = path.join(folder, FILE);
  const value = await readJson(file, { maxBytes: MAX_BYTES });
  const about = { file, noun: 'failed step', hint: 'Run "imgbuild flavor" again.' };
  return value === undefined ? undefined : { ...parseStored(failedStepSchema, VERSION, value, about), folder };
}
