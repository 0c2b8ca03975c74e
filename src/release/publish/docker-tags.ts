import * as z from 'zod';
import { ImgbuildError, usageError } from '../../base/errors.js';
import { STAGES, type Stage } from '../../base/names/image.js';
import { mockRepository, parseReference, sameRepository, type Reference } from '../../base/names/reference.js';
import { findFlavor } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import type { Run } from '../../run/run.js';

const entrySchema = z.object({
  flavor: z.string(),
  stage: z.string().trim().toLowerCase().pipe(z.enum(STAGES)),
  // A misspelt key must not pass for a failed build.
  tag: z.string().nullable(),
});

/** One entry of JAX-Toolbox's `DOCKER_TAGS`. Its priority only ever ordered tags; contests go by the project's. */
export interface ListedImage {
  readonly flavor: Flavor;
  readonly stage: Stage;
  /** Absent for a build that failed or did not run. */
  readonly reference?: Reference;
}

export function parseDockerTags(entries: readonly unknown[], file: string, { project, cwd, mock }: Run): ListedImage[] {
  return entries.flatMap((value, index) => {
    const refuse = (message: string, hint?: string): Error =>
      usageError('invalid-file', `entry ${index + 1}: ${message}`, { hint, location: { file } });
    const { data, error } = entrySchema.safeParse(value);
    if (!data) {
      const [issue] = error.issues;
      throw refuse(
        `${issue?.path.join('.') ?? ''} ${issue?.message ?? ''}`.trim(),
        'An entry is {flavor, stage, priority, tag}.',
      );
    }
    const tag = data.tag?.trim();
    try {
      const flavor = findFlavor(project, data.flavor);
      if (!flavor.stages.includes(data.stage)) {
        if (tag) throw usageError('invalid-file', `${flavor.name} has no ${data.stage}`);
        return [];
      }
      const reference = tag ? parseReference(tag, cwd) : undefined;
      if (
        reference &&
        !mock &&
        sameRepository(reference.repository, mockRepository(project.staging, project.mockPattern))
      ) {
        throw usageError('invalid-file', `${tag ?? ''} comes from a mock run`, { hint: 'Publish it with --mock.' });
      }
      return [{ flavor, stage: data.stage, reference }];
    } catch (cause) {
      throw cause instanceof ImgbuildError ? refuse(cause.message, cause.hint) : cause;
    }
  });
}
